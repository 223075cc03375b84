package learned

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// reservable are the resources whose shortfall is planned for as a larger reservation, rather than a smaller capacity.
var reservable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}

// Shortfall is how much less of a resource a node offered to pods than its class declares. For huge pages, it is the
// memory that they take.
type Shortfall struct {
	Lacks int64 `json:"lacks,omitempty"`
	// Size is how much of the resource the node's plan or disk has.
	Size int64 `json:"size,omitempty"`
	// Ceiling is what the node offered, if a larger server would offer no more.
	Ceiling int64 `json:"ceiling,omitempty"`
}

// Shortfalls are by resource.
type Shortfalls map[corev1.ResourceName]Shortfall

// Findings are the shortfalls to plan with. A plan that has been seen on a node has an entry even if it lacks nothing.
// The entry whose Key has no plan applies to all other plans.
type Findings map[Key]Shortfalls

// For returns what to expect of a plan, and whether its own nodes have shown it.
func (f Findings) For(key Key) (Shortfalls, bool) {
	if own, seen := f[key]; seen {
		return own, true
	}
	return f[key.anyPlan()], false
}

// AnyLacks reports whether any kind of node lacks the resource.
func (f Findings) AnyLacks(name corev1.ResourceName) bool {
	for _, shortfalls := range f {
		if shortfalls[name].Lacks > 0 {
			return true
		}
	}
	return false
}

// On returns how much of a resource is missing on a server that has size of it, and should offer allocatable.
func (s Shortfalls) On(name corev1.ResourceName, size, allocatable int64) int64 {
	shortfall := s[name]
	tooMuchForSmallerPlan := size < shortfall.Size && shortfall.Lacks > size/2
	largerDisk := size > shortfall.Size && name == corev1.ResourceEphemeralStorage
	switch {
	case shortfall.Lacks <= 0 || shortfall.Size <= 0:
		return 0
	case shortfall.Ceiling > 0:
		return max(allocatable-shortfall.Ceiling, 0)
	// One node cannot show whether the shortfall is a fixed amount or a proportion. It is treated as a proportion where
	// the fixed amount would take over half of a smaller plan, and on a larger disk, because disk thresholds are
	// usually percentages.
	case tooMuchForSmallerPlan || largerDisk:
		return int64(math.Ceil(float64(shortfall.Lacks) * float64(size) / float64(shortfall.Size)))
	default:
		return shortfall.Lacks
	}
}

// Reservations returns what to keep back beyond the overhead, on a plan with so much memory and this capacity.
func (s Shortfalls) Reservations(planBytes int64, capacity, overhead corev1.ResourceList) corev1.ResourceList {
	more := corev1.ResourceList{}
	for _, name := range reservable {
		size := amount(capacity, name)
		allocatable := size - amount(overhead, name)
		if name == corev1.ResourceMemory {
			size = planBytes
		}
		switch lacks := min(s.On(name, size, allocatable), allocatable); {
		case lacks <= 0:
		case name == corev1.ResourceCPU:
			more[name] = *resource.NewMilliQuantity(lacks, resource.DecimalSI)
		default:
			more[name] = *resource.NewQuantity(lacks, capacity[name].Format)
		}
	}
	return more
}

// Capacity returns the huge pages and GPUs of a plan, where they are not as its description says. They go into capacity
// because a NodeOverlay replaces an entry there, and so never counts on top of what was learned.
func (s Shortfalls) Capacity(planBytes, gpus int64) corev1.ResourceList {
	capacity := corev1.ResourceList{}
	for _, name := range hugePages {
		if bytes := s.On(name, planBytes, 0); bytes > 0 {
			capacity[name] = *resource.NewQuantity(bytes, resource.BinarySI)
		}
	}
	if lacks := s.On(v1alpha1.ResourceNVIDIAGPU, gpus, gpus); lacks > 0 {
		capacity[v1alpha1.ResourceNVIDIAGPU] = *resource.NewQuantity(max(gpus-lacks, 1), resource.DecimalSI)
	}
	return capacity
}
