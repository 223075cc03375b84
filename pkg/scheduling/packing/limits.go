package packing

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
)

// cutShortByLimits reports whether core may have turned a pod away from a NodePool that has room for it. Against a
// limit, core counts each new node as the largest plan that it could still become.
func (s *search) cutShortByLimits() bool {
	for name, pool := range s.market.pools {
		if !s.packsForPrice(pool) || !pool.limitsMayBind(s.core.Results) {
			continue
		}
		elsewhere := lo.Without(s.core.NewNodeClaims, claimsOf(s.core.NewNodeClaims, name)...)
		if slices.ContainsFunc(append(podsOnClaims(elsewhere), lo.Keys(s.core.PodErrors)...), pool.mayRun) {
			return true
		}
	}
	return false
}

// limitsMayBind is false if the limits would allow one more node than a result has, even if all were of the largest plan.
func (p *pool) limitsMayBind(results scheduler.Results) bool {
	if len(p.Spec.Limits) == 0 {
		return false
	}
	nodes := len(claimsOf(results.NewNodeClaims, p.Name)) + 1
	worst := resources.Merge(slices.Repeat([]corev1.ResourceList{largest(p.usable)}, nodes)...)
	return !within(worst, p.limitsLeft(results, nil))
}

// mayRun is false if a pod's tolerations, node selector or requests rule out the NodePool, whatever its limits.
func (p *pool) mayRun(pod *corev1.Pod) bool {
	selector := scheduling.NewLabelRequirements(pod.Spec.NodeSelector)
	compatible := p.requirements.IsCompatible(selector, scheduling.AllowUndefinedWellKnownLabels)
	tolerates := daemons.Tolerates(pod, p.Spec.Template.Spec.Taints)
	return compatible && tolerates && len(p.holding(resources.RequestsForPods(pod), selector)) > 0
}

// withoutLimits returns a market in which a NodePool may have any number of nodes, of the plans that its limits still have
// room for one of after a purchase. Before the purchase has a NodeClaim, a NodePool in FewestNodes keeps its limits.
func (s *search) withoutLimits(bought []*scheduler.NodeClaim) *Market {
	return s.market.changed(func(p *pool) {
		if len(p.Spec.Limits) > 0 && (s.packsForPrice(p) || len(bought) > 0) {
			p.limitPlans(p.limitsLeft(s.core.Results, bought))
		}
	})
}

// limitPlans drops the NodePool's limits, and makes unavailable each plan of which one node would exceed the given ones.
func (p *pool) limitPlans(limits corev1.ResourceList) {
	p.dropLimits()
	p.setPlans(lo.Map(p.all, func(plan *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		if within(footprint(plan), limits) {
			return plan
		}
		return instancetype.WithAvailability(plan, func(*cloudprovider.Offering) bool { return false })
	}))
}

// limitsFor returns how much of a NodePool's limits a regrouping of some NodeClaims may use, beside the others.
func (s *search) limitsFor(p *pool, claims, others []*scheduler.NodeClaim, podErrors map[*corev1.Pod]error) corev1.ResourceList {
	limits := p.limitsLeft(s.core.Results, others)
	if spare := p.lessFirstChoices(limits, claims); !overdrawn(spare) && p.wouldServeLater(s.turnedAway(podErrors), spare) {
		return resources.Subtract(limits, spare)
	}
	// Core creates no NodeClaim while the NodePool is over its limits, and counts the old nodes until it has created all
	// their replacements.
	if nodes, limited := limits[resources.Node]; limited && len(s.Replaces) > 1 {
		most := max(nodes.Value()-int64(len(s.Replaces)-1), min(nodes.Value(), int64(len(claims))))
		return lo.Assign(limits, corev1.ResourceList{resources.Node: *resource.NewQuantity(most, resource.DecimalSI)})
	}
	return limits
}

// wouldServeLater reports whether the next round could buy a node for one of the pods, from what is spare of the limits.
// A cheaper fleet must not take that room.
func (p *pool) wouldServeLater(pods []*corev1.Pod, spare corev1.ResourceList) bool {
	if len(pods) == 0 {
		return false
	}
	later := *p
	later.limitPlans(spare)
	return slices.ContainsFunc(pods, later.mayRun)
}

// turnedAway returns the pods that core refused because of a NodePool's limits. Its error does not name them if they leave
// room for a plan that is too small for the pod.
func (s *search) turnedAway(podErrors map[*corev1.Pod]error) []*corev1.Pod {
	return lo.Keys(lo.PickBy(podErrors, func(pod *corev1.Pod, err error) bool {
		return scheduler.IsNodePoolLimitError(err) || s.placeable.Has(pod.UID)
	}))
}

// limitsLeft returns the NodePool's limits, less its nodes and the first choices of those of the NodeClaims that are its own.
func (p *pool) limitsLeft(start scheduler.Results, claims []*scheduler.NodeClaim) corev1.ResourceList {
	left := corev1.ResourceList(p.Spec.Limits)
	for _, node := range start.ExistingNodes {
		if len(left) > 0 && node.Labels()[karpv1.NodePoolLabelKey] == p.Name {
			left = resources.Subtract(left, node.Capacity())
		}
	}
	return p.lessFirstChoices(left, claims)
}

func (p *pool) lessFirstChoices(left corev1.ResourceList, claims []*scheduler.NodeClaim) corev1.ResourceList {
	for _, claim := range claimsOf(claims, p.Name) {
		if first, priced := p.cheapest(claim); priced {
			left = resources.Subtract(left, footprint(first.instanceType))
		}
	}
	return left
}

// footprint is what a node counts for against a NodePool's limits.
func footprint(instanceType *cloudprovider.InstanceType) corev1.ResourceList {
	return lo.Assign(instanceType.Capacity, corev1.ResourceList{resources.Node: *resource.NewQuantity(1, resource.DecimalSI)})
}

func largest(plans []*cloudprovider.InstanceType) corev1.ResourceList {
	return resources.MaxResources(lo.Map(plans, func(instanceType *cloudprovider.InstanceType, _ int) corev1.ResourceList {
		return footprint(instanceType)
	})...)
}

// overdrawn reports whether less than nothing is left of some limit.
func overdrawn(left corev1.ResourceList) bool { return !within(nil, left) }

// within ignores the resources that have no limit.
func within(amounts, limits corev1.ResourceList) bool {
	for name, limit := range limits {
		if resources.Cmp(amounts[name], limit) > 0 {
			return false
		}
	}
	return true
}
