package why

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// daemonSetPod explains a pod of a DaemonSet that is not bound.
func (e *explainer) daemonSetPod(ctx context.Context, pod *corev1.Pod) (Reason, error) {
	snapshot, err := e.World.Snapshot(ctx)
	if err != nil {
		return Reason{}, err
	}
	crowding, err := snapshot.Crowding(ctx)
	node, found := lo.Find(crowding.Nodes, func(node *packing.CrowdedNode) bool {
		return slices.ContainsFunc(node.Daemons, func(other *corev1.Pod) bool { return other.UID == pod.UID })
	})
	const wait = "wait a few minutes; the NodePool's disruption budgets and any PodDisruptionBudgets set the pace"
	switch {
	case found && node.Obstacle != nil:
		cause, fix := advice.Of(node.Obstacle, "")
		return because(DaemonSetPod, "no room can be made for it on node %s, as %s", node.Name(), cause).fixedBy("%s", fix), err
	case found && node.TooSmall:
		return because(DaemonSetPod, "node %s is too small for its DaemonSets, and is deleted once its pods have other nodes", node.Name()).
			fixedBy(wait), err
	case found && len(node.Leaving) > 0:
		return because(DaemonSetPod, "to make room for it, %s must leave node %s, once another node is ready",
			namesOf(node.Leaving), node.Name()).fixedBy(wait), err
	default:
		return because(DaemonSetPod, "it belongs to a DaemonSet, so it can run on one node only, and no node is bought for it%s",
			schedulerSays(pod)).
			fixedBy("if that lasts, look at its node; room is made only on the running nodes of NodePools"), err
	}
}
