package packing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// Evacuation is a plan for the pods of the nodes that are to be emptied, together with the other pods that need a node.
type Evacuation struct {
	Plan Plan
	evacuation.Outlook
}

// Evacuate is Plan, with the pods of every evacuated node that can be emptied in full. namespace is the controller's own.
func (s *Snapshot) Evacuate(ctx context.Context, request Request, namespace string) (Evacuation, error) {
	marked := lo.Filter(s.nodes.Active(), func(node *state.StateNode, _ int) bool { return isEvacuated(node) })
	if len(marked) == 0 {
		plan, err := s.Plan(ctx, request)
		return Evacuation{Plan: plan}, err
	}
	t, err := s.readTies(ctx, namespace)
	if err != nil {
		return Evacuation{}, err
	}
	nodes, err := t.evacuated(ctx, marked)
	if err != nil {
		return Evacuation{}, err
	}
	others, full := request.Pods, request.Full
	byName := lo.KeyBy(nodes, (*evacuation.Node).Name)
	request.Full = func(node *state.StateNode) bool {
		// A node that cannot be emptied stays open.
		closing := byName[node.Name()] != nil && byName[node.Name()].Stuck == nil
		return closing || (full != nil && full(node))
	}
	for {
		going := lo.Filter(nodes, func(node *evacuation.Node, _ int) bool { return node.Stuck == nil && node.Blocked == nil })
		moving := lo.FlatMap(going, func(node *evacuation.Node, _ int) []*corev1.Pod { return node.Moving })
		request.Pods = lo.UniqBy(slices.Concat(others, moving), (*corev1.Pod).GetUID)
		plan, err := s.Plan(ctx, request)
		causes := lo.MapKeys(plan.Chosen.PodErrors, func(_ error, pod *corev1.Pod) types.UID { return pod.UID })
		if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
			causes = lo.SliceToMap(moving, func(pod *corev1.Pod) (types.UID, error) { return pod.UID, errNoPools })
		}
		if !t.markStuck(going, causes) {
			s.markPurchase(&plan, moving)
			outlook := evacuation.Outlook{Nodes: nodes, Unready: s.unready(moving, plan.Chosen.Results)}
			return Evacuation{Plan: plan, Outlook: outlook}, err
		}
	}
}

var errNoPools = errors.New("no NodePool is ready and awake")

func hasPodsToMove(node *state.StateNode) bool {
	if !isEvacuated(node) {
		return false
	}
	stage := evacuation.StateOf(node.Node).Stage
	return stage == evacuation.Waiting || stage == evacuation.Draining
}

func isEvacuated(node *state.StateNode) bool {
	return node.Node != nil && v1alpha1.IsEvacuated(node.Node)
}

func (t *ties) evacuated(ctx context.Context, marked []*state.StateNode) ([]*evacuation.Node, error) {
	rules, err := t.evictionRules(ctx)
	if err != nil {
		return nil, err
	}
	return lo.MapErr(marked, func(node *state.StateNode, _ int) (*evacuation.Node, error) {
		pods, err := node.Pods(ctx, t.objects)
		slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
		pods = lo.Reject(pods, t.goesWithNode)
		e := &evacuation.Node{StateNode: node, Stuck: t.of(ctx, node.Node, lo.Reject(pods, isHandedOver))}
		for _, pod := range pods {
			switch {
			case podutils.IsTerminating(pod) || handover.UnderWay(pod):
				e.Ending = append(e.Ending, pod)
				continue
			case daemons.Tolerates(pod, cordon):
				e.Staying = append(e.Staying, pod)
			default:
				e.Moving = append(e.Moving, t.offOurNodes(pod))
			}
			e.Blocked = cmp.Or(e.Blocked, rules.refusal(pod))
		}
		if len(e.Moving) > 0 && Protected(node.Node) {
			e.Blocked = errProtected
		}
		return e, err
	})
}

var errProtected = &advice.Error{Cause: "the node has the annotation " + karpv1.DoNotDisruptAnnotationKey, Fix: "remove the annotation"}

func isHandedOver(pod *corev1.Pod, _ int) bool { return handover.RecordOf(pod).Revision != "" }

// goesWithNode is true for a pod that has ended, or that belongs to its node.
func (s *Snapshot) goesWithNode(pod *corev1.Pod, _ int) bool {
	ended := podutils.IsTerminal(pod) || podutils.IsStuckTerminating(pod, s.clock)
	return ended || podutils.IsOwnedByDaemonSet(pod) || podutils.IsOwnedByNode(pod)
}

// refusal says why a pod may not be evicted for more than a moment, or is nil.
func (r evictionRules) refusal(pod *corev1.Pod) error {
	if retry := handover.RecordOf(pod).RetryAt(); r.clock.Now().Before(retry) {
		return &advice.Error{
			Cause: fmt.Sprintf("pod %s stays, as %v", klog.KObj(pod), handover.ErrGivenUp),
			Fix:   "see why a new pod does not start; it is tried again at " + retry.UTC().Format(time.RFC3339),
		}
	}
	if !r.disruptable(pod) {
		return &advice.Error{
			Cause: fmt.Sprintf("pod %s has the annotation %s", klog.KObj(pod), karpv1.DoNotDisruptAnnotationKey),
			Fix:   "wait for the pod to end, or remove the annotation",
		}
	}
	if budgets, allowed := r.lasting.CanEvictPods([]*corev1.Pod{pod}, r.clock, &eventList{}); !allowed {
		return &advice.Error{
			Cause: fmt.Sprintf("PodDisruptionBudget %s allows no eviction of pod %s", budgets[0], klog.KObj(pod)),
			Fix:   "run more ready replicas, or loosen that budget",
		}
	}
	return nil
}

// markStuck gives up on the nodes of which some pod has no place, and reports whether there were any.
func (t *ties) markStuck(nodes []*evacuation.Node, causes map[types.UID]error) (found bool) {
	for _, node := range nodes {
		if pod, stuck := lo.Find(node.Moving, func(pod *corev1.Pod) bool { return causes[pod.UID] != nil }); stuck {
			node.Stuck, found = t.nowhereToGo(pod, causes[pod.UID]), true
		}
	}
	return found
}

// markPurchase notes on the NodeClaims for moving pods that they stand empty on purpose.
func (s *Snapshot) markPurchase(plan *Plan, moving []*corev1.Pod) {
	evacuees := uids(moving)
	for i, claim := range plan.Chosen.NewNodeClaims {
		if slices.ContainsFunc(claim.Pods, func(pod *corev1.Pod) bool { return evacuees.Has(pod.UID) }) {
			plan.Chosen.NewNodeClaims[i] = Room{For: ForEvacuation}.on([]*scheduler.NodeClaim{claim})[0]
		}
	}
}

// awaitsEvacuees reports whether a running node is still reserved for the pods that it was bought for.
func (s *Snapshot) awaitsEvacuees(node *state.StateNode) bool {
	if !s.evacuating || !node.Managed() {
		return false
	}
	room, _ := RoomOf(node.NodeClaim)
	return room.For == ForEvacuation && isRunning(node) && !isEvacuated(node)
}

func (s *Snapshot) unready(moving []*corev1.Pod, results scheduler.Results) map[string]int {
	hasPlace := s.placedOnRunning(results)
	return lo.CountValuesBy(lo.Reject(moving, func(pod *corev1.Pod, _ int) bool { return hasPlace.Has(pod.UID) }), preference.BoundTo)
}
