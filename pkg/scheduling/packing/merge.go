package packing

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

const (
	// mostMerged is how many nodes one merge may replace.
	mostMerged = 8
	// mergeTrials bounds the nodes of a NodePool that are tried for a merge, since each trial runs core's scheduler.
	mergeTrials = 12
	// mostWaiting is more pods than a node takes, and spares a trial of thousands.
	mostWaiting = 250
)

// Merge moves the pods of some nodes of one NodePool onto other nodes, and onto at most one new node.
type Merge struct {
	Nodes []string
	Plan  Plan
}

// removable is a node that disruption may remove, once its paid hour no longer protects it.
type removable struct {
	*state.StateNode
	pool *pool
	// pods would need another node.
	pods []*corev1.Pod
}

// shortageOf finds the nodes whose removal meets a need, given what else is being bought.
func (p *planning) shortageOf(ctx context.Context, need *need, results scheduler.Results) (*Shortage, error) {
	shortage := &Shortage{Limit: need.limit, Pods: podsOnClaims(need.claims)}
	taking := lo.Filter(p.nodes, func(node *state.StateNode, _ int) bool { return need.takes(node) })
	for _, node := range taking.Deleting() {
		deleted := lo.FromPtr(node.NodeClaim).DeletionTimestamp
		if deleted == nil || p.taken.Sub(deleted.Time) < patience {
			shortage.Leaving = append(shortage.Leaving, node.Name())
		}
	}
	nodes, err := p.removable(ctx, taking, results)
	if err != nil {
		return nil, err
	}
	empty, used := lo.FilterReject(nodes, func(node removable, _ int) bool { return len(node.pods) == 0 })
	empty = lo.Filter(empty, func(node removable, _ int) bool {
		return p.disruptionsAllowed(node.pool.NodePool, karpv1.DisruptionReasonEmpty) > 0
	})
	// The largest go first, as they cost the most and free the most.
	slices.Reverse(empty)
	shortage.Empty = namesOf(lo.Slice(empty, 0, len(need.claims)-len(shortage.Leaving)))
	if !need.countsServers || len(shortage.Leaving)+len(empty) > 0 {
		return shortage, nil
	}
	free := p.quotaRoom(nil).All.Minus(p.market.usage(results.NewNodeClaims))
	for _, ofPool := range lo.PartitionBy(used, func(node removable) string { return node.pool.Name }) {
		m := &merging{planning: p, pool: ofPool[0].pool, need: need, free: free}
		m.waiting = rivals(podsOnClaims(claimsOf(need.claims, m.pool.Name)), results)
		if shortage.Merge, err = m.find(ctx, lo.Slice(ofPool, 0, mergeTrials)); err != nil || shortage.Merge != nil {
			break
		}
	}
	return shortage, err
}

// removable returns the smallest nodes first, and last those whose pods are the least likely to share a node.
func (p *planning) removable(ctx context.Context, nodes []*state.StateNode, results scheduler.Results) ([]removable, error) {
	budgets, err := pdb.NewLimits(ctx, p.objects)
	if err != nil {
		return nil, err
	}
	expectPods := lo.SliceToMap(results.ExistingNodes, func(node *scheduler.ExistingNode) (string, bool) {
		return node.Name(), len(node.Pods) > 0
	})
	var found []removable
	for _, node := range nodes {
		pool := p.market.pools[node.Labels()[karpv1.NodePoolLabelKey]]
		if pool == nil || pool.Spec.Disruption.ConsolidateAfter.Duration == nil {
			continue
		}
		if !inService(node) || Protected(node.Node) || expectPods[node.Name()] {
			continue
		}
		pods, err := node.ValidatePodsDisruptable(ctx, p.objects, budgets, p.clock, &eventList{})
		if state.IgnorePodBlockEvictionError(err) != nil {
			return nil, err
		}
		if err == nil {
			pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
			found = append(found, removable{StateNode: node, pool: pool, pods: pods})
		}
	}
	slices.SortStableFunc(found, func(a, b removable) int {
		return cmp.Or(
			cmp.Compare(lo.CountBy(a.pods, needsOwnNode), lo.CountBy(b.pods, needsOwnNode)),
			new(a.Capacity()[corev1.ResourceCPU]).Cmp(b.Capacity()[corev1.ResourceCPU]),
			cmp.Compare(len(a.pods), len(b.pods)),
		)
	})
	return found, nil
}

// rivals returns the waiting pods that could all land on one new node, given a sample of each workload's.
func rivals(sample []*corev1.Pod, results scheduler.Results) []*corev1.Pod {
	owners := lo.Keyify(lo.Map(sample, func(pod *corev1.Pod, _ int) types.UID { return ownerOf(pod) }))
	others := lo.Filter(lo.Keys(results.PodErrors), func(pod *corev1.Pod, _ int) bool { return lo.HasKey(owners, ownerOf(pod)) })
	return lo.UniqBy(slices.Concat(sample, others), func(pod *corev1.Pod) types.UID {
		return lo.Ternary(needsOwnNode(pod), ownerOf(pod), pod.UID)
	})
}

func namesOf(nodes []removable) []string {
	return lo.Map(nodes, func(node removable, _ int) string { return node.Name() })
}

// merging looks for a Merge in one NodePool.
type merging struct {
	*planning
	pool *pool
	need *need
	// free is what a new node may take of the account's quotas.
	free quota.Amounts
	// waiting are the pods that would compete for a new node's room.
	waiting []*corev1.Pod
}

// find returns nil if none of the nodes can be merged. It prefers to remove a node whose pods fit on others.
func (m *merging) find(ctx context.Context, nodes []removable) (*Merge, error) {
	allowed := min(m.disruptionsAllowed(m.pool.NodePool, karpv1.DisruptionReasonUnderutilized), mostMerged)
	onlyEmpty := m.pool.Spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty
	if allowed < 1 || onlyEmpty || !m.pool.class.Spec.Packing.Cheapest() {
		return nil, nil
	}
	for _, node := range nodes {
		merge, err := m.try(ctx, []removable{node}, 1, nil)
		if err != nil || (merge != nil && len(merge.Plan.Chosen.NewNodeClaims) == 0) {
			return merge, err
		}
	}
	// If the budget allows one node at a time, the new node gets room for a second one's pods, which the next merge moves.
	group, err := m.largestGroup(ctx, nodes, min(len(m.need.claims)+1, max(allowed, 2)), allowed)
	var merge *Merge
	for ; len(group) > 1 && merge == nil && err == nil; group = group[:len(group)-1] {
		merge, err = m.withWaiting(ctx, group, allowed)
	}
	return merge, err
}

// withWaiting plans a group's new node with room for all the waiting pods, or else for all that could land on it. It
// opens before the drain begins, so they would otherwise take the place of running pods.
func (m *merging) withWaiting(ctx context.Context, group []removable, allowed int) (*Merge, error) {
	if merge, err := m.try(ctx, group, allowed, m.waiting); err != nil || merge != nil {
		return merge, err
	}
	var held []*corev1.Pod
	for {
		merge, err := m.try(ctx, group, allowed, held)
		if err != nil || merge == nil {
			return nil, err
		}
		fitting := m.fitting(merge)
		if len(fitting) <= len(held) {
			return merge, nil
		}
		held = fitting
	}
}

// fitting returns the waiting pods that a merge's new node has room for, each on its own.
func (m *merging) fitting(merge *Merge) []*corev1.Pod {
	return lo.FlatMap(merge.Plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod {
		server, priced := m.market.cheapest(claim)
		return lo.Filter(m.waiting, func(pod *corev1.Pod, _ int) bool {
			return !priced || resources.Fits(resources.RequestsForPods(pod), server.instanceType.Allocatable())
		})
	})
}

// largestGroup returns at least two nodes, and up to size, that one new node can replace. It adds one node at a time.
func (m *merging) largestGroup(ctx context.Context, nodes []removable, size, allowed int) ([]removable, error) {
	// The first node may be the one that fits with no other, as when it is alone in its zone.
	const starts = 3
	for start := range min(starts, len(nodes)) {
		group := nodes[start : start+1]
		for _, node := range nodes[start+1:] {
			larger := append(slices.Clone(group), node)
			merge, err := m.try(ctx, larger, allowed, nil)
			if err != nil {
				return nil, err
			}
			if merge != nil {
				group = larger
			}
			if len(group) == size {
				break
			}
		}
		if len(group) > 1 {
			return group, nil
		}
	}
	return nil, nil
}

// try plans for a group's pods and some waiting ones, and removes as many of the group as allowed. It returns nil unless
// all the pods fit on ready nodes and one new node.
func (m *merging) try(ctx context.Context, group []removable, allowed int, waiting []*corev1.Pod) (*Merge, error) {
	if len(waiting) > mostWaiting {
		return nil, nil
	}
	removed := lo.Slice(group, 0, allowed)
	request := Request{
		Pods:     append(lo.FlatMap(group, func(node removable, _ int) []*corev1.Pod { return node.pods }), waiting...),
		Without:  sets.New(lo.Map(group, func(node removable, _ int) string { return node.ProviderID() })...),
		Full:     func(node *state.StateNode) bool { return !inService(node) },
		Replaces: lo.Map(removed, func(node removable, _ int) string { return node.NodeClaim.Name }),
		Pool:     m.pool.Name, NoMoreNodes: true, Budget: m.Budget,
	}
	// No pod waits for a soft spread, which would keep the number of nodes as it is.
	loose := *m.Snapshot
	loose.spreadNodes = min(loose.spreadNodes, 1)
	plan, err := loose.Plan(ctx, request)
	fleet := plan.Chosen
	if err != nil || plan.Partial || len(fleet.PodErrors) > 0 || len(fleet.NewNodeClaims) > 1 {
		return nil, err
	}
	usage := m.market.usage(fleet.NewNodeClaims)
	// The limit on the cluster's nodes stops no launch.
	usage[quota.Nodes] = 0
	if !m.account.Assumed && !usage.Within(m.free) {
		return nil, nil
	}
	return &Merge{Nodes: namesOf(removed), Plan: plan}, nil
}
