package quota

import (
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Resource is something that a server takes a limited amount of.
type Resource int

// The resources. Nodes is limited by a setting of ours, and the others by UpCloud.
const (
	Nodes Resource = iota
	Cores
	MemoryMiB
	GPUs
	PublicIPv4
	MaxIOPSGB
	StandardGB
	HDDGB
	DiskGB
	SmallestStarters
	resourceCount
)

// smallestStarter is the one plan on sale that has a quota of its own.
const smallestStarter = "STARTER-1xCPU-1GB"

// names has each resource's key in UpCloud's API, its label in metrics and reports, and its name in a sentence.
var names = [resourceCount]struct{ key, label, noun string }{
	Nodes:            {"", "nodes", "nodes"},
	Cores:            {"cores", "cores", "cores"},
	MemoryMiB:        {"memory", "memory_mib", "memory"},
	GPUs:             {"gpus", "gpus", "GPUs"},
	PublicIPv4:       {"public_ipv4", "public_ipv4", "public IPv4 addresses"},
	MaxIOPSGB:        {"storage_maxiops", "storage_maxiops_gb", "disk space"},
	StandardGB:       {"storage_standard", "storage_standard_gb", "disk space"},
	HDDGB:            {"storage_hdd", "storage_hdd_gb", "disk space"},
	DiskGB:           {"storage_total", "storage_total_gb", "disk space"},
	SmallestStarters: {"cloud_server_starter_1xcpu_1gb_plans", "smallest_starter_servers", "plan"},
}

// String is the resource's label in metrics and reports. It ends in the unit, if there is one.
func (r Resource) String() string { return names[r].label }

// Noun names the resource in a sentence, such as "the quota has no room for its memory".
func (r Resource) Noun() string { return names[r].noun }

// Amounts holds an amount of each Resource.
type Amounts [resourceCount]float64

// Of returns what the servers take together.
func Of(servers ...pricing.Node) Amounts {
	var total Amounts
	for _, server := range servers {
		total[Nodes]++
		total[Cores] += float64(server.Plan.Cores)
		total[MemoryMiB] += float64(server.Plan.MemoryMiB)
		total[GPUs] += float64(server.Plan.GPUs)
		total[PublicIPv4] += float64(server.PublicIPv4)
		total[DiskGB] += float64(server.DiskGB)
		switch server.DiskTier {
		case upcloud.TierMaxIOPS:
			total[MaxIOPSGB] += float64(server.DiskGB)
		case upcloud.TierStandard:
			total[StandardGB] += float64(server.DiskGB)
		case upcloud.TierHDD:
			total[HDDGB] += float64(server.DiskGB)
		}
		if server.Plan.Name == smallestStarter {
			total[SmallestStarters]++
		}
	}
	return total
}

func (a Amounts) Plus(other Amounts) Amounts {
	for resource := range a {
		a[resource] += other[resource]
	}
	return a
}

// Minus returns the difference, which may be below zero.
func (a Amounts) Minus(other Amounts) Amounts {
	for resource := range a {
		a[resource] -= other[resource]
	}
	return a
}

// AtLeast returns the larger amount of each resource.
func (a Amounts) AtLeast(other Amounts) Amounts {
	for resource := range a {
		a[resource] = max(a[resource], other[resource])
	}
	return a
}

// Within reports whether the amounts fit the room. An amount of zero fits even where the room is negative.
func (a Amounts) Within(room Amounts) bool {
	_, exceeds := a.firstOver(room)
	return !exceeds
}

func (a Amounts) firstOver(room Amounts) (Resource, bool) {
	for resource := range resourceCount {
		if a[resource] > max(room[resource], 0) {
			return resource, true
		}
	}
	return 0, false
}
