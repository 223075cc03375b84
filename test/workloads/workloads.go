// Package workloads holds the batches of pods on which packing is measured and tested. It imports nothing of the product.
package workloads

// Group is a number of pods with the same requests.
type Group struct {
	Count               int
	MilliCPU, MemoryMiB int64
}

// Workload is a batch of pods that arrive together.
type Workload struct {
	Name   string
	Groups []Group
}

// Pods counts the pods of all groups.
func (w Workload) Pods() int {
	total := 0
	for _, group := range w.Groups {
		total += group.Count
	}
	return total
}

// DaemonSet is what runs on every node beside the workload.
var DaemonSet = Group{Count: 1, MilliCPU: 200, MemoryMiB: 256}

// Catalogue is the plans that a NodePool allows.
type Catalogue struct {
	Name string
	// Families are values of the label karpenter.k8s.upcloud/instance-family.
	Families []string
}

// Catalogues are measured apart, because the Starter plans are so cheap that they hide the choice among the others.
var Catalogues = []Catalogue{
	{Name: "any", Families: []string{"starter", "premium", "cloudnative"}},
	{Name: "production", Families: []string{"premium", "cloudnative"}},
}

// Reference returns the workloads that have targets of their own.
func Reference() []Workload {
	return []Workload{
		{Name: "small", Groups: []Group{{12, 500, 1024}}},
		{Name: "web", Groups: []Group{{100, 500, 1024}}},
		{Name: "services", Groups: []Group{{60, 100, 128}, {40, 250, 512}, {20, 500, 2048}, {8, 1000, 4096}, {4, 2000, 8192}}},
	}
}
