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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	volumeutils "sigs.k8s.io/karpenter/pkg/utils/volume"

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
	nodes, err := s.evacuated(ctx, namespace)
	if err != nil {
		return Evacuation{}, err
	}
	others, full := request.Pods, request.Full
	request.Full = func(node *state.StateNode) bool { return isEvacuated(node) || (full != nil && full(node)) }
	for {
		going := lo.Filter(nodes, func(node *evacuation.Node, _ int) bool { return node.Stuck == nil && node.Blocked == nil })
		moving := lo.FlatMap(going, func(node *evacuation.Node, _ int) []*corev1.Pod { return node.Moving })
		request.Pods = lo.UniqBy(slices.Concat(others, moving), (*corev1.Pod).GetUID)
		plan, err := s.Plan(ctx, request)
		causes := lo.MapKeys(plan.Chosen.PodErrors, func(_ error, pod *corev1.Pod) types.UID { return pod.UID })
		if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
			causes = lo.SliceToMap(moving, func(pod *corev1.Pod) (types.UID, error) { return pod.UID, errNoPools })
		}
		if !s.markStuck(going, causes, namespace) {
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

func (s *Snapshot) evacuated(ctx context.Context, namespace string) ([]*evacuation.Node, error) {
	marked := lo.Filter(s.nodes.Active(), func(node *state.StateNode, _ int) bool { return isEvacuated(node) })
	if len(marked) == 0 {
		return nil, nil
	}
	rules, err := s.evictionRules(ctx)
	if err != nil {
		return nil, err
	}
	return lo.MapErr(marked, func(node *state.StateNode, _ int) (*evacuation.Node, error) {
		pods, err := node.Pods(ctx, s.objects)
		slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
		e := &evacuation.Node{StateNode: node}
		for _, pod := range lo.Reject(pods, s.goesWithNode) {
			if podutils.IsTerminating(pod) || handover.UnderWay(pod) {
				e.Ending = append(e.Ending, pod)
				continue
			}
			e.Stuck = cmp.Or(e.Stuck, s.tiedToNode(ctx, pod))
			e.Blocked = cmp.Or(e.Blocked, rules.refusal(pod))
			switch {
			case !daemons.Tolerates(pod, cordon):
				e.Moving = append(e.Moving, offOurNodes(pod, namespace))
			case isController(pod, namespace):
				e.Stuck = ownPodStays(pod)
			default:
				e.Staying = append(e.Staying, pod)
			}
		}
		if len(e.Moving) > 0 && Protected(node.Node) {
			e.Blocked = errProtected
		}
		return e, err
	})
}

var (
	cordon       = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	errProtected = &advice.Error{Cause: "the node has the annotation " + karpv1.DoNotDisruptAnnotationKey, Fix: "remove the annotation"}
)

// goesWithNode is true for a pod that has ended, or that belongs to its node.
func (s *Snapshot) goesWithNode(pod *corev1.Pod, _ int) bool {
	ended := podutils.IsTerminal(pod) || podutils.IsStuckTerminating(pod, s.clock)
	return ended || podutils.IsOwnedByDaemonSet(pod) || podutils.IsOwnedByNode(pod)
}

func ownPodStays(pod *corev1.Pod) error {
	return &advice.Error{
		Cause: fmt.Sprintf("the controller's own pod %s needs a node that is not Karpenter's", klog.KObj(pod)),
		Fix:   "keep this node, or move that pod to another fixed one",
	}
}

func isController(pod *corev1.Pod, namespace string) bool {
	return pod.Namespace == namespace && pod.Labels["app.kubernetes.io/name"] == "karpenter"
}

// offOurNodes keeps the controller's own pods from being planned onto a node that it could delete, whatever their affinity.
func offOurNodes(pod *corev1.Pod, namespace string) *corev1.Pod {
	if !isController(pod, namespace) {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	terms := lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	terms = lo.CoalesceSliceOrEmpty(terms, []corev1.NodeSelectorTerm{{}})
	for i := range terms {
		terms[i].MatchExpressions = append(terms[i].MatchExpressions,
			corev1.NodeSelectorRequirement{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	pod.Spec.Affinity.NodeAffinity = affinity
	return pod
}

// tiedToNode finds what core's scheduler overlooks: a pod that would not come back, or would lose its data.
func (s *Snapshot) tiedToNode(ctx context.Context, pod *corev1.Pod) error {
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return &advice.Error{
			Cause: fmt.Sprintf("pod %s has no controller, so it would not come back", klog.KObj(pod)),
			Fix:   "delete it yourself, or wait for it to end",
		}
	}
	for _, volume := range pod.Spec.Volumes {
		// An unreadable volume may be a local one.
		if local, err := OnLocalDisk(ctx, s.objects, pod, volume); local || err != nil {
			return &advice.Error{
				Cause: fmt.Sprintf("the volume %s of pod %s is on this node's own disk", volume.Name, klog.KObj(pod)),
				Fix:   "move the data to UpCloud's block storage, or keep the node",
			}
		}
	}
	return nil
}

// OnLocalDisk reports whether a pod's volume is a PersistentVolume that only one node has.
func OnLocalDisk(ctx context.Context, kube client.Client, pod *corev1.Pod, volume corev1.Volume) (bool, error) {
	claim, err := volumeutils.GetPersistentVolumeClaim(ctx, kube, pod, volume)
	if claim == nil || err != nil || claim.Spec.VolumeName == "" {
		return false, client.IgnoreNotFound(err)
	}
	pv := &corev1.PersistentVolume{}
	if err := kube.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, pv); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	terms := lo.FromPtr(lo.FromPtr(pv.Spec.NodeAffinity).Required).NodeSelectorTerms
	pinned := lo.SomeBy(terms, func(term corev1.NodeSelectorTerm) bool {
		return lo.SomeBy(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelHostname })
	})
	return pv.Spec.Local != nil || pv.Spec.HostPath != nil || pinned, nil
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
func (s *Snapshot) markStuck(nodes []*evacuation.Node, causes map[types.UID]error, namespace string) (found bool) {
	for _, node := range nodes {
		pod, stuck := lo.Find(node.Moving, func(pod *corev1.Pod) bool { return causes[pod.UID] != nil })
		if !stuck {
			continue
		}
		found = true
		if isController(pod, namespace) {
			node.Stuck = ownPodStays(pod)
			continue
		}
		cause := causes[pod.UID]
		if sleep := s.market.WaitsFor(pod); sleep != nil {
			cause = sleep
		}
		text, fix := advice.Of(cause, "let a NodePool buy a node for it; `controller estimate` says what is in the way")
		node.Stuck = &advice.Error{Cause: fmt.Sprintf("pod %s has nowhere to go: %.500s", klog.KObj(pod), text), Fix: fix}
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
