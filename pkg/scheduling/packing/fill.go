package packing

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// This file has the two ways to buy for pods that do not all fit a NodePool's limits.

// addWaves adds to a result what core would buy in the rounds that follow. In each, it finds that the nodes of the last
// one took less of the limits than it had allowed for. If ctx ends, it returns the waves so far.
func (s *search) addWaves(ctx context.Context, first start) (scheduler.Results, error) {
	all, err := first()
	if err != nil {
		return all, err
	}
	for {
		market := s.market.changed(func(p *pool) {
			left := p.limitsLeft(all, all.NewNodeClaims)
			p.NodePool = p.DeepCopy()
			p.Spec.Limits = karpv1.Limits(left)
		})
		wave, err := s.solveRest(ctx, market, s.turnedAway(all.PodErrors), all)
		if ctx.Err() != nil {
			return all, nil //nolint:nilerr // the waves so far are a whole result
		}
		if err != nil || len(wave.NewNodeClaims) == 0 {
			return all, err
		}
		all.NewNodeClaims = slices.Concat(all.NewNodeClaims, wave.NewNodeClaims)
		all = s.withCoreErrors(all)
	}
}

// overflow fills each NodePool with its cheapest nodes, and fails unless other NodePools take the rest. It packs the pods
// as if there were no limits, keeps the NodeClaims that the limits have room for, and schedules the other pods again.
// Those get a smaller plan or, once their NodePool is full, the next one.
func (s *search) overflow(ctx, limit context.Context, pods []*corev1.Pod, unlimited start) (scheduler.Results, error) {
	if len(s.market.pools) == 1 {
		return scheduler.Results{}, errOverLimit
	}
	wave, err := unlimited()
	all := scheduler.Results{ExistingNodes: wave.ExistingNodes}
	for err == nil {
		var claims []*scheduler.NodeClaim
		if claims, err = s.regroupAll(ctx, limit, wave, all.NewNodeClaims, s.regroupBeyondLimits); err != nil {
			break
		}
		kept, dropped := s.trim(claims, all.NewNodeClaims)
		all.NewNodeClaims = append(all.NewNodeClaims, kept...)
		if len(dropped) == 0 {
			return all, nil
		}
		if len(kept) == 0 || relyOn(placedPods(all), podsOnClaims(dropped)) {
			return all, errOverLimit
		}
		left := uids(podsOnClaims(dropped))
		rest := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return left.Has(pod.UID) })
		wave, err = s.solveRest(limit, s.withoutLimits(all.NewNodeClaims), rest, all)
		if err == nil && len(podsOnClaims(wave.NewNodeClaims)) < len(rest) {
			return all, errOverLimit
		}
	}
	return all, err
}

// solveRest schedules pods for which a result had no room, on new nodes only. It leaves out those that cannot be placed
// without knowing where the result's pods are.
func (s *search) solveRest(ctx context.Context, market *Market, pods []*corev1.Pod, before scheduler.Results) (scheduler.Results, error) {
	if pods = independent(pods, placedPods(before), true); len(pods) == 0 {
		return scheduler.Results{}, nil
	}
	return s.solveAgain(ctx, market, pods, scheduler.Results{})
}

// regroupBeyondLimits regroups the pods of a NodePool whose NodeClaims exceed its limits: within them if that is
// possible, and otherwise as if it had none.
func (s *search) regroupBeyondLimits(ctx context.Context, r *regrouping) (*regrouped, error) {
	if !overdrawn(r.pool.lessFirstChoices(r.limits, r.claims)) {
		return nil, nil
	}
	if better, err := s.regroup(ctx, r); better != nil || err != nil {
		return better, err
	}
	unlimited := *r
	unlimited.pool, unlimited.limits = new(*r.pool), nil
	unlimited.pool.limitPlans(r.limits)
	return s.regroup(ctx, &unlimited)
}

// trim keeps as many of the NodeClaims as the limits have room for beside those bought. It prefers those with a pod that
// no other NodePool may run.
func (s *search) trim(claims, bought []*scheduler.NodeClaim) (kept, dropped []*scheduler.NodeClaim) {
	pools := lo.Values(s.market.pools)
	movable, bound := lo.FilterReject(claims, func(claim *scheduler.NodeClaim, _ int) bool {
		return lo.EveryBy(claim.Pods, func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(pools, func(p *pool) bool { return p.Name != claim.NodePoolName && p.mayRun(pod) })
		})
	})
	left := lo.MapValues(s.market.pools, func(p *pool, _ string) corev1.ResourceList { return p.limitsLeft(s.core.Results, bought) })
	for _, claim := range append(bound, movable...) {
		first, priced := s.market.cheapest(claim)
		if !priced || !within(footprint(first.instanceType), left[claim.NodePoolName]) {
			dropped = append(dropped, claim)
			continue
		}
		left[claim.NodePoolName] = resources.Subtract(left[claim.NodePoolName], footprint(first.instanceType))
		kept = append(kept, claim)
	}
	return kept, dropped
}

// relyOn reports whether the placement of any of pods depends on one of others being placed too. For instance, if the
// pods in one zone get no node, a topology spread lets hardly any run in the other zones.
func relyOn(pods, others []*corev1.Pod) bool {
	return slices.ContainsFunc(distinctTerms(pods, true), func(t term) bool {
		needsOthers := t.kind == affinity || (t.kind == spread && !t.perNode())
		return needsOthers && slices.ContainsFunc(others, t.selects)
	})
}
