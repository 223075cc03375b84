package packing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// capping chooses the pods to buy nodes for when a fleet exceeds the spend caps. It sorts the pods, and finds how many
// of the first ones can be paid for. It repeats that for the rest with only the plans that are still affordable, which
// sends pods to another NodePool if one has budget left. If time runs out, it keeps what it has found.
type capping struct {
	*planning
	spend *SpendBudget
	// wanted is the fleet that does not fit, and refusal says why.
	wanted  scheduler.Results
	refusal error

	existing []*scheduler.ExistingNode
	bought   []*scheduler.NodeClaim
}

func (c *capping) run(ctx context.Context) scheduler.Results {
	queue := c.sorted(c.buyUnrefused())
	displaced, others := lo.FilterReject(queue, func(pod *corev1.Pod, _ int) bool { return len(c.predecessors(pod)) > 0 })
	// Displaced pods go first and separately, so that other pods get none of the budget that is kept for replacements.
	for _, pods := range [][]*corev1.Pod{displaced, others} {
		for len(pods) > 0 && ctx.Err() == nil {
			pods = c.buyForFirst(ctx, pods)
		}
	}
	results := scheduler.Results{NewNodeClaims: c.bought, ExistingNodes: c.existing, PodErrors: map[*corev1.Pod]error{}}
	hasPlace := placed(results)
	leaveOut := func(err error, pods ...*corev1.Pod) {
		for _, pod := range pods {
			if !hasPlace.Has(pod.UID) {
				results.PodErrors[pod] = err
			}
		}
	}
	for pod, err := range c.wanted.PodErrors {
		leaveOut(err, pod)
	}
	// A pod loses its place on an existing node if a spread needs the pods that get no node.
	for _, node := range c.wanted.ExistingNodes {
		leaveOut(c.refusal, node.Pods...)
	}
	for _, claim := range c.wanted.NewNodeClaims {
		refusal := c.refusal
		if budget := c.spend.budgets.Tightest(claim.NodePoolName); budget.Cap.Set {
			refusal = &spend.CapError{Budget: budget, Pool: claim.NodePoolName}
		}
		leaveOut(refusal, claim.Pods...)
	}
	return results
}

// predecessors returns the NodeClaims whose price may be spent on new nodes for the pods.
func (c *capping) predecessors(pods ...*corev1.Pod) []string {
	return c.spend.budgets.PredecessorsFor(pods, c.Replaces)
}

func (c *capping) affords(claims []*scheduler.NodeClaim) bool {
	return len(c.spend.try(claims, c.Replaces).refusals) == 0
}

// buyUnrefused buys the wanted NodeClaims of the NodePools that no cap has refused, and returns the other pods that lack
// a node.
func (c *capping) buyUnrefused() []*corev1.Pod {
	// The cluster's own cap has the empty name.
	refusedBy := map[string]bool{}
	for _, err := range c.spend.try(c.wanted.NewNodeClaims, c.Replaces).refusals {
		if capped, ok := errors.AsType[*spend.CapError](err); ok {
			refusedBy[capped.Budget.Pool] = true
		}
	}
	refused, kept := lo.FilterReject(c.wanted.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool {
		return refusedBy[""] || refusedBy[claim.NodePoolName]
	})
	if pods := podsOnClaims(refused); len(independent(pods, podsOnClaims(kept), c.ignoresPreferences())) == len(pods) {
		c.bought, _ = c.spend.Pay(kept, c.Replaces)
	}
	hasPlace := placed(scheduler.Results{NewNodeClaims: c.bought, ExistingNodes: c.existing})
	return lo.Reject(allPods(c.wanted), func(pod *corev1.Pod, _ int) bool { return hasPlace.Has(pod.UID) })
}

// sorted puts running pods first, then those of higher priority, and then the cheapest to run, so that the most get a place.
func (c *capping) sorted(pods []*corev1.Pod) []*corev1.Pod {
	cost := map[types.UID]float64{}
	for _, alike := range lo.GroupBy(pods, kindOf) {
		least := math.Inf(1)
		for name := range c.market.pools {
			least = min(least, c.market.LeastPrice(name, resources.RequestsForPods(alike[0])))
		}
		for _, pod := range alike {
			cost[pod.UID] = least
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(lo.FromPtr(b.Spec.Priority), lo.FromPtr(a.Spec.Priority)),
			cmp.Compare(cost[a.UID], cost[b.UID]),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.UID, b.UID))
	})
	running, pending := lo.FilterReject(pods, isBound)
	return append(running, pending...)
}

// kindOf returns a key that is equal for pods with the same requests, node selector and affinity.
func kindOf(pod *corev1.Pod) string {
	return fmt.Sprint(lo.MapValues(resources.RequestsForPods(pod), amount), pod.Spec.NodeSelector, pod.Spec.Affinity.String())
}

// buyForFirst buys for as many of the first pods as the caps allow, and returns those that are still worth a try.
func (c *capping) buyForFirst(ctx context.Context, pods []*corev1.Pod) []*corev1.Pod {
	pods = independent(pods, podsOnClaims(c.bought), c.ignoresPreferences())
	market := c.affordablePlans(pods)
	if len(pods) == 0 || len(market.pools) == 0 {
		return nil
	}
	var best scheduler.Results
	// This is a binary search: pods[:fits] can be paid for, and pods[:tooMany] cannot. The count doubles from 1 until a
	// trial fails, so that no trial is much larger than the answer.
	fits, tooMany := 0, len(pods)+1
	for fits+1 < tooMany && ctx.Err() == nil {
		count := (fits + tooMany) / 2
		if tooMany > len(pods) {
			count = min(max(2*fits, 1), len(pods))
		}
		if results, ok := c.trial(ctx, market, pods[:count]); ok {
			best = results
			fits = count
		} else {
			tooMany = count
		}
	}
	claims, _ := c.spend.Pay(best.NewNodeClaims, c.Replaces)
	pods = pods[fits:]
	if len(claims) == 0 && len(pods) > 0 {
		tooDear := kindOf(pods[0])
		return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return kindOf(pod) == tooDear })
	}
	if len(c.bought) == 0 && len(claims) > 0 {
		c.existing = best.ExistingNodes
	}
	c.bought = append(c.bought, claims...)
	return pods
}

// trial plans for some pods beside those on existing nodes, and reports whether the result can be paid for.
func (c *capping) trial(ctx context.Context, market *Market, pods []*corev1.Pod) (scheduler.Results, bool) {
	before := scheduler.Results{ExistingNodes: c.existing}
	results, err := c.solveAgain(ctx, market, lo.UniqBy(slices.Concat(placedPods(before), pods), (*corev1.Pod).GetUID), before)
	if err != nil {
		return results, false
	}
	if len(results.NewNodeClaims) > 0 && c.Packing != PackNone {
		results = c.repack(ctx, market, results)
	}
	// Once nodes have been bought, a pod must not lose its place on an existing node, nor get a second one.
	moved := len(c.bought) > 0 && len(placed(before).Intersection(uids(podsOnClaims(results.NewNodeClaims)))) > 0
	return results, ctx.Err() == nil && !moved && c.affords(results.NewNodeClaims)
}

// repack improves on core's result. If the caps refuse the outcome, it packs again purely for price, ignoring
// FewestNodes and the reserves. Otherwise the price of several small nodes could be spent on one large node that holds
// only some of their pods.
func (c *capping) repack(ctx context.Context, market *Market, core scheduler.Results) scheduler.Results {
	narrowed := &planning{Snapshot: c.Snapshot, Request: c.Request, market: market}
	best := func(priceOnly bool) scheduler.Results {
		s := &search{planning: narrowed, core: market.Priced(core), priceOnly: priceOnly}
		if fleet, found, _ := s.run(ctx, ctx); found {
			return fleet.Results
		}
		return core
	}
	results := best(false)
	mayGain := slices.ContainsFunc(core.NewNodeClaims, func(claim *scheduler.NodeClaim) bool {
		return !market.pools[claim.NodePoolName].class.Spec.Packing.Cheapest() || len(c.predecessors(claim.Pods...)) > 0
	})
	if mayGain && !c.affords(results.NewNodeClaims) {
		return best(true)
	}
	return results
}

// affordablePlans returns a market with only the plans of which one node can be paid for.
func (c *capping) affordablePlans(pods []*corev1.Pod) *Market {
	predecessors := c.predecessors(pods...)
	return c.market.changed(func(p *pool) {
		affordable := lo.Filter(p.usable, func(plan *cloudprovider.InstanceType, _ int) bool {
			return c.spend.budgets.Affords(spend.Purchase{Pool: p.Name, Price: p.leastBilled(plan), Predecessors: predecessors})
		})
		switch {
		case len(p.Spec.Limits) > 0 && len(claimsOf(c.bought, p.Name)) > 0:
			// Core's scheduler would not count what has just been bought against the limits.
			p.setPlans(nil)
		case len(affordable) > 0 && p.requirements.HasMinValues():
			p.setPlans(p.usable)
		default:
			p.setPlans(affordable)
		}
	})
}

// independent returns the pods that can be placed on new nodes without knowing where the others go. The rest wait for
// the next round, in which the others' nodes exist.
func independent(pods, others []*corev1.Pod, ignorePreferences bool) []*corev1.Pod {
	linksNodes := func(t term, _ int) bool { return t.kind == affinity || !t.perNode() }
	theirs := lo.Filter(distinctTerms(others, ignorePreferences), linksNodes)
	selectsOthers := map[string]bool{}
	for _, t := range lo.Filter(distinctTerms(pods, ignorePreferences), linksNodes) {
		selectsOthers[t.id] = slices.ContainsFunc(others, t.selects)
	}
	return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool {
		selected := slices.ContainsFunc(theirs, func(t term) bool { return t.selects(pod) })
		return selected || slices.ContainsFunc(termsOf(pod, ignorePreferences), func(t term) bool { return selectsOthers[t.id] })
	})
}
