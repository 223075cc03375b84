package provisioning

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// This file empties the Nodes that users have marked. Each round plans for all their pods, and takes one step for each Node.

func (c *Controller) anyEvacuation() bool {
	for node := range c.planner.Cluster.Nodes() {
		if node.Node != nil && evacuation.NeedsRounds(node.Node) {
			return true
		}
	}
	return false
}

// evacuate reports its own failures, so that they keep no pending pod from getting a node.
func (c *Controller) evacuate(ctx context.Context, plan *evacuation.Outlook) {
	if !c.anyEvacuation() {
		return
	}
	nodes, pods := &corev1.NodeList{}, &corev1.PodList{}
	for _, list := range []client.ObjectList{nodes, pods} {
		if err := c.planner.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "failed reading the nodes to evacuate")
			return
		}
	}
	for _, step := range evacuation.Steps(plan, lo.ToSlicePtr(nodes.Items), lo.ToSlicePtr(pods.Items), c.planner.Clock.Now()) {
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("Node", klog.KObj(step.Node)))
		if err := c.take(ctx, &step); !isPassing(err) {
			log.FromContext(ctx).Error(err, "failed evacuating a node")
		}
	}
}

// isPassing is true for no error, and for one that a later round need not meet. A PodDisruptionBudget refuses with
// TooManyRequests.
func isPassing(err error) bool {
	return client.IgnoreNotFound(err) == nil || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
}

func (c *Controller) take(ctx context.Context, step *evacuation.Step) error {
	if !equality.Semantic.DeepEqual(step.Stored, step.Node) {
		patch := client.MergeFromWithOptions(step.Stored, client.MergeFromWithOptimisticLock{})
		if err := c.planner.Kube.Patch(ctx, step.Node, patch); err != nil {
			return err
		}
		if step.Stage != evacuation.StateOf(step.Stored).Stage {
			c.reportStage(ctx, step)
		}
		// Evictions begin only once the cache shows the drain, so that no later round can begin another beside it.
		if evacuation.StateOf(step.Stored).Since.Time.IsZero() {
			return nil
		}
	}
	// kube-scheduler would otherwise break up the gaps for large pods with small ones.
	leads := packing.Leads(step.Evict)
	slices.SortStableFunc(step.Evict, func(a, b *corev1.Pod) int { return cmp.Compare(leads[b.UID], leads[a.UID]) })
	var errs []error
	for _, pod := range step.Evict {
		if err := handover.Evict(ctx, c.planner.Kube, pod); err == nil {
			c.publish(pod, corev1.EventTypeNormal, "Evicted", "Evicted, as node "+step.Node.Name+" is being evacuated")
		} else if !isPassing(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (c *Controller) reportStage(ctx context.Context, step *evacuation.Step) {
	event := events.Event{
		InvolvedObject: step.Node, Type: corev1.EventTypeNormal, Reason: "Evacuation" + string(step.Stage), Message: step.Message,
		DedupeValues: []string{string(step.Node.UID), step.Message},
	}
	if step.Stage == "" {
		event.Reason, event.Message = "EvacuationEnded", "the annotation was removed"
	} else if step.Fix != "" {
		event.Type, event.Message = corev1.EventTypeWarning, step.Message+"; "+step.Fix
	}
	log.FromContext(ctx).Info("evacuating a node", "stage", event.Reason, "detail", event.Message)
	c.recorder.Publish(event)
}
