package instancetype

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const csiVolumeLimit = 14

// builder makes the instance types of one class.
type builder struct {
	provider *Provider
	class    *v1alpha1.UpCloudNodeClass
	inputs   inputs
	zones    []string
	keys     []learned.Key
	// losses remembers commonLoss for each image.
	losses map[string]int64
}

func (b *builder) variants(plan *entry) variants {
	v := variants{family: plan.Family(), named: b.instanceType(&plan.Plan, true)}
	v.unnamed = v.named
	if plan.Discontinued {
		v.unnamed = b.instanceType(&plan.Plan, false)
	}
	return v
}

func (b *builder) instanceType(plan *upcloud.Plan, named bool) *cloudprovider.InstanceType {
	capacity := b.capacity(plan)
	config := kubelet.Resolve(b.class.Spec.Kubelet, plan.Cores, plan.MemoryMiB)
	capacity[corev1.ResourcePods] = *resource.NewQuantity(int64(config.MaxPods), resource.DecimalSI)
	overhead := learned.Declared(b.class, plan.Cores, plan.MemoryMiB, capacity)
	b.applyLearned(plan, capacity, overhead)
	overhead.SystemReserved = resources.Merge(overhead.SystemReserved, learned.StaticPods(b.class))
	// An unusable zone keeps its offering, unavailable, or core would drift the nodes that are in it.
	offerings := lo.Map(b.zones, func(zone string, _ int) *cloudprovider.Offering { return b.offering(plan, zone, named) })
	return &cloudprovider.InstanceType{
		Name:                   plan.Name,
		Requirements:           b.requirements(plan),
		Offerings:              offerings,
		Capacity:               capacity,
		Overhead:               overhead,
		VolumeAttachmentLimits: map[string]int{v1alpha1.CSIDriver: csiVolumeLimit},
	}
}

func (b *builder) requirements(plan *upcloud.Plan) scheduling.Requirements {
	// Core spreads pods over these zones, so they must be ones that can get a node.
	usable := lo.Filter(b.zones, func(zone string, _ int) bool { return b.class.Status.Zone(zone).Usable() })
	requirements := scheduling.NewRequirements(in(corev1.LabelTopologyZone, usable...), in(corev1.LabelTopologyRegion, usable...))
	for key, value := range planLabels(plan) {
		if value == "" {
			requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
		} else {
			requirements.Add(in(key, value))
		}
	}
	return requirements
}

func (b *builder) offering(plan *upcloud.Plan, zone string, named bool) *cloudprovider.Offering {
	shape := b.provider.shapeOf(b.class, plan, zone)
	price, _ := b.inputs.prices.Price(shape.Node)
	return &cloudprovider.Offering{
		Requirements: scheduling.NewRequirements(
			in(corev1.LabelTopologyZone, zone),
			in(corev1.LabelTopologyRegion, zone),
			in(karpv1.CapacityTypeLabelKey, capacityType(plan)),
		),
		Price: price.Hourly,
		// Core launches nothing from an offering that does not set this. Every reason not to launch is in Available.
		Compatible: true,
		Available:  b.provider.obstacle(b.class, &availability.Server{Node: shape.Node, Class: shape.Class}, named) == nil,
	}
}

func (b *builder) capacity(plan *upcloud.Plan) corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(plan.Cores), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(b.memory(plan), resource.BinarySI),
		corev1.ResourceEphemeralStorage: diskCapacity(b.largestDiskGB(plan)),
	}
	if plan.GPUs > 0 {
		gpus := int64(plan.GPUs) * int64(b.class.Spec.GPU.Slices())
		capacity[v1alpha1.ResourceNVIDIAGPU] = *resource.NewQuantity(gpus, resource.DecimalSI)
	}
	return capacity
}

func in(key string, values ...string) *scheduling.Requirement {
	return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}
