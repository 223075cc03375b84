package instancetype

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// catalogue is immutable, and sorted by name.
type catalogue struct {
	plans []entry
}

type entry struct {
	upcloud.Plan
	// retired plans have left UpCloud's list. They stay here, unavailable, since core drifts a node whose plan is missing.
	retired bool
}

// RefreshPlans loads the catalogue. On failure the previous one stays in use. The claims supply the plans that were
// retired before this process began.
func (p *Provider) RefreshPlans(ctx context.Context, claims []karpv1.NodeClaim) error {
	if err := p.catalogue.Refresh(ctx, func(ctx context.Context) (*catalogue, error) { return p.fetchPlans(ctx, claims) }); err != nil {
		return err
	}
	for _, plan := range p.catalogue.Get().plans {
		metrics.InstanceTypeCPU.WithLabelValues(plan.Name).Set(float64(plan.Cores))
		metrics.InstanceTypeMemory.WithLabelValues(plan.Name).Set(float64(plan.MemoryMiB) * (1 << 20))
	}
	return nil
}

func (p *Provider) fetchPlans(ctx context.Context, claims []karpv1.NodeClaim) (*catalogue, error) {
	listed, err := p.config.Catalogue.ListPlans(ctx)
	if err != nil {
		return nil, err
	}
	var plans []entry
	for _, plan := range listed {
		if plausible(&plan) {
			plans = append(plans, entry{Plan: plan})
		}
	}
	if len(plans) == 0 {
		return nil, errors.New("UpCloud listed no usable plan")
	}
	for _, old := range lo.FromPtr(p.catalogue.Get()).plans {
		plans = append(plans, entry{Plan: old.Plan, retired: true})
	}
	for i := range claims {
		plan := planOf(claims[i].Labels)
		launchedByUs := v1alpha1.IsNodeClassRef(claims[i].Spec.NodeClassRef) && claims[i].Status.ProviderID != ""
		if launchedByUs && plan.Name != "" {
			plans = append(plans, entry{Plan: plan, retired: true})
		}
	}
	plans = lo.UniqBy(plans, func(e entry) string { return e.Name })
	slices.SortFunc(plans, func(a, b entry) int { return cmp.Compare(a.Name, b.Name) })
	return &catalogue{plans: plans}, nil
}

// PlansState reports whether the plans have loaded, and why a load failed.
func (p *Provider) PlansState() *lookup.State { return &p.catalogue.State }

// PricesState reports whether the prices have loaded, and why a load failed.
func (p *Provider) PricesState() *lookup.State { return p.config.Pricing.State() }

// Priced reports whether any plan on sale has a price in the zone, with the class's disk and addresses.
func (p *Provider) Priced(class *v1alpha1.UpCloudNodeClass, zone string) bool {
	return slices.ContainsFunc(lo.FromPtr(p.catalogue.Get()).plans, func(plan entry) bool {
		_, priced := p.Price(class, plan.Name, zone)
		return priced && !plan.retired
	})
}

func (p *Pricer) entry(name string) (*entry, bool) {
	plans := lo.FromPtr(p.inputs().catalogue).plans
	i, found := slices.BinarySearchFunc(plans, name, func(e entry, name string) int { return cmp.Compare(e.Name, name) })
	if !found {
		return nil, false
	}
	return &plans[i], true
}

func (p *Pricer) plan(name string) (*upcloud.Plan, bool) {
	if entry, found := p.entry(name); found {
		return &entry.Plan, true
	}
	return nil, false
}

func (p *Provider) retired(plan string) bool {
	entry, found := p.entry(plan)
	return found && entry.retired
}

// plausible refuses a plan whose name could not be a node's label, or whose size makes no sense.
func plausible(plan *upcloud.Plan) bool {
	validName := plan.Name != "" && len(validation.IsValidLabelValue(plan.Name)) == 0
	validCores := plan.Cores > 0 && plan.Cores < 1<<20
	validMemory := plan.MemoryMiB > 0 && plan.MemoryMiB < 1<<30
	return validName && validCores && validMemory && plan.DiskGB >= 0 && plan.GPUs >= 0
}

// planOf is the inverse of planLabels.
func planOf(labels map[string]string) upcloud.Plan {
	number := func(key string) int {
		value, _ := strconv.Atoi(labels[key])
		return value
	}
	return upcloud.Plan{
		Name:             labels[corev1.LabelInstanceTypeStable],
		Cores:            number(v1alpha1.LabelInstanceCPU),
		MemoryMiB:        number(v1alpha1.LabelInstanceMemory),
		DiskGB:           number(v1alpha1.LabelInstanceStorageSize),
		DiskTier:         labels[v1alpha1.LabelInstanceStorageTier],
		PublicTrafficOut: number(v1alpha1.LabelInstancePublicTrafficOut),
		GPUs:             number(v1alpha1.LabelInstanceGPUCount),
		GPUModel:         labels[v1alpha1.LabelInstanceGPUModel],
	}
}
