package packing

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

// ErrNearQuota refuses a consolidation that would undo the purchase of a larger node.
var ErrNearQuota = errors.New("few more servers may be bought, so the NodePool keeps its spare room for later pods")

// growth is how large a NodePool's next node should be, while few more servers may be bought.
type growth struct {
	// load is what the NodePool's pods request.
	load corev1.ResourceList
	// left is how many servers may still be bought after this one.
	left float64
}

// heldBy returns how many times some room holds the node's share of the load. That is a sixth with four servers left, and
// half with none, so the last five servers together more than double the NodePool.
func (g growth) heldBy(room corev1.ResourceList) float64 {
	return (g.left + 2) / max(serversFor(g.load, room), rounding)
}

// buyLarger gives one new node of each NodePool room for later pods, if the purchase leaves less than quota.Reserve of a
// limit on the number of servers. Otherwise each few pods would take one of the last addresses for the smallest server.
func (p *planning) buyLarger(ctx context.Context, plan *Plan) error {
	for _, name := range lo.Uniq(lo.Map(plan.Chosen.NewNodeClaims, func(c *scheduler.NodeClaim, _ int) string { return poolOf(c) })) {
		pool := p.market.pools[name]
		wanted, err := p.growthOf(ctx, pool, plan.Chosen.Results, nil)
		if err != nil {
			return err
		}
		if wanted == nil {
			continue
		}
		claims := slices.Clone(plan.Chosen.NewNodeClaims)
		dearest := lo.MaxBy(claimsOf(claims, name), func(a, b *scheduler.NodeClaim) bool { return p.market.Price(a) > p.market.Price(b) })
		if larger := p.enlarged(dearest, *wanted, plan.Chosen); larger != dearest {
			claims[slices.Index(claims, dearest)] = larger
			plan.Chosen.NewNodeClaims = claims
			plan.Chosen.Price += p.market.Price(larger) - p.market.Price(dearest)
			plan.Changed = true
		}
	}
	return nil
}

// enlarged returns the NodeClaim with only the plans that hold the wanted load, or else half of it, and so on. Their extra
// size takes no more than an equal share, among the servers that are left, of the other quotas and of the spend caps.
func (p *planning) enlarged(claim *scheduler.NodeClaim, wanted growth, fleet Fleet) *scheduler.NodeClaim {
	pool := p.market.pools[claim.NodePoolName]
	first, priced := pool.cheapest(claim)
	if !priced || hasGPU(first.instanceType) {
		return claim
	}
	servers := wanted.left + 1
	spare := p.quotaRoomFor(&p.Request).All.Minus(p.market.usage(fleet.NewNodeClaims)).Times(1 / servers)
	affordable := map[string]bool{}
	for _, c := range pool.choices(claim) {
		extraPrice := c.quote.Billed.Hourly - first.quote.Billed.Hourly
		withinCaps := p.Ignore.Caps || p.budgets == nil || p.budgets.Tightest(pool.Name).Fits(fleet.Price+extraPrice*servers)
		affordable[c.instanceType.Name] = withinCaps && c.usage().Minus(first.usage()).Within(spare)
	}
	// The halving ends for a NodeClaim whose first choice holds none of the load, too.
	for part := 1.0; part > max(wanted.heldBy(first.instanceType.Allocatable()), rounding); part /= 2 {
		larger, possible := only(claim, func(plan *cloudprovider.InstanceType) bool {
			return affordable[plan.Name] && wanted.heldBy(plan.Allocatable()) >= part
		})
		if possible {
			return larger
		}
	}
	return claim
}

// keepLarger returns ErrNearQuota if a consolidation's replacements are too small for what buyLarger would buy, and
// smaller than a node that they replace. The next few pods would otherwise need another server.
func (p *planning) keepLarger(ctx context.Context, results scheduler.Results) error {
	if len(results.NewNodeClaims) == 0 {
		return nil
	}
	for _, node := range p.nodes {
		pool := p.market.pools[node.Labels()[karpv1.NodePoolLabelKey]]
		if pool == nil || node.NodeClaim == nil || !slices.Contains(p.Replaces, node.NodeClaim.Name) {
			continue
		}
		staying := results
		staying.NewNodeClaims = nil
		wanted, err := p.growthOf(ctx, pool, staying, podsOnClaims(results.NewNodeClaims))
		if err != nil {
			return err
		}
		if wanted == nil || wanted.heldBy(node.Available()) < leastSpareRoom/2 {
			continue
		}
		enough := min(wanted.heldBy(node.Allocatable()), 1)
		if !slices.ContainsFunc(results.NewNodeClaims, func(claim *scheduler.NodeClaim) bool {
			first, priced := p.market.cheapest(claim)
			return priced && wanted.heldBy(first.instanceType.Allocatable()) >= enough
		}) {
			return ErrNearQuota
		}
	}
	return nil
}

// leastSpareRoom is the part of the wanted size that, free on one node, makes a larger node needless.
const leastSpareRoom = 0.5

// growthOf returns nil if a NodePool needs no larger node once a result is bought. The load is that of its existing nodes
// and of the moving pods.
func (p *planning) growthOf(ctx context.Context, pool *pool, results scheduler.Results, moving []*corev1.Pod) (*growth, error) {
	left, near := p.serversLeft(pool, results.NewNodeClaims)
	if !near || (p.Packing != PackAll && !pool.class.Spec.Packing.Cheapest()) {
		return nil, nil
	}
	pods := slices.Clone(moving)
	var free []corev1.ResourceList
	for _, node := range results.ExistingNodes {
		if node.Labels()[karpv1.NodePoolLabelKey] != pool.Name {
			continue
		}
		running, err := node.StateNode.Pods(ctx, p.objects)
		if err != nil {
			return nil, err
		}
		pods = append(append(pods, running...), node.Pods...)
		free = append(free, resources.Subtract(node.Available(), resources.RequestsForPods(node.Pods...)))
	}
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) && !needsOwnNode(pod) })
	sized := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}
	wanted := &growth{load: lo.PickByKeys(resources.RequestsForPods(pods...), sized), left: left}
	if len(pods) == 0 || slices.ContainsFunc(free, func(room corev1.ResourceList) bool { return wanted.heldBy(room) >= leastSpareRoom }) {
		return nil, nil
	}
	return wanted, nil
}

// needsOwnNode reports whether a pod's replicas cannot share a node, so that spare room is of no use to them.
func needsOwnNode(pod *corev1.Pod) bool {
	return podutils.HasRequiredPodAntiAffinity(pod) || len(scheduling.GetHostPorts(pod)) > 0
}

// serversLeft returns how many more servers a NodePool could have after a purchase, by the limits of which less than
// quota.Reserve would be left. It returns false if there is no such limit.
func (p *planning) serversLeft(pool *pool, claims []*scheduler.NodeClaim) (float64, bool) {
	least := math.Inf(1)
	count := func(left, limit float64) {
		if left < quota.Reserve*limit {
			least = min(least, max(left, 0))
		}
	}
	room := p.quotaRoomFor(&p.Request)
	left := room.All.Minus(p.market.usage(claims))
	count(left[quota.Nodes], room.Limits[quota.Nodes])
	// A cluster that has passed an assumed quota has shown that it is not the real one.
	disproved := p.account.Assumed && room.All[quota.PublicIPv4] == 0
	if pool.takesAddresses() && !disproved {
		count(left[quota.PublicIPv4], room.Limits[quota.PublicIPv4])
	}
	if limit, limited := pool.Spec.Limits[resources.Node]; limited {
		nodes := lo.CountBy(p.nodes.Active(), func(node *state.StateNode) bool {
			return node.Labels()[karpv1.NodePoolLabelKey] == pool.Name
		})
		count(limit.AsApproximateFloat64()-float64(nodes+len(claimsOf(claims, pool.Name))), limit.AsApproximateFloat64())
	}
	return least, !math.IsInf(least, 1)
}

// takesAddresses reports whether the NodePool's servers have a public IPv4 address, which is the same for all its plans.
func (p *pool) takesAddresses() bool {
	if len(p.usable) == 0 {
		return false
	}
	server, _ := p.choose(p.usable[0], p.requirements, 0)
	return server.instanceType != nil && server.usage()[quota.PublicIPv4] > 0
}
