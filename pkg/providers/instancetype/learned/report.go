// Package learned works out from registered Nodes what a plan really offers to pods. A shortfall on one node is applied
// at once, so that only one round of launches buys servers that are too small. It stops applying when newer nodes
// contradict it or its report expires.
package learned

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// hugePages are the sizes that amd64 has.
var hugePages = []corev1.ResourceName{corev1.ResourceHugePagesPrefix + "2Mi", corev1.ResourceHugePagesPrefix + "1Gi"}

// Report is what one node showed.
type Report struct {
	Key
	// Claim is the name of the node's NodeClaim.
	Claim    string    `json:"claim"`
	Launched time.Time `json:"launched"`
	// Seen is the end of the last hour in which the node was there.
	Seen time.Time `json:"seen"`
	// Memory is the node's capacity, and Reserved what its kubelet keeps back, in bytes.
	Memory   int64 `json:"memory"`
	Reserved int64 `json:"reserved,omitempty"`
	// Shortfalls has an entry, often zero, for each resource that the node has reported.
	Shortfalls Shortfalls `json:"shortfalls,omitempty"`
	// TooSmall is true for the resources of which the node has never had enough for the pods it was bought for.
	TooSmall map[corev1.ResourceName]bool `json:"tooSmall,omitempty"`
}

// observation is a node, and what it is measured against.
type observation struct {
	claim *karpv1.NodeClaim
	node  *corev1.Node
	// class is nil if it is gone, or has changed since the launch.
	class *v1alpha1.UpCloudNodeClass
}

// report returns false if the node's figures cannot be the plan's, as after a resize.
func (o observation) report(now time.Time) (Report, bool) {
	r := Report{
		Key: Key{
			Plan: o.claim.Labels[corev1.LabelInstanceTypeStable], Template: o.claim.Status.ImageID, Configuration: configurationOf(o.claim),
		},
		Claim:      o.claim.Name,
		Launched:   o.claim.CreationTimestamp.UTC(),
		Seen:       now.UTC().Truncate(time.Hour).Add(time.Hour),
		Memory:     o.node.Status.Capacity.Memory().Value(),
		Shortfalls: Shortfalls{},
		TooSmall:   map[corev1.ResourceName]bool{},
	}
	has := o.node.Status.Allocatable
	planBytes := o.label(v1alpha1.LabelInstanceMemory) << 20
	hugePageBytes := o.recordHugePages(r.Shortfalls, planBytes)
	r.Reserved = r.Memory - has.Memory().Value() - hugePageBytes
	for name, expected := range o.expected(hugePageBytes) {
		// Zero means not reported yet, as for a GPU before its device plugin starts.
		if got := amount(has, name); got > 0 && expected.size > 0 {
			r.Shortfalls[name] = o.shortfall(name, expected, got)
			r.TooSmall[name] = amount(o.claim.Spec.Resources.Requests, name)+amount(StaticPods(o.class), name) > got
		}
	}
	for _, name := range hugePages {
		r.TooSmall[name] = r.TooSmall[corev1.ResourceMemory]
	}
	// A node with under half of its plan's memory is believed only if it was too small for its pods.
	believable := r.Memory > planBytes/2 || r.TooSmall[corev1.ResourceMemory]
	withinPlan := r.Memory > 0 && r.Memory <= planBytes
	return r, r.Plan != "" && r.Template != "" && withinPlan && believable
}

// recordHugePages returns the memory that is explained by huge pages. They are kept apart from reserved memory, since
// core subtracts them itself once a NodeOverlay declares them. Any beyond what the claim declared count as reserved.
func (o observation) recordHugePages(shortfalls Shortfalls, planBytes int64) (total int64) {
	for _, name := range hugePages {
		bytes := amount(o.node.Status.Capacity, name)
		if declared := amount(o.claim.Status.Capacity, name); declared > 0 {
			bytes = min(bytes, declared)
		}
		if bytes > 0 {
			shortfalls[name] = Shortfall{Lacks: bytes, Size: planBytes}
			total += bytes
		}
	}
	return total
}

// expectation is a resource's size on the plan, and how much of it pods should get.
type expectation struct{ size, allocatable int64 }

// expected is what the node would offer if its class declared everything.
func (o observation) expected(hugePageBytes int64) map[corev1.ResourceName]expectation {
	cores := o.label(v1alpha1.LabelInstanceCPU)
	memoryMiB := o.label(v1alpha1.LabelInstanceMemory)
	gpus := o.label(v1alpha1.LabelInstanceGPUCount)
	promised := o.claim.Status
	memory := o.node.Status.Capacity.Memory()
	disk := promised.Capacity.StorageEphemeral()
	pods := promised.Capacity.Pods().Value()
	overhead := func(name corev1.ResourceName) int64 {
		return amount(promised.Capacity, name) - amount(promised.Allocatable, name)
	}
	if o.class != nil {
		// The claim's own figures include what was learned before its launch.
		capacity := corev1.ResourceList{corev1.ResourceMemory: *memory, corev1.ResourceEphemeralStorage: *disk}
		total := Declared(o.class, int(cores), int(memoryMiB), capacity).Total()
		overhead = func(name corev1.ResourceName) int64 { return amount(total, name) }
	}
	return map[corev1.ResourceName]expectation{
		corev1.ResourceCPU:              {cores * 1000, cores*1000 - overhead(corev1.ResourceCPU)},
		corev1.ResourceMemory:           {memoryMiB << 20, memory.Value() - hugePageBytes - overhead(corev1.ResourceMemory)},
		corev1.ResourceEphemeralStorage: {disk.Value(), disk.Value() - overhead(corev1.ResourceEphemeralStorage)},
		corev1.ResourcePods:             {pods, pods},
		v1alpha1.ResourceNVIDIAGPU:      {gpus, gpus},
	}
}

func (o observation) shortfall(name corev1.ResourceName, expected expectation, got int64) Shortfall {
	if got >= expected.allocatable {
		return Shortfall{}
	}
	shortfall := Shortfall{Lacks: expected.allocatable - got, Size: expected.size}
	// A file system on less than half of its disk was not grown, and would be no larger on a larger disk.
	notGrown := name == corev1.ResourceEphemeralStorage && amount(o.node.Status.Capacity, name) < expected.size/2
	if name == corev1.ResourcePods || notGrown {
		shortfall.Ceiling = got
	}
	return shortfall
}

func (o observation) label(key string) int64 {
	number, _ := strconv.ParseInt(o.claim.Labels[key], 10, 32)
	return number
}

func configurationOf(claim *karpv1.NodeClaim) string {
	return Configuration(claim.Annotations[v1alpha1.AnnotationHash], claim.Annotations[v1alpha1.AnnotationUserDataHash])
}

// amount is in millicores for CPU, and otherwise in the resource's own unit.
func amount(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}
