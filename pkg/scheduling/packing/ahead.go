package packing

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

// This file buys for a growing NodePool rather than for its batch of pods. The smallest server that holds a few pods is
// the worst value there is.

const (
	// leastTrend is the share of its load by which a NodePool must grow in an hour to count as growing.
	leastTrend = 0.02
	// A growing NodePool expects as much again as it has gained in an hour, but at least this share of its load.
	leastAhead = 0.5
	// usableFree is the share of the NodePool's free room that the next pods are likely to fit in.
	usableFree = 0.5
	// laterDiscount settles a tie in favour of buying later, since the pods may never come.
	laterDiscount = 0.97
	// mostEnlarged allows a larger node in each of a few zones.
	mostEnlarged = 4
)

// buyAhead gives the new nodes of each growing NodePool the plans that are the best value once the next pods have come.
func (p *planning) buyAhead(ctx context.Context, plan *Plan) error {
	for _, name := range lo.Uniq(lo.Map(plan.Chosen.NewNodeClaims, func(c *scheduler.NodeClaim, _ int) string { return poolOf(c) })) {
		pool := p.market.pools[name]
		if !pool.class.Spec.Packing.Cheapest() {
			continue
		}
		own, others := lo.FilterReject(plan.Chosen.NewNodeClaims, func(c *scheduler.NodeClaim, _ int) bool { return poolOf(c) == name })
		a := &ahead{planning: p, pool: pool, results: plan.Chosen.Results, others: others}
		if err := a.expect(ctx, podsOnClaims(own)); err != nil {
			return err
		}
		claims, err := a.choose(ctx, own, claimsOf(plan.Core.NewNodeClaims, name))
		if err != nil {
			return err
		}
		if !slices.Equal(claims, own) {
			plan.Chosen.NewNodeClaims = slices.Concat(others, claims)
			plan.Chosen, plan.Changed = p.market.Priced(plan.Chosen.Results), true
		}
	}
	return nil
}

// ahead is one NodePool's part of a purchase.
type ahead struct {
	*planning
	pool    *pool
	results scheduler.Results
	// others are the NodeClaims of the other NodePools.
	others []*scheduler.NodeClaim
	trend  trend
	// expected is the load that is likely to come and has no room yet, as a share of the present load.
	expected float64
	sizes    []sized
}

func (a *ahead) expect(ctx context.Context, batch []*corev1.Pod) (err error) {
	var booting []*corev1.Pod
	var free history.Load
	for _, node := range a.results.ExistingNodes {
		if node.Labels()[karpv1.NodePoolLabelKey] != a.pool.Name {
			continue
		}
		free = free.Plus(history.LoadOf(node.Available()).Less(loadOf(node.Pods)))
		if !node.Initialized() {
			booting = append(booting, lo.Reject(node.Pods, isBound)...)
		}
	}
	batch = lo.Reject(batch, isBound)
	if a.trend, err = a.trendOf(ctx, a.pool.Name, slices.Concat(booting, batch)); err != nil || len(sharing(batch)) == 0 {
		return err
	}
	// The pods that come next are taken to be like those of the whole NodePool.
	load := a.trend.load
	if share := a.trend.growth.AtLeast(loadOf(sharing(booting))).ShareOf(load); share > leastTrend {
		a.expected = max(max(share, leastAhead)-usableFree/load.ShareOf(free), 0)
	}
	return nil
}

// choose returns the batch's own NodeClaims, or better ones for the same pods. Core's, which are as few as can be, may be
// the better ones to enlarge.
func (a *ahead) choose(ctx context.Context, own, core []*scheduler.NodeClaim) (best []*scheduler.NodeClaim, err error) {
	rollouts := rolloutsOf(a.trend.pods)
	if lo.EveryBy(podsOnClaims(own), func(pod *corev1.Pod) bool { return len(rollouts.predecessors(pod)) > 0 }) {
		// The surge will end, which is no shrinking.
		return Room{For: ForRollouts, Load: a.trend.load.Times(1 / (1 + usualSurge)), Surge: loadOf(own[0].Pods[:1])}.on(own), nil
	}
	if a.expected == 0 {
		return own, nil
	}
	if a.sizes, err = a.sizesOf(ctx, a.pool); err != nil {
		return nil, err
	}
	options := a.enlargements(own)
	if len(core) < len(own) && uids(podsOnClaims(core)).Equal(uids(podsOnClaims(own))) {
		options = append(options, a.enlargements(core)...)
	}
	prices := lo.Map(options, func(claims []*scheduler.NodeClaim, _ int) float64 { return a.outlay(claims) })
	order := slices.SortedStableFunc(slices.Values(lo.Range(len(options))), func(x, y int) int { return cmp.Compare(prices[x], prices[y]) })
	ceiling := a.outlay(own) - rounding
	for _, i := range lo.TakeWhile(order, func(i int) bool { return prices[i] <= ceiling }) {
		if claims, allowed := a.allowed(options[i]); allowed {
			return Room{For: ForGrowth, Load: a.trend.load, InPlaceOf: lo.SumBy(own, a.market.Price)}.on(claims), nil
		}
	}
	return own, nil
}

// enlargements returns, for each plan, the NodeClaims with that plan for the one that is the worst value, then for the
// two worst, and so on.
func (a *ahead) enlargements(claims []*scheduler.NodeClaim) [][]*scheduler.NodeClaim {
	claims = slices.SortedStableFunc(slices.Values(claims), func(x, y *scheduler.NodeClaim) int {
		return cmp.Compare(a.market.Price(y)/a.holds(y), a.market.Price(x)/a.holds(x))
	})
	all := [][]*scheduler.NodeClaim{claims}
	for _, size := range a.sizes {
		changed := claims
		for i, claim := range lo.Slice(claims, 0, mostEnlarged) {
			larger, possible := a.atLeast(claim, size.instanceType.Name)
			if !possible || len(sharing(claim.Pods)) == 0 {
				continue
			}
			changed = slices.Clone(changed)
			changed[i] = larger
			all = append(all, changed)
		}
	}
	return all
}

// atLeast returns a NodeClaim that tries a dearer plan first, and falls back on dearer ones still.
func (a *ahead) atLeast(claim *scheduler.NodeClaim, plan string) (*scheduler.NodeClaim, bool) {
	prices := lo.SliceToMap(a.pool.choices(claim), func(c choice) (string, float64) { return c.instanceType.Name, c.price })
	if prices[plan] <= a.market.Price(claim) {
		return claim, false
	}
	return only(claim, func(option *cloudprovider.InstanceType) bool {
		return option.Name == plan || prices[option.Name] > prices[plan]
	})
}

// holds returns the share of the NodePool's load that a NodeClaim has room for.
func (a *ahead) holds(claim *scheduler.NodeClaim) float64 {
	return max(1/a.trend.load.ShareOf(a.market.roomOf(claim)), rounding)
}

// roomOf returns what DaemonSets leave of a NodeClaim's first choice.
func (m *Market) roomOf(claim *scheduler.NodeClaim) history.Load {
	first, priced := m.cheapest(claim)
	if !priced {
		return history.Load{}
	}
	daemons := history.LoadOf(claim.Spec.Resources.Requests).Less(loadOf(claim.Pods))
	return history.LoadOf(first.instanceType.Allocatable()).Less(daemons)
}

// outlay is the price of some NodeClaims, and of the room that the expected load would need beside them.
func (a *ahead) outlay(claims []*scheduler.NodeClaim) float64 {
	lacking := max(loadOf(podsOnClaims(claims)).ShareOf(a.trend.load)+a.expected-lo.SumBy(claims, a.holds), 0)
	rate := lo.Min(lo.Map(a.sizes, func(size sized, _ int) float64 {
		return size.price * max(a.trend.load.ShareOf(size.room), 1/a.expected)
	}))
	return lo.SumBy(claims, a.market.Price) + laterDiscount*rate*lacking
}

// allowed holds NodeClaims to the limits. It is false if they exceed those or a cap, or take from the reserve of a quota.
func (a *ahead) allowed(claims []*scheduler.NodeClaim) ([]*scheduler.NodeClaim, bool) {
	all, err := a.narrow(a.results, slices.Concat(a.others, claims))
	if err != nil {
		return nil, false
	}
	if a.budgets != nil && !a.Ignore.Caps {
		if _, err := (&SpendBudget{market: a.market, budgets: a.budgets}).Pay(all, a.Replaces); err != nil {
			return nil, false
		}
	}
	room := a.quotaRoomFor(&a.Request)
	return claimsOf(all, a.pool.Name), a.market.usage(all).Within(room.BeyondReserve.AtLeast(a.market.usage(a.results.NewNodeClaims)))
}
