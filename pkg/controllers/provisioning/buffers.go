package provisioning

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// updateBuffers tells each CapacityBuffer where its placeholder pods went, and keeps the nodes that hold any from being
// removed as empty.
func (c *Controller) updateBuffers(ctx context.Context, results scheduler.Results) {
	c.planner.KeepHeadroom(results)
	if err := c.setBufferConditions(ctx, results); err != nil {
		log.FromContext(ctx).Error(err, "updating CapacityBuffer provisioning status")
	}
}

func (c *Controller) setBufferConditions(ctx context.Context, results scheduler.Results) error {
	buffers := &autoscaling.CapacityBufferList{}
	if err := c.planner.Kube.List(ctx, buffers); err != nil {
		return err
	}
	onNode := func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods }
	onClaim := func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod { return claim.Pods }
	existing := lo.CountValuesBy(lo.FlatMap(results.ExistingNodes, onNode), headroom.BufferOf)
	bought := lo.CountValuesBy(lo.FlatMap(results.NewNodeClaims, onClaim), headroom.BufferOf)
	asleep := lo.MapValues(c.sleepers, func(sleep *packing.AsleepError, _ *corev1.Pod) error { return sleep })
	unplaced := lo.Assign(results.PodErrors, asleep)
	failed := lo.GroupBy(lo.Keys(unplaced), headroom.BufferOf)
	var errs []error
	for _, stored := range lo.ToSlicePtr(buffers.Items) {
		if err := timetable.Of(stored).Err; err != nil {
			c.publish(stored, corev1.EventTypeWarning, string(mistakes.InvalidTimetable), err.Error())
		}
		key := client.ObjectKeyFromObject(stored)
		condition, known := provisioningCondition(stored, existing[key], bought[key], len(failed[key]))
		if !known {
			continue
		}
		if pods := failed[key]; len(pods) > 0 {
			first := lo.MinBy(pods, func(a, b *corev1.Pod) bool { return a.Name < b.Name })
			condition.Message += fmt.Sprintf(": %.500v", unplaced[first])
		}
		buffer := stored.DeepCopy()
		if changed := meta.SetStatusCondition(&buffer.Status.Conditions, condition); changed {
			patch := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})
			errs = append(errs, c.planner.Kube.Status().Patch(ctx, buffer, patch))
		}
	}
	return errors.Join(errs...)
}

// provisioningCondition takes the counts of a buffer's pods that fit on existing nodes, need new ones, and fit nowhere.
// It returns false if the round did not cover all of them. The reasons, and the start of each message, are core's, as users match them.
func provisioningCondition(buffer *autoscaling.CapacityBuffer, existing, bought, failed int) (metav1.Condition, bool) {
	condition := metav1.Condition{
		Type: autoscaling.ProvisioningCondition, Status: metav1.ConditionFalse, ObservedGeneration: buffer.Generation,
	}
	wanted := int(lo.FromPtr(buffer.Status.Replicas))
	switch {
	case !meta.IsStatusConditionTrue(buffer.Status.Conditions, autoscaling.ReadyForProvisioningCondition):
		condition.Reason = "NotReadyForProvisioning"
		condition.Message = "Buffer is not ReadyForProvisioning"
	case wanted == 0:
		condition.Reason = "BufferEmpty"
		condition.Message = "Buffer has zero desired replicas"
	case bought+failed > 0:
		condition.Reason = "RequiresNewCapacity"
		condition.Message = fmt.Sprintf("%d/%d virtual pods required new capacity, %d failed", bought, wanted, failed)
	case existing == wanted:
		condition.Status = metav1.ConditionTrue
		condition.Reason = "FitsExistingCapacity"
		condition.Message = fmt.Sprintf("All %d virtual pods fit on existing capacity", wanted)
	default:
		return condition, false
	}
	return condition, true
}
