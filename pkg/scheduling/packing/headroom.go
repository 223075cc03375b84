package packing

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// errGivesWay is for the placeholder of a CapacityBuffer that gets no node, so that real pods can.
var errGivesWay = errors.New("real pods need what is left under a spend cap, a limit or a quota")

// Headroom has the placeholders of CapacityBuffers, by the provider ID of the node that keeps room for them.
type Headroom map[string][]*corev1.Pod

func (h Headroom) pods() []*corev1.Pod { return lo.Flatten(lo.Values(h)) }

func isPlaceholder(pod *corev1.Pod, _ int) bool { return provisioning.IsVirtualPod(pod) }

func headroomOf(results scheduler.Results) Headroom {
	return lo.FilterSliceToMap(results.ExistingNodes, func(node *scheduler.ExistingNode) (string, []*corev1.Pod, bool) {
		pods := lo.Filter(node.Pods, isPlaceholder)
		return node.ProviderID(), pods, len(pods) > 0
	})
}

// KeepHeadroom records where a provisioning round put the placeholders, and keeps those nodes from being removed as empty.
func (p *Planner) KeepHeadroom(results scheduler.Results) {
	headroom := headroomOf(results)
	counts := lo.MapValues(headroom, func(pods []*corev1.Pod, _ string) int { return len(pods) })
	before := p.Headroom()
	p.headroom.Store(&headroom)
	p.Cluster.UpdateBufferPodCounts(counts)
	if lo.SomeBy(lo.Keys(before), func(node string) bool { return len(before[node]) > counts[node] }) {
		// Core sees no change in the cluster when a buffer shrinks, and would not look again for five minutes.
		p.Cluster.MarkUnconsolidated()
	}
}

// Headroom must not be changed.
func (p *Planner) Headroom() Headroom { return lo.FromPtr(p.headroom.Load()) }

// keepsHeadroom reports whether a result has room for as many placeholders as the nodes have now. Otherwise the next round
// would buy that room again.
func (s *Snapshot) keepsHeadroom(results scheduler.Results) bool {
	if !slices.ContainsFunc(lo.Keys(results.PodErrors), provisioning.IsVirtualPod) {
		return true
	}
	return lo.CountBy(placedPods(results), provisioning.IsVirtualPod) >= len(s.headroom.pods())
}

// realPodsFirst is planSpread, except that placeholders give way to real pods that a cap, a limit or a quota keeps waiting.
// Nothing is then bought for placeholders, and as few as will do of the nodes that hold nothing else are given up.
func (s *Snapshot) realPodsFirst(ctx context.Context, request Request) (Plan, error) {
	plan, err := s.planSpread(ctx, request)
	placeholders, realPods := lo.FilterReject(request.Pods, isPlaceholder)
	waiting := lo.Reject(lo.Keys(plan.Chosen.PodErrors), isPlaceholder)
	if err != nil || !request.PodsWait || len(placeholders) == 0 || len(waiting) == 0 {
		return plan, err
	}
	ctx = injection.WithControllerName(ctx, "")
	request.Pods = realPods
	headroom := headroomOf(plan.Chosen.Results)
	leaving, idle, err := s.idleNodes(ctx, headroom)
	if err != nil {
		return Plan{}, err
	}
	stillWaiting := func(givenUp int) int { return s.waitingWithout(ctx, request, slices.Concat(leaving, idle[:givenUp])) }
	fewest := stillWaiting(len(idle))
	if fewest >= len(waiting) {
		return plan, nil
	}
	idle = idle[:sort.Search(len(idle), func(givenUp int) bool { return stillWaiting(givenUp) <= fewest })]
	if plan, err = s.planSpread(ctx, request); err != nil {
		return Plan{}, err
	}
	for _, node := range idle {
		delete(headroom, node.ProviderID())
	}
	for _, node := range plan.Chosen.ExistingNodes {
		node.Pods = slices.Concat(node.Pods, headroom[node.ProviderID()])
	}
	kept := placed(plan.Chosen.Results)
	plan.Chosen.PodErrors = lo.Assign(plan.Chosen.PodErrors)
	for _, pod := range placeholders {
		if !kept.Has(pod.UID) {
			plan.Chosen.PodErrors[pod] = errGivesWay
		}
	}
	if len(leaving)+len(idle) > 0 {
		plan.Shortage = &Shortage{
			Limit: Limit{Description: "a spend cap, limit or quota that a CapacityBuffer uses", Fix: "raise it, or shrink the buffer"},
			Pods:  waiting, Leaving: sets.List(nodeNames(leaving)), Empty: sets.List(nodeNames(idle)),
		}
	}
	return plan, nil
}

// idleNodes returns the nodes with no real pod that are being deleted, and, largest first, those that only headroom keeps.
func (s *Snapshot) idleNodes(ctx context.Context, headroom Headroom) (leaving, idle []*state.StateNode, err error) {
	leaving = lo.Filter(s.nodes.Deleting(), func(node *state.StateNode, _ int) bool {
		pods, err := node.Pods(ctx, s.objects)
		return node.Managed() && err == nil && !slices.ContainsFunc(pods, podutils.IsReschedulable)
	})
	holding := lo.Filter(s.nodes, func(node *state.StateNode, _ int) bool { return len(headroom[node.ProviderID()]) > 0 })
	nodes, err := (&planning{Snapshot: s, market: s.market}).removable(ctx, holding, scheduler.Results{})
	for _, node := range slices.Backward(nodes) {
		if allowed, _ := s.budgetOf(node.pool.NodePool, karpv1.DisruptionReasonEmpty); allowed > 0 && len(node.pods) == 0 {
			idle = append(idle, node.StateNode)
		}
	}
	return leaving, idle, err
}

// waitingWithout counts the pods of a request that would get no node once some servers were gone.
func (s *Snapshot) waitingWithout(ctx context.Context, request Request, gone []*state.StateNode) int {
	after := *s
	if s.budgets != nil {
		after.budgets = s.budgets.Without(lo.Map(gone, func(node *state.StateNode, _ int) string { return node.NodeClaim.Name }))
	}
	request.Without = sets.New(lo.Map(gone, func(node *state.StateNode, _ int) string { return node.ProviderID() })...)
	request.FreeQuota, request.FreeLimits, request.Ahead = true, false, false
	plan, err := after.planSpread(ctx, request)
	if err != nil || plan.Partial {
		return len(request.Pods)
	}
	return len(plan.Chosen.PodErrors)
}
