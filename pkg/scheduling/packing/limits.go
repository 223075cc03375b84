package packing

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
)

// poolsCutShortByLimits returns the NodePools from which core may have turned a pod away although they have room for it.
// Against a limit, core counts each new node as the largest plan that it could still become.
func (s *search) poolsCutShortByLimits() []string {
	var names []string
	for name, pool := range s.market.pools {
		if !s.packsForPrice(pool) || !pool.limitsMayBind(s.core.Results) {
			continue
		}
		elsewhere := lo.Without(s.core.NewNodeClaims, claimsOf(s.core.NewNodeClaims, name)...)
		turnedAway := append(podsOnClaims(elsewhere), lo.Keys(s.core.PodErrors)...)
		if slices.ContainsFunc(turnedAway, pool.mayRun) {
			names = append(names, name)
		}
	}
	return names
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

// solveWithoutLimits schedules as if the given NodePools had no limits, which narrow enforces later. If the result
// exceeds the limits of some, it adds a result that is trimmed to fit, and schedules again with those NodePools' limits
// restored, so that a full NodePool does not hold up the others.
func (s *search) solveWithoutLimits(ctx context.Context, pods []*corev1.Pod, pools []string) ([]scheduler.Results, error) {
	var all []scheduler.Results
	for len(pools) > 0 {
		market := s.market.changed(func(p *pool) {
			if slices.Contains(pools, p.Name) {
				p.dropLimits()
			}
		})
		unlimited, err := s.solveAgain(ctx, market, pods, s.core.Results)
		if err != nil {
			return all, err
		}
		all = append(all, unlimited)
		trimmed := s.trim(unlimited)
		dropped := lo.Without(unlimited.NewNodeClaims, trimmed.NewNodeClaims...)
		full := lo.Intersect(pools, lo.Keys(lo.GroupBy(dropped, poolOf)))
		if len(full) == 0 {
			break
		}
		placesMore := len(placed(trimmed)) > len(placed(s.core.Results))
		if placesMore && !s.relyOn(placedPods(trimmed), podsOnClaims(dropped)) {
			all = append(all, trimmed)
		}
		pools = lo.Without(pools, full...)
	}
	return all, nil
}

// trim keeps as many of a result's NodeClaims as the limits allow, preferring those with pods that core's own result
// placed. The pods of the dropped NodeClaims keep the errors that core gave them.
func (s *search) trim(results scheduler.Results) scheduler.Results {
	placedByCore := placed(s.core.Results)
	first, rest := lo.FilterReject(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool {
		return lo.SomeBy(claim.Pods, func(pod *corev1.Pod) bool { return placedByCore.Has(pod.UID) })
	})
	left := lo.MapValues(s.market.pools, func(pool *pool, _ string) corev1.ResourceList { return pool.limitsLeft(results, nil) })
	results.NewNodeClaims = nil
	for _, claim := range append(first, rest...) {
		choice, priced := s.market.cheapest(claim)
		if priced && within(footprint(choice.instanceType), left[claim.NodePoolName]) {
			left[claim.NodePoolName] = resources.Subtract(left[claim.NodePoolName], footprint(choice.instanceType))
			results.NewNodeClaims = append(results.NewNodeClaims, claim)
		}
	}
	ours := placed(results)
	results.PodErrors = lo.OmitBy(s.core.PodErrors, func(pod *corev1.Pod, _ error) bool { return ours.Has(pod.UID) })
	return results
}

// relyOn reports whether the placement of any of pods depends on one of others being placed too. For instance, if the
// pods in one zone get no node, a topology spread lets hardly any run in the other zones.
func (s *search) relyOn(pods, others []*corev1.Pod) bool {
	return slices.ContainsFunc(distinctTerms(pods, s.ignoresPreferences()), func(t term) bool {
		needsOthers := t.kind == affinity || (t.kind == spread && !t.perNode())
		return needsOthers && slices.ContainsFunc(others, t.selects)
	})
}
