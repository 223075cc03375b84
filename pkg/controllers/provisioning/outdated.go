package provisioning

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// podChange is what has happened to a pod since the snapshot.
type podChange int

const (
	unchanged podChange = iota
	bound
	// gone means deleted, evicted or finished. A pod that takes its place is left to a later round.
	gone
)

// dropOutdated keeps a round from buying nodes for pods that were deleted or bound while it planned. It returns
// errOutdated to have the round repeated. In a busy cluster every plan is a little outdated, so a repeated round goes
// ahead, without the NodeClaims that have lost all their pods.
func (c *Controller) dropOutdated(ctx context.Context, market *packing.Market, plan *packing.Plan) error {
	repeated := c.replanning
	c.replanning = false
	results := plan.Chosen.Results
	if len(results.NewNodeClaims) == 0 {
		return nil
	}
	needsNode := func(pod *corev1.Pod) bool { return c.changeOf(ctx, pod) == unchanged }
	if repeated {
		needed := lo.Filter(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool {
			return slices.ContainsFunc(claim.Pods, needsNode)
		})
		if len(needed) < len(results.NewNodeClaims) {
			results.NewNodeClaims = needed
			plan.Chosen = market.Priced(results)
		}
		return nil
	}
	allNeeded := lo.EveryBy(results.NewNodeClaims, func(claim *scheduler.NodeClaim) bool { return lo.EveryBy(claim.Pods, needsNode) })
	roomFreed := lo.SomeBy(results.ExistingNodes, func(node *scheduler.ExistingNode) bool {
		return slices.ContainsFunc(node.Pods, func(pod *corev1.Pod) bool { return c.changeOf(ctx, pod) == gone })
	})
	if allNeeded && !roomFreed {
		return nil
	}
	c.replanning = true
	return errOutdated
}

// changeOf compares a planned pod with the cache. A pod that cannot be read counts as unchanged.
func (c *Controller) changeOf(ctx context.Context, planned *corev1.Pod) podChange {
	if provisioning.IsVirtualPod(planned) {
		return unchanged
	}
	pod := &corev1.Pod{}
	err := c.planner.Kube.Get(ctx, client.ObjectKeyFromObject(planned), pod, client.UnsafeDisableDeepCopy)
	switch {
	case apierrors.IsNotFound(err):
		return gone
	case err != nil:
		return unchanged
	case pod.UID != planned.UID || !podutils.IsReschedulable(pod):
		return gone
	case pod.Spec.NodeName != planned.Spec.NodeName:
		return bound
	default:
		return unchanged
	}
}
