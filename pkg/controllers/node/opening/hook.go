package opening

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

var _ cloudprovider.NodeLifecycleHook = (*Controller)(nil)

// Registered cordons a new node, before Karpenter core lifts the taint that it joined with. A node without that taint
// has been open before, and one that is cordoned already is someone else's to open.
func (c *Controller) Registered(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.NodeLifecycleHookResult, error) {
	var result cloudprovider.NodeLifecycleHookResult
	node, err := nodeclaimutils.NodeForNodeClaim(ctx, c.Kube, claim)
	if err != nil {
		return result, err
	}
	if !isUnregistered(node) || node.Spec.Unschedulable {
		return result, nil
	}
	err = c.patch(ctx, node, func(node *corev1.Node) { reservation.Hold(node, claim, reservation.ForDaemonSets) })
	if apierrors.IsConflict(err) {
		result.RequeueAfter = time.Second
		return result, nil
	}
	return result, err
}

func isUnregistered(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.UnregisteredNoExecuteTaint) })
}
