package packing

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// spreadRetries is how often a plan that leaves pods waiting is made again with fewer nodes, before it does without any.
const spreadRetries = 3

// spreading is one call of Plan for pods that prefer to be on different nodes. It plans for copies of them, in which a few
// replicas of each workload must be apart and the others may go anywhere.
type spreading struct {
	*Snapshot
	request Request
	// workloads have the request's pods, and their replicas that stay where they are.
	workloads []*preference.Workload
}

// planSpread is plan, with the number of nodes that the settings give a soft spread.
func (s *Snapshot) planSpread(ctx context.Context, request Request) (Plan, error) {
	// Consolidation has already simulated with copies of its own.
	simulated := request.Solved != nil && request.Consolidation
	if s.spreadNodes == 0 || request.Packing == PackNone || simulated {
		return s.plan(ctx, request)
	}
	stored, err := memclient.All[corev1.Pod](ctx, s.objects)
	if err != nil {
		return Plan{}, err
	}
	sp := &spreading{Snapshot: s, request: s.unsolved(request, stored)}
	pods := preference.WithDefaults(ctx, s.objects, sp.request.Pods)
	if !slices.ContainsFunc(pods, preference.Spreads) {
		return s.plan(ctx, request)
	}
	given := lo.KeyBy(sp.request.Pods, (*corev1.Pod).GetUID)
	sp.request.Pods = pods
	sp.workloads = preference.Workloads(slices.Concat(pods, preference.WithDefaults(ctx, s.objects, sp.staying(stored))), s.spreadNodes)
	plan, err := sp.run(ctx)
	restorePods(&plan.Core.Results, given)
	restorePods(&plan.Chosen.Results, given)
	plan.Changed = plan.Changed || request.Solved != nil
	return plan, err
}

// unsolved returns a request that has the pods of a solved one, as the snapshot has them.
func (s *Snapshot) unsolved(request Request, stored []*corev1.Pod) Request {
	if request.Solved == nil {
		return request
	}
	byUID := lo.KeyBy(stored, (*corev1.Pod).GetUID)
	request.Pods = lo.FilterMap(allPods(*request.Solved), func(pod *corev1.Pod, _ int) (*corev1.Pod, bool) {
		now, exists := byUID[pod.UID]
		if !exists {
			return pod, provisioning.IsVirtualPod(pod)
		}
		return now, now.Spec.NodeName == pod.Spec.NodeName
	})
	request.Without = sets.New[string]()
	for _, node := range s.nodes {
		if node.NodeClaim != nil && slices.Contains(request.Replaces, node.NodeClaim.Name) {
			request.Without.Insert(node.ProviderID())
		}
	}
	request.Full = (*state.StateNode).RebootReturning
	request.Solved = nil
	// Whoever gives a result expects every pod to have a place or an error.
	request.Budget.Solve = 0
	return request
}

// staying returns the running pods that the request leaves on their nodes.
func (s *spreading) staying(stored []*corev1.Pod) []*corev1.Pod {
	moving := uids(s.request.Pods)
	leaving := s.leftOut().Union(nodeNames(s.nodes.Deleting()))
	return lo.Filter(stored, func(pod *corev1.Pod, _ int) bool {
		return podutils.IsScheduled(pod) && podutils.IsActive(pod) && !moving.Has(pod.UID) && !leaving.Has(pod.Spec.NodeName)
	})
}

// leftOut returns the names of the nodes in the request's Without.
func (s *spreading) leftOut() sets.Set[string] {
	return nodeNames(lo.Filter(s.nodes, func(node *state.StateNode, _ int) bool { return s.request.Without.Has(node.ProviderID()) }))
}

func (s *spreading) run(ctx context.Context) (Plan, error) {
	shortfalls, err := s.shortfalls(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, err := s.planFor(ctx, s.request, shortfalls)
	if err != nil || len(shortfalls) == 0 {
		return plan, err
	}
	if !s.request.PodsWait && !s.market.KeepsSpread(s.workloads, s.leftOut(), plan.Chosen.Results) {
		// New nodes for all the drained pods have room for the replicas, in whichever order the pods come.
		request := s.request
		request.Full = func(node *state.StateNode) bool { return node.Initialized() || node.RebootReturning() }
		roomy, err := s.planFor(ctx, request, shortfalls)
		if err != nil {
			return Plan{}, err
		}
		if request.Consolidation || !s.runsFewer(&roomy, &plan) {
			plan = roomy
		}
	}
	// A consolidation is optional, so it does not give up a node to go ahead.
	if s.request.Consolidation || (len(plan.Chosen.PodErrors) == 0 && s.withinQuotas(&plan)) {
		return plan, nil
	}
	return s.giveWay(ctx, plan, shortfalls)
}

// giveWay asks for fewer nodes until the spread leaves no pod waiting, as a limit, a quota or a spend cap may make it do.
func (s *spreading) giveWay(ctx context.Context, plan Plan, shortfalls []*shortfall) (Plan, error) {
	unspread, err := s.planFor(ctx, s.request, nil)
	for retry := 0; err == nil; retry++ {
		waiting := placed(unspread.Chosen.Results).Difference(placed(plan.Chosen.Results))
		waits := func(pod *corev1.Pod) bool { return waiting.Has(pod.UID) }
		blamed := lo.Filter(shortfalls, func(each *shortfall, _ int) bool { return slices.ContainsFunc(each.needed, waits) })
		if len(blamed) == 0 && !s.runsFewer(&plan, &unspread) {
			return plan, nil
		}
		for _, each := range lo.CoalesceSliceOrEmpty(blamed, shortfalls) {
			each.needed = lo.DropByIndex(each.needed, max(slices.IndexFunc(each.needed, waits), 0))
		}
		shortfalls = lo.Filter(shortfalls, func(each *shortfall, _ int) bool { return each.matters() })
		if len(shortfalls) == 0 || retry == spreadRetries {
			return unspread, nil
		}
		plan, err = s.planFor(ctx, s.request, shortfalls)
	}
	return Plan{}, err
}

// runsFewer reports whether fewer pods would run with a plan than with another.
func (s *spreading) runsFewer(plan, other *Plan) bool {
	return len(placed(plan.Chosen.Results)) < len(placed(other.Chosen.Results)) || (s.withinQuotas(other) && !s.withinQuotas(plan))
}

func (s *spreading) withinQuotas(plan *Plan) bool {
	var gone sets.Set[string]
	if s.request.FreeQuota {
		gone = s.request.Without
	}
	return len(plan.Chosen.NewNodeClaims) == 0 || s.market.usage(plan.Chosen.NewNodeClaims).Within(s.quotaRoom(gone).All)
}

// planFor plans with the replicas of the shortfalls kept apart.
func (s *spreading) planFor(ctx context.Context, request Request, shortfalls []*shortfall) (Plan, error) {
	apart := preference.NewApart()
	for _, each := range shortfalls {
		apart.Add(each.Workload, slices.Concat(each.settled, each.needed)...)
	}
	request.Pods = lo.Map(request.Pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return apart.Rewrite(pod) })
	rewritten := *s.Snapshot
	if len(shortfalls) > 0 {
		rewritten.objects = memclient.Of(apart.Client(s.objects))
	}
	return rewritten.plan(ctx, request)
}

// onExistingNodes returns where core's scheduler puts the request's pods if they do not spread.
func (s *spreading) onExistingNodes(ctx context.Context) ([]*scheduler.ExistingNode, error) {
	request := s.request
	request.Packing = PackNone
	request.Ignore.Caps = true
	request.Log = logr.Logger{}
	plan, err := s.planFor(ctx, request, nil)
	return plan.Core.ExistingNodes, err
}

// restorePods puts copies of the given pods in place of the rewritten ones.
func restorePods(results *scheduler.Results, given map[types.UID]*corev1.Pod) {
	restore := func(pod *corev1.Pod, _ int) *corev1.Pod { return lo.ValueOr(given, pod.UID, pod).DeepCopy() }
	for _, claim := range results.NewNodeClaims {
		claim.Pods = lo.Map(claim.Pods, restore)
	}
	for _, node := range results.ExistingNodes {
		node.Pods = lo.Map(node.Pods, restore)
	}
	results.PodErrors = lo.MapKeys(results.PodErrors, func(_ error, pod *corev1.Pod) *corev1.Pod { return restore(pod, 0) })
}

func nodeNames(nodes []*state.StateNode) sets.Set[string] {
	return sets.New(lo.Map(nodes, func(node *state.StateNode, _ int) string { return node.Name() })...)
}
