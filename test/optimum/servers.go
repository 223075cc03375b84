// Package optimum puts the simulator's plans and the test workloads to the solver in pkg/optimum.
package optimum

import (
	"math"
	"slices"
	"strings"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// The defaults of a NodeClass and of the controller, restated so that a mistake in the product is not shared.
const (
	zone           = "fi-hel1"
	memoryOverhead = 0.075
	maxPods        = 110
	evictionMiB    = 100
	// A plan that bundles nothing also pays for 50 GB of MaxIOPS and one public IPv4 address, in cents an hour.
	unbundledPrice = 50*0.0306 + 0.4812
)

// Servers returns the catalogue's published plans as whole nodes in fi-hel1, in cents an hour. Their room is what is
// left after a memory overhead of 7.5%, the default reservations and workloads.DaemonSet.
func Servers(catalogue workloads.Catalogue) []optimum.Server {
	return ServersWithOverhead(catalogue, memoryOverhead)
}

// ServersWithOverhead is Servers for a kernel that keeps another share of the memory.
func ServersWithOverhead(catalogue workloads.Catalogue, overhead float64) []optimum.Server {
	account := simulator.New(simulator.Config{})
	var servers []optimum.Server
	for _, plan := range account.Plans() {
		price := account.Price(plan.Name, zone)
		if price == 0 || plan.Discontinued || !slices.Contains(catalogue.Families, strings.ReplaceAll(plan.Family, "_", "")) {
			continue
		}
		if plan.StorageGB == 0 {
			price += unbundledPrice
		}
		memory := float64(plan.MemoryMiB)
		servers = append(servers, optimum.Server{
			Name: plan.Name, Price: price, Cores: int64(plan.Cores), Pods: maxPods - int64(workloads.DaemonSet.Count),
			MilliCPU:  int64(plan.Cores)*1000 - reservedMilliCPU(float64(plan.Cores)) - workloads.DaemonSet.MilliCPU,
			MemoryMiB: int64(memory*(1-overhead)) - reservedMiB(memory) - evictionMiB - workloads.DaemonSet.MemoryMiB,
		})
	}
	return servers
}

// reservedMilliCPU is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedMilliCPU(cores float64) int64 {
	return int64(math.Round(min(50+10*cores, 60+5*cores, 70+2.5*cores)))
}

// reservedMiB is 25% of the first 4 GiB and 20% of the next, up to what a full node's pods need, which is reached before 8 GiB.
func reservedMiB(memory float64) int64 {
	return int64(math.Round(min(0.25*memory, 1024+0.2*(memory-4096), 255+11*maxPods)))
}
