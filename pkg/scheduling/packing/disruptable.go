package packing

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// Protected reports whether a Node has do-not-disrupt. It is false if the only reason is the paid hour, since that
// protection expires.
func Protected(node *corev1.Node) bool {
	prepaid := lo.HasKey(node.Annotations, v1alpha1.AnnotationPaidUntil) && !lo.HasKey(node.Annotations, v1alpha1.AnnotationParked)
	return node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" && !prepaid
}

// KeptAwakeBy names what keeps a node of a sleeping NodePool, or is "".
func KeptAwakeBy(node *corev1.Node, pods []*corev1.Pod, clk clock.Clock) string {
	if Protected(node) {
		return "its own annotation " + karpv1.DoNotDisruptAnnotationKey
	}
	if pod, found := lo.Find(pods, func(pod *corev1.Pod) bool { return !podutils.IsDisruptable(pod, clk, nil) }); found {
		return fmt.Sprintf("pod %s/%s, which has %s", pod.Namespace, pod.Name, karpv1.DoNotDisruptAnnotationKey)
	}
	return ""
}

// isRunning reports whether a node is ready, and is not about to go.
func isRunning(node *state.StateNode) bool {
	if node.Node == nil || !node.Initialized() || node.MarkedForDeletion() || node.RebootInProgress() {
		return false
	}
	return nodeutils.GetCondition(node.Node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// inService is isRunning for a node that we have not closed.
func inService(node *state.StateNode) bool {
	return isRunning(node) && reservation.StageOf(node.Node) == reservation.Open
}

// budgetOf returns how many of a NodePool's nodes its disruption budgets let be out of service now, and how many are.
func (s *Snapshot) budgetOf(pool *karpv1.NodePool, reason karpv1.DisruptionReason) (allowed, disrupted int) {
	nodes := lo.Filter(s.nodes, func(node *state.StateNode, _ int) bool {
		return node.Initialized() && node.Labels()[karpv1.NodePoolLabelKey] == pool.Name
	})
	return pool.MustGetAllowedDisruptions(s.clock, len(nodes), reason), len(nodes) - lo.CountBy(nodes, inService)
}

// disruptionsAllowed returns how many more of a NodePool's nodes its disruption budgets let go now.
func (s *Snapshot) disruptionsAllowed(pool *karpv1.NodePool, reason karpv1.DisruptionReason) int {
	allowed, disrupted := s.budgetOf(pool, reason)
	return allowed - disrupted
}

// CanDrain reports whether each pod of the named nodes has a place on a ready node, or on a new one. Core's queue waits for
// the new ones only.
func CanDrain(nodes sets.Set[string], results scheduler.Results) bool {
	leaves := func(pod *corev1.Pod) bool { return nodes.Has(pod.Spec.NodeName) }
	needsUnreadyNode := slices.ContainsFunc(results.ExistingNodes, func(node *scheduler.ExistingNode) bool {
		ready := node.Initialized() && !node.RebootReturning()
		return !ready && slices.ContainsFunc(node.Pods, leaves)
	})
	return results.AllNonPendingPodsScheduled() && !needsUnreadyNode
}
