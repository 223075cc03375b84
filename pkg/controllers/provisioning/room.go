package provisioning

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// This file makes room on running nodes for the pods of DaemonSets. A round plans for the pods that must leave as it does
// for pending ones, and evicts them once it finds a running node for each.

func (c *Controller) anyDaemonWaiting(ctx context.Context) bool {
	pods := &corev1.PodList{}
	err := c.planner.Kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": ""}, client.UnsafeDisableDeepCopy)
	return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return daemons.WaitsOn(&pod) != "" })
}

// crowded reports its own failures, so that they keep no pending pod from getting a node. The snapshot may be nil.
func (c *Controller) crowded(ctx context.Context, snapshot *packing.Snapshot) packing.Crowding {
	if snapshot == nil {
		return packing.Crowding{}
	}
	crowding, err := snapshot.Crowding(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "failed planning room for DaemonSets")
	}
	for _, node := range crowding.Nodes {
		if node.Obstacle != nil {
			c.publish(node.Daemons[0], corev1.EventTypeWarning, "NoRoom", "Cannot make room for the pod, as "+node.Obstacle.Error())
		}
	}
	return crowding
}

func (c *Controller) makeRoom(ctx context.Context, nodes []*packing.CrowdedNode) {
	for _, node := range nodes {
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("Node", klog.KObj(node.Node), "Pod", klog.KObj(node.Daemons[0])))
		act := c.evict
		if node.TooSmall {
			act = c.remove
		}
		if err := act(ctx, node); !isPassing(err) {
			log.FromContext(ctx).Error(err, "failed making room for a DaemonSet")
		}
	}
}

// evict cordons the node first, so that only the DaemonSet can take the room. controllers/node/opening opens it again.
func (c *Controller) evict(ctx context.Context, node *packing.CrowdedNode) error {
	if reservation.StageOf(node.Node) == reservation.Open {
		// A pod that an admission policy keeps in place would have its node cordoned again and again.
		for _, pod := range node.Leaving {
			if err := handover.Evict(ctx, c.planner.Kube, pod, client.DryRunAll); err != nil {
				return err
			}
		}
		held := node.Node.DeepCopy()
		reservation.Hold(held, node.NodeClaim, reservation.ForDaemonSets)
		patch := client.MergeFromWithOptions(node.Node, client.MergeFromWithOptimisticLock{})
		if err := c.planner.Kube.Patch(ctx, held, patch); err != nil {
			return fmt.Errorf("cordoning the node, %w", err)
		}
	}
	for _, pod := range node.Leaving {
		if err := handover.Evict(ctx, c.planner.Kube, pod); err != nil {
			return err
		}
		log.FromContext(ctx).Info("evicted a pod to make room for a DaemonSet", "evicted", klog.KObj(pod))
		c.publish(pod, corev1.EventTypeNormal, "Evicted",
			fmt.Sprintf("Evicted to make room for DaemonSet pod %s", klog.KObj(node.Daemons[0])))
	}
	return nil
}

// remove has core drain and delete a node.
func (c *Controller) remove(ctx context.Context, node *packing.CrowdedNode) error {
	if err := departure.Delete(ctx, c.planner.Kube, node.NodeClaim, "it was too small for its DaemonSets"); err != nil {
		return fmt.Errorf("deleting the NodeClaim, %w", err)
	}
	// The next round must count it against the budgets, even if the cache lags.
	c.planner.Cluster.MarkForDeletion(node.ProviderID())
	log.FromContext(ctx).Info("deleted a node that is too small for its DaemonSets")
	c.publish(node.NodeClaim, corev1.EventTypeNormal, "TooSmall",
		fmt.Sprintf("Deleted, as the node has no room for DaemonSet pod %s even when empty", klog.KObj(node.Daemons[0])))
	return nil
}

func (c *Controller) publish(object client.Object, kind, reason, message string) {
	c.recorder.Publish(events.Event{
		InvolvedObject: object, Type: kind, Reason: reason, Message: message, DedupeValues: []string{string(object.GetUID())},
	})
}
