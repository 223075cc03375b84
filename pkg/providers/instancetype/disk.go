package instancetype

import (
	"sort"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// systemDiskGB is allowed for the partitions and file system overhead of the root disk.
const systemDiskGB = 4

// growthGB returns the least growth of a root disk, within spec.storage.maxSize, that holds so many bytes of ephemeral storage.
func (p *Pricer) growthGB(class *v1alpha1.UpCloudNodeClass, usual *Shape, bytes int64) int {
	if bytes <= 0 || class.Spec.Storage.MaxSize <= usual.DiskGB {
		return 0
	}
	storage := p.storageOf(class, usual.Plan)
	return sort.Search(class.Spec.Storage.MaxSize-usual.DiskGB, func(gb int) bool {
		_, allocatable := storage(usual.DiskGB + gb)
		return allocatable.Value() >= bytes
	})
}

// LearnedStorage is EphemeralStorage, less what the class's nodes have turned out to lack.
func (p *Pricer) LearnedStorage(class *v1alpha1.UpCloudNodeClass, shape *Shape) (capacity, allocatable resource.Quantity) {
	return p.storageOf(class, shape.Plan)(shape.DiskGB)
}

// storageOf returns LearnedStorage as a function of the disk's size.
func (p *Pricer) storageOf(class *v1alpha1.UpCloudNodeClass, plan *upcloud.Plan) func(int) (capacity, allocatable resource.Quantity) {
	var found []learned.Shortfalls
	// The planner asks very often, and hashing the class for its keys is slow.
	if findings := lo.FromPtr(p.inputs().findings); findings.AnyLacks(corev1.ResourceEphemeralStorage) {
		for _, key := range learnedKeys(class) {
			key.Plan = plan.Name
			shortfalls, _ := findings.For(key)
			found = append(found, shortfalls)
		}
	}
	return func(sizeGB int) (capacity, allocatable resource.Quantity) {
		capacity, allocatable = EphemeralStorage(class, plan, sizeGB)
		var lacks int64
		for _, shortfalls := range found {
			lacks = max(lacks, shortfalls.On(corev1.ResourceEphemeralStorage, capacity.Value(), allocatable.Value()))
		}
		if lacks > 0 {
			allocatable.Set(max(allocatable.Value()-lacks, 0))
		}
		return capacity, allocatable
	}
}

// EphemeralStorage returns what a node with a root disk of the given size has, and how much of it the class lets pods request.
func EphemeralStorage(class *v1alpha1.UpCloudNodeClass, plan *upcloud.Plan, sizeGB int) (capacity, allocatable resource.Quantity) {
	capacity = diskCapacity(sizeGB)
	config := kubelet.Resolve(class.Spec.Kubelet, plan.Cores, plan.MemoryMiB)
	allocatable = capacity.DeepCopy()
	overhead := config.Overhead(corev1.ResourceList{corev1.ResourceEphemeralStorage: capacity}).Total()
	allocatable.Sub(overhead[corev1.ResourceEphemeralStorage])
	return capacity, allocatable
}

func diskCapacity(sizeGB int) resource.Quantity {
	return *resource.NewScaledQuantity(int64(max(sizeGB-systemDiskGB, 0)), resource.Giga)
}

// diskGBOf undoes diskCapacity. It returns 0 for a capacity that diskCapacity cannot have given.
func diskGBOf(capacity *resource.Quantity) int {
	if bytes := capacity.Value(); bytes > 0 && bytes%1e9 == 0 {
		return int(bytes/1e9) + systemDiskGB
	}
	return 0
}

// largestDiskGB is the size that the scheduler is told of. It stops short of spec.storage.maxSize where a quota or a
// missing price would stop the launch, or core would make one NodeClaim after another for a disk that cannot be had.
func (b *builder) largestDiskGB(plan *upcloud.Plan) int {
	usual := diskGB(b.class, plan)
	if b.class.Spec.Storage.MaxSize <= usual {
		return usual
	}
	launchable := func(zone string, sizeGB int) bool {
		shape := b.provider.shapeOf(b.class, plan, zone)
		shape.DiskGB = sizeGB
		_, priced := b.inputs.prices.Price(shape.Node)
		return priced && b.provider.Availability.Obstacle(&availability.Server{Node: shape.Node, Class: shape.Class}) == nil
	}
	largest := b.class.Spec.Storage.MaxSize
	for _, zone := range b.zones {
		if launchable(zone, usual) && !launchable(zone, largest) {
			largest = usual + sort.Search(largest-usual, func(gb int) bool { return !launchable(zone, usual+gb+1) })
		}
	}
	return largest
}
