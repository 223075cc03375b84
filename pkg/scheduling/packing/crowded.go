package packing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

const (
	// roomReason selects the disruption budgets for making room. Like drift, it is needed whether or not it saves money.
	roomReason = karpv1.DisruptionReasonDrifted
	// choicesOfPods is how often other pods are chosen, if those that were to leave a node have nowhere to go.
	choicesOfPods = 3
)

// CrowdedNode is a running node on which pods of DaemonSets wait for room.
type CrowdedNode struct {
	*state.StateNode
	Daemons []*corev1.Pod
	// Leaving are the pods that must move. There are none if enough are being deleted already.
	Leaving []*corev1.Pod
	// TooSmall is true if the node would lack the room even with no ordinary pod, so that it must be deleted.
	TooSmall bool
	// Obstacle, if set, says why no room can be made, and has a fix. Leaving is then empty.
	Obstacle error

	pool *karpv1.NodePool
	// pods are those that run on the node and are not being deleted.
	pods []*corev1.Pod
}

// Crowding is how to make room for the waiting pods of DaemonSets. Its zero value makes none.
type Crowding struct {
	Nodes []*CrowdedNode

	snapshot *Snapshot
	eviction evictionRules
	// stuck has the reason for each pod that has nowhere else to go.
	stuck map[types.UID]error
}

// Crowding chooses few pods to leave each crowded node, and only pods for which there is or can be another node.
func (s *Snapshot) Crowding(ctx context.Context) (Crowding, error) {
	nodes, err := s.crowdedNodes(ctx)
	if err != nil || len(nodes) == 0 {
		return Crowding{}, err
	}
	c := Crowding{Nodes: nodes, snapshot: s, stuck: map[types.UID]error{}}
	if c.eviction, err = s.evictionRules(ctx); err != nil {
		return Crowding{}, err
	}
	for choice := 1; ; choice++ {
		for _, node := range nodes {
			node.Leaving = nil
			if node.Obstacle = c.protection(node); node.Obstacle == nil {
				node.Obstacle = c.chooseLeaving(ctx, node)
			}
		}
		unplaced, err := c.unplaced(ctx)
		if err != nil {
			return Crowding{}, err
		}
		for pod, cause := range unplaced {
			c.stuck[pod.UID] = cause
		}
		if len(unplaced) == 0 || choice == choicesOfPods {
			c.dropStuck()
			return c, nil
		}
	}
}

func (s *Snapshot) crowdedNodes(ctx context.Context) ([]*CrowdedNode, error) {
	pods, err := memclient.All[corev1.Pod](ctx, s.objects)
	waiting := lo.GroupBy(pods, daemons.WaitsOn)
	if delete(waiting, ""); len(waiting) == 0 {
		return nil, err
	}
	staying := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) && !handover.UnderWay(pod) })
	bound := lo.GroupBy(staying, preference.BoundTo)
	pools := lo.KeyBy(s.market.nodePools, (*karpv1.NodePool).GetName)
	return lo.FilterMap(s.nodes, func(node *state.StateNode, _ int) (*CrowdedNode, bool) {
		crowded := &CrowdedNode{StateNode: node, pool: pools[node.Labels()[karpv1.NodePoolLabelKey]], pods: bound[node.Name()]}
		// Room is of no use to a pod whose host port is taken.
		crowded.Daemons = lo.Filter(waiting[node.Name()], func(pod *corev1.Pod, _ int) bool {
			return node.HostPortUsage().Conflicts(pod, scheduling.GetHostPorts(pod)) == nil
		})
		return crowded, len(crowded.Daemons) > 0 && crowded.pool != nil && node.Managed() && isRunning(node)
	}), nil
}

// protection returns what forbids moving any of a node's pods.
func (c Crowding) protection(node *CrowdedNode) error {
	allowed, _ := c.snapshot.budgetOf(node.pool, roomReason)
	switch {
	case Protected(node.Node):
		return errProtected
	case node.Node.Spec.Unschedulable && inService(node.StateNode):
		return &advice.Error{Cause: "the node is cordoned", Fix: "kubectl uncordon " + node.Name()}
	case allowed == 0:
		return &advice.Error{
			Cause: fmt.Sprintf("the disruption budgets of NodePool %s allow nothing now for the reason %s", node.pool.Name, roomReason),
			Fix:   "wait for the budget's schedule, or raise spec.disruption.budgets",
		}
	default:
		return nil
	}
}

// unplaced returns the leaving pods that have nowhere to go.
func (c Crowding) unplaced(ctx context.Context) (map[*corev1.Pod]error, error) {
	request := Request{Pods: c.Leaving(), Full: c.Has, PodsWait: true, Packing: PackNone}
	// Core's metrics of the controller's own scheduling must not show these trials.
	plan, err := c.snapshot.Plan(injection.WithControllerName(ctx, ""), request)
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		return lo.SliceToMap(request.Pods, func(pod *corev1.Pod) (*corev1.Pod, error) { return pod, err }), nil
	}
	return plan.Chosen.PodErrors, err
}

// dropStuck gives up on the nodes of which some leaving pod has nowhere to go, so that nothing is bought for the others.
func (c Crowding) dropStuck() {
	for _, node := range c.Nodes {
		if obstacle := c.stuckAmong(node.Leaving); obstacle != nil {
			node.Leaving, node.Obstacle = nil, obstacle
		}
	}
}

func (c Crowding) stuckAmong(pods []*corev1.Pod) error {
	for _, pod := range pods {
		if cause := c.stuck[pod.UID]; cause != nil {
			return &advice.Error{
				Cause: fmt.Sprintf("pod %s/%s would have nowhere else to run (%v)", pod.Namespace, pod.Name, cause),
				Fix:   "let a NodePool buy a node for that pod",
			}
		}
	}
	return nil
}

// Leaving returns the pods that need another node.
func (c Crowding) Leaving() []*corev1.Pod {
	return lo.FlatMap(c.Nodes, func(node *CrowdedNode, _ int) []*corev1.Pod { return node.Leaving })
}

// Has reports whether a node is crowded.
func (c Crowding) Has(node *state.StateNode) bool {
	return slices.ContainsFunc(c.Nodes, func(crowded *CrowdedNode) bool { return crowded.ProviderID() == node.ProviderID() })
}

// Ready returns the nodes whose pods may leave now: a result has a running node for each, and the budgets allow it.
func (c Crowding) Ready(results scheduler.Results) []*CrowdedNode {
	if len(c.Nodes) == 0 {
		return nil
	}
	hasPlace := c.snapshot.placedOnRunning(results)
	begun := map[string]int{}
	return lo.Filter(c.Nodes, func(node *CrowdedNode, _ int) bool {
		needsAction := node.Obstacle == nil && (len(node.Leaving) > 0 || node.TooSmall)
		if !needsAction || !hasPlace.IsSuperset(uids(node.Leaving)) || !c.eviction.allowNow(node.Leaving) {
			return false
		}
		if reservation.StageOf(node.Node) != reservation.Open {
			return true
		}
		begun[node.pool.Name]++
		return begun[node.pool.Name] <= c.snapshot.disruptionsAllowed(node.pool, roomReason)
	})
}

// placedOnRunning returns the pods that a result puts on nodes that take pods now. It looks at the snapshot's own copies of
// the nodes, since a result's have lost our taint.
func (s *Snapshot) placedOnRunning(results scheduler.Results) sets.Set[types.UID] {
	open := nodeNames(lo.Filter(s.nodes, func(node *state.StateNode, _ int) bool { return inService(node) }))
	running := lo.Filter(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) bool { return open.Has(node.Name()) })
	return placed(scheduler.Results{ExistingNodes: running})
}
