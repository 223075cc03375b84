package opening

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

const (
	// settleTime lets Kubernetes see that the NoExecute taint of an unregistered node is gone. Until it does, it evicts
	// the pods that are bound there. The time of registration is rounded down, so the wait is at least a second.
	settleTime = 2 * time.Second
	// startDeadline counts from registration. What would make the node ready may itself be a pod that we keep out.
	startDeadline = 3 * time.Minute
	// These two count from when the node is otherwise ready.
	daemonSetDeadline = 15 * time.Second
	driverDeadline    = time.Minute
	// podsDeadline counts from the start of the stage ForOwnPods.
	podsDeadline = 90 * time.Second
	// roomDeadline counts from when a running node is cordoned.
	roomDeadline = 2 * time.Minute
)

// step is the state that a node should be in now.
type step struct {
	stage      reservation.Stage
	waitingFor string
	// timed starts the time for the stage's deadlines, unless that has started.
	timed bool
	// admit are the pods to let in.
	admit []*corev1.Pod
	// gaveUp says why a wait was ended early.
	gaveUp string
}

func (c *cluster) next(node *heldNode) step {
	var waited time.Duration
	if since := lo.FromPtr(reservation.Taint(node.Node)).TimeAdded; since != nil {
		waited = c.now.Sub(since.Time)
	}
	if node.Claim == nil {
		return c.forRoom(node.Node, waited)
	}
	released := node.Node.DeepCopy()
	reservation.Release(released)
	if reservation.StageOf(node.Node) == reservation.ForOwnPods {
		return c.forOwnPods(node, released, waited)
	}
	return c.forDaemonSets(node, released, waited)
}

// forRoom keeps a running node cordoned until a DaemonSet's pod has the room that provisioning is making for it.
func (c *cluster) forRoom(node *corev1.Node, waited time.Duration) step {
	pod := c.waitingDaemons[node.Name]
	if pod == nil || reservation.Taint(node) == nil || reservation.StageOf(node) != reservation.ForDaemonSets {
		return step{stage: reservation.Open}
	}
	obstacle := fmt.Sprintf("other pods to leave, so that DaemonSet pod %s/%s has room", pod.Namespace, pod.Name)
	if waited >= roomDeadline {
		return step{stage: reservation.Open, gaveUp: tooLong(obstacle)}
	}
	return step{stage: reservation.ForDaemonSets, waitingFor: obstacle, timed: true}
}

// forDaemonSets keeps a node cordoned until it is ready for ordinary pods. released is the Node without our taint and cordon.
func (c *cluster) forDaemonSets(node *heldNode, released *corev1.Node, waited time.Duration) step {
	registered := reservation.RegisteredAt(node.Claim)
	if registered.IsZero() || c.now.Sub(registered) < settleTime {
		return step{stage: reservation.ForDaemonSets}
	}
	if obstacle := notStarted(node, released); obstacle != "" {
		if c.now.Sub(registered) >= startDeadline {
			return step{stage: reservation.Open, gaveUp: tooLong(obstacle)}
		}
		return step{stage: reservation.ForDaemonSets, waitingFor: obstacle}
	}
	var gaveUp string
	for _, wait := range []struct {
		obstacle string
		deadline time.Duration
	}{{c.missingDaemonSet(node, released), daemonSetDeadline}, {c.missingLimit(node), driverDeadline}} {
		if wait.obstacle != "" && waited < wait.deadline {
			return step{stage: reservation.ForDaemonSets, waitingFor: wait.obstacle, timed: true}
		}
		if wait.obstacle != "" {
			gaveUp = tooLong(wait.obstacle)
		}
	}
	next := c.forOwnPods(node, released, 0)
	next.gaveUp = gaveUp
	return next
}

func tooLong(obstacle string) string { return "it waited too long for " + obstacle }

// notStarted returns what else keeps Karpenter core from calling the node initialized. DaemonSets may come only after that.
func notStarted(node *heldNode, released *corev1.Node) string {
	if nodeutils.GetCondition(released, corev1.NodeReady).Status != corev1.ConditionTrue {
		return "the Node to be Ready, which needs the network plugin's pod"
	}
	// A taint that all of the node's own pods tolerate may be theirs to remove.
	claim := &karpv1.NodeClaim{}
	claim.Spec.StartupTaints = lo.Reject(node.Claim.Spec.StartupTaints, func(taint corev1.Taint, _ int) bool {
		tolerates := func(pod *corev1.Pod) bool { return daemons.Tolerates(pod, []corev1.Taint{taint}) }
		return len(node.Waiting) > 0 && lo.EveryBy(node.Waiting, tolerates)
	})
	if taint, removed := lifecycle.StartupTaintsRemoved(released, claim); !removed {
		return "the startup taint " + taint.Key + " to be removed"
	}
	if taint, removed := lifecycle.KnownEphemeralTaintsRemoved(released); !removed {
		return "the taint " + taint.Key + " to be removed"
	}
	if name, registered := lifecycle.RequestedResourcesRegistered(released, node.Claim); !registered {
		return fmt.Sprintf("a device plugin to report %s", name)
	}
	return ""
}

func (c *cluster) missingDaemonSet(node *heldNode, released *corev1.Node) string {
	for i := range c.daemonSets {
		set := &c.daemonSets[i]
		bound := slices.ContainsFunc(node.Bound, func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, set) })
		if !bound && set.DeletionTimestamp.IsZero() && mayRunOn(daemonset.PodForDaemonSet(set.DeepCopy()), released) {
			return fmt.Sprintf("a pod of DaemonSet %s/%s to be bound", set.Namespace, set.Name)
		}
	}
	return ""
}

const volumeLimit = "UpCloud's CSI driver to publish how many volumes the node takes"

func (c *cluster) missingLimit(node *heldNode) string {
	if !node.limitKnown && slices.ContainsFunc(node.Waiting, c.hasVolume) {
		return volumeLimit
	}
	return ""
}

// mayRunOn looks at a pod's node affinity, tolerations and requests, as if the node were empty.
func mayRunOn(pod *corev1.Pod, node *corev1.Node) bool {
	return reservation.Selects(pod, node) && daemons.Tolerates(pod, node.Spec.Taints) &&
		resources.Fits(resources.RequestsForPods(pod), node.Status.Allocatable)
}

// forOwnPods keeps a node for its own pods, as long as opening it could undo the plan.
func (c *cluster) forOwnPods(node *heldNode, released *corev1.Node, waited time.Duration) step {
	own := lo.Reject(node.Waiting, func(pod *corev1.Pod, _ int) bool { return podutils.IsScheduled(pod) })
	admit, keptOut := lo.FilterReject(own, func(pod *corev1.Pod, _ int) bool {
		return mayAdmit(pod) || reservation.Admitted(pod, node.Claim)
	})
	next := step{stage: reservation.ForOwnPods, timed: true, admit: admit}
	switch {
	case len(admit) > 0 && c.contested(node, released):
		next.waitingFor = "kube-scheduler to bind the pods that it was bought for"
	case len(keptOut) == 0:
		next.waitingFor = c.stray(node, released)
	}
	switch {
	case next.waitingFor == "":
		return step{stage: reservation.Open}
	case waited >= podsDeadline:
		return step{stage: reservation.Open, gaveUp: tooLong(next.waitingFor)}
	default:
		return next
	}
}
