package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
)

// slowStart is how long a successor may take before users are told that it holds up the other nodes.
const slowStart = 10 * time.Minute

// Node is one that a user wants emptied.
type Node struct {
	*state.StateNode
	// Moving are the pods that must leave, and Ending those that are on their way out already. Staying tolerate the cordon,
	// and so could come straight back.
	Moving, Ending, Staying []*corev1.Pod
	// Stuck says why a pod has nowhere to go, and Blocked why one may not be evicted. Nothing is bought for such a node.
	Stuck, Blocked error
}

// Outlook is what a provisioning round has found.
type Outlook struct {
	Nodes []*Node
	// Unready counts the pods that have no running node to go to yet, by the name of the node that they are on.
	Unready map[string]int
}

// Step is what to do for one Node now.
type Step struct {
	State
	// Stored is the Node as it was read, and Node as it should be.
	Stored, Node *corev1.Node
	// Evict are to be evicted once the Node has been written.
	Evict []*corev1.Pod
}

// Steps takes all of the cluster's Nodes and pods, and returns a step for each Node that is or was being evacuated.
func Steps(plan *Outlook, nodes []*corev1.Node, pods []*corev1.Pod, now time.Time) []Step {
	planned := lo.KeyBy(plan.Nodes, (*Node).Name)
	// The Nodes are more recent than the plan, so a drain that has just begun or been called off is seen here.
	marked := lo.Filter(nodes, func(node *corev1.Node, _ int) bool { return v1alpha1.IsEvacuated(node) && planned[node.Name] != nil })
	slices.SortFunc(marked, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	t := &turns{plan: plan, pods: pods, now: now}
	if busy, found := lo.Find(marked, func(node *corev1.Node) bool { return !StateOf(node).Since.Time.IsZero() }); found {
		t.busy = busy.Name
	}
	t.allCordoned = lo.EveryBy(marked, func(node *corev1.Node) bool { return node.Spec.Unschedulable || planned[node.Name].Stuck != nil })
	var steps []Step
	for _, node := range marked {
		step := t.next(planned[node.Name], StateOf(node))
		step.Stored, step.Node = node, step.applyTo(node)
		steps = append(steps, step)
	}
	for _, node := range nodes {
		if !v1alpha1.IsEvacuated(node) && NeedsRounds(node) {
			steps = append(steps, Step{Stored: node, Node: State{}.applyTo(node)})
		}
	}
	return steps
}

// turns lets one node be drained at a time.
type turns struct {
	plan *Outlook
	pods []*corev1.Pod
	now  time.Time
	// busy names the node whose turn it is.
	busy string
	// allCordoned is false while an evicted pod could land on another node that is to be emptied.
	allCordoned bool
}

func (t *turns) next(node *Node, before State) Step {
	step := Step{State: State{Since: before.Since, Owners: before.Owners}}
	starting, unready := t.unreadySuccessor(before)
	// Successors are made a moment after their pods have gone, so a node settles for at least one round.
	atRest := before.Stage != Draining && len(node.Ending) == 0 && !unready
	obstacle := cmp.Or(node.Stuck, node.Blocked)
	if atRest && (obstacle != nil || len(node.Moving) == 0) {
		step.Since, step.Owners = metav1.Time{}, nil
	}
	switch {
	case obstacle != nil:
		step.Stage = Blocked
		if node.Stuck != nil {
			step.Stage = Stopped
		}
		step.Message, step.Fix = advice.Of(obstacle, "")
	case len(node.Moving) > 0:
		t.drain(node, &step)
	case atRest && len(node.Node.Status.VolumesAttached) > 0:
		step.Stage, step.Message = Settling, "volumes are still attached to it"
		step.Fix = "wait for them to detach before you remove it; see `kubectl get volumeattachments`"
	case atRest && len(node.Staying) > 0:
		step.Stage = Empty
		step.Message = fmt.Sprintf("it has only pods that tolerate a cordon, such as %s, and those move once it is removed",
			klog.KObj(node.Staying[0]))
	case atRest:
		step.Stage, step.Message = Empty, "its pods have moved, and it can be removed"
	case unready:
		step.Stage, step.Message = Settling, fmt.Sprintf("it waits for pod %s to be ready", klog.KObj(starting))
		if t.now.Sub(starting.CreationTimestamp.Time) > slowStart {
			step.Fix = "see why that pod does not start; to go on without it, remove this node's annotation " + v1alpha1.AnnotationEvacuate
		}
	case len(node.Ending) > 0:
		step.Stage, step.Message = Draining, "it waits for its last pods to end"
	default:
		step.Stage, step.Message = Settling, "its pods have left"
	}
	return step
}

func (t *turns) drain(node *Node, step *Step) {
	if step.Since.Time.IsZero() && t.busy == "" && t.allCordoned && len(t.plan.Unready) == 0 {
		t.busy = node.Name()
		step.Since = metav1.NewTime(t.now)
		step.Owners = lo.Uniq(lo.FilterMap(node.Moving, func(pod *corev1.Pod, _ int) (types.UID, bool) {
			return ownerOf(pod), handover.IsReady(pod)
		}))
	}
	switch begun := !step.Since.Time.IsZero(); {
	case begun && t.plan.Unready[node.Name()] == 0:
		step.Stage, step.Message = Draining, "its pods are being evicted, as fast as their PodDisruptionBudgets allow"
		step.Evict = node.Moving
	case begun:
		step.Stage, step.Message = Draining, "its last pods wait for a new node"
	case t.busy != "":
		step.Stage, step.Message = Waiting, "it waits for its turn, as nodes are drained one at a time"
	default:
		step.Stage, step.Message = Waiting, "it waits for the new nodes to be ready"
	}
}

func ownerOf(pod *corev1.Pod) types.UID { return lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID }

// unreadySuccessor returns a pod that has been made since a drain began, may replace one that it evicted, and is not ready.
func (t *turns) unreadySuccessor(drain State) (*corev1.Pod, bool) {
	unready := lo.Filter(t.pods, func(pod *corev1.Pod, _ int) bool {
		isSuccessor := slices.Contains(drain.Owners, ownerOf(pod)) && handover.MadeSince(pod, drain.Since)
		return isSuccessor && podutils.IsActive(pod) && !handover.IsReady(pod)
	})
	return lo.MinBy(unready, func(a, b *corev1.Pod) bool { return a.UID < b.UID }), len(unready) > 0
}
