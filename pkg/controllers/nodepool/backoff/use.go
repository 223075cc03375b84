package backoff

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// Use is what the workload pods of a node show about it. Of several pods, the greatest value counts.
type Use int

// The kinds of use.
const (
	// Empty means that no pod was seen.
	Empty Use = iota
	// Displaced means that a pod was preempted, or that the kubelet rejected it.
	Displaced
	// Unknown means that a pod came and went while no controller was watching.
	Unknown
	// Starting means that a pod is bound, but has not run yet, or so briefly that a DaemonSet's pod may still preempt it.
	Starting
	// Used means that a pod really ran, or that the node was meant to stand empty.
	Used
)

// useOf judges one workload pod of a node that became ready at the given time.
func useOf(pod *corev1.Pod, nodeReady, now time.Time) Use {
	over := podutils.IsTerminal(pod) || podutils.IsTerminating(pod)
	started := lo.Latest(lo.FromPtr(pod.Status.StartTime).Time, nodeReady)
	switch {
	case displaced(pod):
		return Displaced
	case hasRun(pod) && (over || now.Sub(started) >= settleTime):
		return Used
	case pod.Status.Phase == corev1.PodFailed:
		// The kubelet fails a pod that it does not admit, without starting a container.
		return Displaced
	case over:
		return Empty
	default:
		return Starting
	}
}

// displaced reports whether the scheduler or the kubelet ended a pod to make room.
func displaced(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		forRoom := c.Reason == corev1.PodReasonPreemptionByScheduler || c.Reason == corev1.PodReasonTerminationByKubelet
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && forRoom
	})
}

// hasRun reports whether any of a pod's containers was ever started.
func hasRun(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodSucceeded {
		return true
	}
	// The kubelet also gives a terminated state, with no start time, to containers that never ran.
	finished := func(state corev1.ContainerState) bool {
		return state.Terminated != nil && !state.Terminated.StartedAt.IsZero()
	}
	started := func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil || finished(c.State) || finished(c.LastTerminationState)
	}
	return slices.ContainsFunc(pod.Status.InitContainerStatuses, started) || slices.ContainsFunc(pod.Status.ContainerStatuses, started)
}

func isWorkload(pod *corev1.Pod) bool {
	return !podutils.IsOwnedByDaemonSet(pod) && !podutils.IsOwnedByNode(pod)
}
