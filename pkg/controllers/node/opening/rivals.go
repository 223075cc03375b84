package opening

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// contested reports whether other pods could take the room of a node's own. If none could, no pod needs to be changed.
func (c *cluster) contested(node *heldNode, released *corev1.Node) bool {
	// Such a pod may never run if its room is taken, even by a pod that comes only in the next moment.
	if slices.ContainsFunc(node.Waiting, needsNeighbour) {
		return true
	}
	own := lo.Keyify(node.Waiting)
	workloads := reservation.Count(node.Waiting)
	return slices.ContainsFunc(c.pending, func(pod *corev1.Pod) bool {
		// On a node that waits for one workload only, any of its pods is as good as another.
		alike := len(workloads) == 1 && workloads[reservation.Workload(pod)] > 0
		return !lo.HasKey(own, pod) && !alike && mayRunOn(pod, released)
	})
}

// stray returns why a node must stay closed to the pods of other booting nodes, or "". Most pods lose nothing by taking
// its spare room. The exceptions are those that must run beside another pod, those that are to be spread, those whose
// volumes kube-scheduler cannot count yet, and those that would preempt the pods that have just started here.
func (c *cluster) stray(node *heldNode, released *corev1.Node) string {
	spare := released.DeepCopy()
	spare.Status.Allocatable = resources.Subtract(spare.Status.Allocatable, resources.RequestsForPods(node.Bound...))
	residents := slices.Concat(node.Waiting, lo.Filter(node.Bound, isOrdinary))
	for _, other := range c.booting {
		if other == node.Booting {
			continue
		}
		// The pod that another needs has no rule of its own to show that.
		tied := slices.ContainsFunc(other.Waiting, needsNeighbour)
		for _, pod := range other.Waiting {
			switch {
			case podutils.IsScheduled(pod):
			case (tied || isSpread(pod)) && mayRunOn(pod, spare), outranks(pod, residents) && mayRunOn(pod, released):
				return fmt.Sprintf("NodeClaim %s to take its pods, which could stray to this node", other.Claim.Name)
			case !node.limitKnown && c.hasVolume(pod) && mayRunOn(pod, spare):
				return volumeLimit
			}
		}
	}
	return ""
}

func outranks(pod *corev1.Pod, others []*corev1.Pod) bool {
	return slices.ContainsFunc(others, func(other *corev1.Pod) bool {
		return lo.FromPtr(pod.Spec.Priority) > lo.FromPtr(other.Spec.Priority)
	})
}

func needsNeighbour(pod *corev1.Pod) bool {
	return len(lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution) > 0
}

// isSpread is true for a pod whose rules kube-scheduler does not enforce while its own node is missing. A preference
// gives way, and a spread ignores the zones and nodes that do not exist yet. Only required anti-affinity by node is safe.
func isSpread(pod *corev1.Pod) bool {
	apart := lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity)
	byZone := slices.ContainsFunc(apart.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		return term.TopologyKey != corev1.LabelHostname
	})
	return byZone || len(apart.PreferredDuringSchedulingIgnoredDuringExecution) > 0 || len(pod.Spec.TopologySpreadConstraints) > 0
}
