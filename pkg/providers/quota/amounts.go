package quota

import (
	"fmt"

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

// names has each resource's key in UpCloud's API, its label in metrics and reports, its name in a sentence, and the words
// that follow an amount of it.
var names = [resourceCount]struct{ key, label, noun, unit string }{
	Nodes:            {"", "nodes", "nodes", "nodes"},
	Cores:            {"cores", "cores", "cores", "cores"},
	MemoryMiB:        {"memory", "memory_mib", "memory", "MiB of memory"},
	GPUs:             {"gpus", "gpus", "GPUs", "GPUs"},
	PublicIPv4:       {"public_ipv4", "public_ipv4", "public IPv4 addresses", "public IPv4 addresses"},
	MaxIOPSGB:        {"storage_maxiops", "storage_maxiops_gb", "disk space", "GB of MaxIOPS disks"},
	StandardGB:       {"storage_standard", "storage_standard_gb", "disk space", "GB of Standard disks"},
	HDDGB:            {"storage_hdd", "storage_hdd_gb", "disk space", "GB of HDD disks"},
	DiskGB:           {"storage_total", "storage_total_gb", "disk space", "GB of disks"},
	SmallestStarters: {"cloud_server_starter_1xcpu_1gb_plans", "smallest_starter_servers", "plan", smallestStarter + " servers"},
}

// String is the resource's label in metrics and reports. It ends in the unit, if there is one.
func (r Resource) String() string { return names[r].label }

// Noun names the resource in a sentence, such as "the quota has no room for its memory".
func (r Resource) Noun() string { return names[r].noun }

// Amount puts an amount of the resource in words, such as "20 public IPv4 addresses".
func (r Resource) Amount(amount int) string { return fmt.Sprint(amount, " ", names[r].unit) }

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

func (a Amounts) Times(factor float64) Amounts {
	for resource := range a {
		a[resource] *= factor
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

// AtMost returns the smaller amount of each resource.
func (a Amounts) AtMost(other Amounts) Amounts {
	for resource := range a {
		a[resource] = min(a[resource], other[resource])
	}
	return a
}

// Within reports whether the amounts fit the room. An amount of zero fits even where the room is negative.
func (a Amounts) Within(room Amounts) bool {
	_, exceeds := a.FirstOver(room)
	return !exceeds
}

// FirstOver returns the first resource whose amount does not fit the room.
func (a Amounts) FirstOver(room Amounts) (Resource, bool) {
	for resource := range resourceCount {
		if a[resource] > max(room[resource], 0) {
			return resource, true
		}
	}
	return 0, false
}
