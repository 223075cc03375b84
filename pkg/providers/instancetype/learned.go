package instancetype

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// LearnedMemory is the memory in bytes that real nodes reported: their capacity by a learned.Key's MemoryKey, and
// what their kubelets kept back by its ReservedKey.
type LearnedMemory map[string]int64

// SetLearnedMemory replaces the estimate for the plans and images that it has.
func (p *Provider) SetLearnedMemory(memory LearnedMemory) {
	if !maps.Equal(lo.FromPtr(p.learned.Load()), memory) {
		p.learned.Store(new(maps.Clone(memory)))
	}
}

// SetFindings records how far real nodes fall short of the resources that their NodeClasses declare. The map must not
// change afterwards.
func (p *Provider) SetFindings(findings learned.Findings) {
	if !reflect.DeepEqual(lo.FromPtr(p.findings.Load()), findings) {
		p.findings.Store(&findings)
	}
}

// sameSize names the plans that have as much memory as this one, itself included.
func (b *builder) sameSize(plan *upcloud.Plan) []string {
	var names []string
	for i := range b.inputs.catalogue.plans {
		if other := &b.inputs.catalogue.plans[i]; other.MemoryMiB == plan.MemoryMiB {
			names = append(names, other.Name)
		}
	}
	return names
}

// learnedKeys has a key without a plan for each of the class's images, which may differ by zone.
func learnedKeys(class *v1alpha1.UpCloudNodeClass) []learned.Key {
	configuration := learned.Configuration(class.Hash(), class.Status.UserDataHash)
	return lo.Uniq(lo.FilterMap(class.Status.Zones, func(zone v1alpha1.ZoneStatus, _ int) (learned.Key, bool) {
		return learned.Key{Template: lo.FromPtr(zone.Template).UUID, Configuration: configuration}, zone.Usable()
	}))
}

func (b *builder) estimate(plan *upcloud.Plan) int64 {
	return int64(float64(plan.MemoryMiB)*(1-b.provider.config.MemoryOverhead)) << 20
}

// memory is the least memory that a node of the plan has with any of the NodeClass's images. For a plan with no node
// seen yet, the estimate is lowered by what other plans showed. Otherwise each plan would need a wasted launch to
// correct an estimate that is too high.
func (b *builder) memory(plan *upcloud.Plan) int64 {
	estimate := b.estimate(plan)
	known := lo.FromPtr(b.inputs.learned)
	if len(b.keys) == 0 || len(known) == 0 {
		return estimate
	}
	return lo.Min(lo.Map(b.keys, func(key learned.Key, _ int) int64 {
		if seen, ok := known[learned.Key{Plan: plan.Name, Template: key.Template}.MemoryKey()]; ok {
			return seen
		}
		alike := lo.FilterMap(b.sameSize(plan), func(name string, _ int) (int64, bool) {
			seen, ok := known[learned.Key{Plan: name, Template: key.Template}.MemoryKey()]
			return seen, ok
		})
		if len(alike) > 0 {
			return min(slices.Min(alike), estimate)
		}
		return estimate - min(b.commonLoss(key.Template), estimate/2)
	}))
}

// commonLoss is the least amount by which a plan's memory fell below its estimate with an image. It is 0 until nodes of two
// plans have been seen.
func (b *builder) commonLoss(template string) int64 {
	loss, known := b.losses[template]
	if !known {
		losses := lo.FilterMap(b.inputs.catalogue.plans, func(plan entry, _ int) (int64, bool) {
			seen, ok := (*b.inputs.learned)[learned.Key{Plan: plan.Name, Template: template}.MemoryKey()]
			return max(b.estimate(&plan.Plan)-seen, 0), ok
		})
		if len(losses) > 1 {
			loss = slices.Min(losses)
		}
		b.losses = lo.Assign(b.losses, map[string]int64{template: loss})
	}
	return loss
}

// applyLearned corrects what the class declares by what its nodes showed, with whichever image leaves least for pods.
func (b *builder) applyLearned(plan *upcloud.Plan, capacity corev1.ResourceList, overhead *cloudprovider.InstanceTypeOverhead) {
	planBytes := int64(plan.MemoryMiB) << 20
	declared := overhead.Total()
	more := corev1.ResourceList{}
	for _, key := range b.keys {
		key.Plan = plan.Name
		shortfalls, seen := lo.FromPtr(b.inputs.findings).For(key)
		corrected := shortfalls.Capacity(planBytes, int64(plan.GPUs))
		if b.class.Spec.GPU.Slices() > 1 {
			// Missing GPU slices pause the NodePool instead. Planning with fewer slices would buy a server for each
			// pod.
			delete(corrected, v1alpha1.ResourceNVIDIAGPU)
		}
		maps.Copy(capacity, corrected)
		more = resources.MaxResources(more, shortfalls.Reservations(planBytes, capacity, declared))
		if bytes := b.reserved(plan, key, seen) - declared.Memory().Value(); bytes > more.Memory().Value() {
			more[corev1.ResourceMemory] = *resource.NewQuantity(bytes, resource.BinarySI)
		}
	}
	overhead.SystemReserved = resources.Merge(overhead.SystemReserved, more)
}

// reserved is the memory that the plan's kubelets keep back. Until one has been seen, it is the most that those of other
// plans with as much memory keep back.
func (b *builder) reserved(plan *upcloud.Plan, key learned.Key, seen bool) int64 {
	known := lo.FromPtr(b.inputs.learned)
	if seen || len(known) == 0 {
		return known[key.ReservedKey()]
	}
	return lo.Max(lo.Map(b.sameSize(plan), func(name string, _ int) int64 {
		return known[learned.Key{Plan: name, Template: key.Template, Configuration: key.Configuration}.ReservedKey()]
	}))
}

// LoadLearned applies what the controller has stored about the real capacity of plans. It is for a subcommand, which
// does not watch Nodes.
func (p *Provider) LoadLearned(ctx context.Context, configMaps corev1client.ConfigMapInterface, now time.Time) error {
	store := learned.Store{ConfigMaps: configMaps}
	var history learned.History
	if err := store.Load(ctx, &history, now); err != nil {
		return err
	}
	p.SetFindings(history.Findings(now))
	p.SetLearnedMemory(history.Memory(now))
	return nil
}
