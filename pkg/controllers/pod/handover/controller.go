// Package handover ends each handover: it evicts the old pod once the new one is ready, or gives the old pod back.
//
// It runs even when startBeforeEvict is off, so that turning that off leaves no pod behind.
package handover

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/karpenter/pkg/events"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
)

const pollInterval = time.Second

type Controller struct {
	Kube     client.Client
	Clock    clock.Clock
	Recorder events.Recorder
}

func (*Controller) Name() string { return "pod.handover" }

func (c *Controller) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if !handover.UnderWay(pod) {
		return reconcile.Result{}, nil
	}
	// An error is not returned, as the back-off that follows would keep the extra pod for longer.
	if err := c.advance(ctx, pod); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		log.FromContext(ctx).Error(err, "failed ending a handover")
		return reconcile.Result{RequeueAfter: 10 * pollInterval}, nil
	}
	return reconcile.Result{RequeueAfter: pollInterval}, nil
}

func (c *Controller) advance(ctx context.Context, pod *corev1.Pod) error {
	now := c.Clock.Now()
	if handover.Orphaned(pod) {
		return handover.GiveUp(ctx, c.Kube, pod, now)
	}
	workload, err := handover.WorkloadOf(ctx, c.Kube, pod)
	if workload == nil {
		// Kubernetes deletes the pod with its Deployment.
		return err
	}
	if !workload.Wanted() {
		return c.Kube.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
	}
	spared, err := workload.Spares(ctx, pod, now)
	if err != nil {
		return err
	}
	deadline := workload.Deadline(handover.RecordOf(pod))
	overdue := !now.Before(deadline)
	// On a node that goes in any case, the new pod keeps its head start. A budget may take a moment to count that pod.
	due := spared || (overdue && !handover.NodeDeleted(ctx, c.Kube, pod).IsZero())
	if due && podutils.IsEvictable(pod, c.Clock, nil) && handover.Evict(ctx, c.Kube, pod) == nil {
		c.publish(pod, corev1.EventTypeNormal, "Evicted", "Evicted, as its node is being drained and its Deployment has a new pod")
		return nil
	}
	if !overdue {
		c.publish(pod, corev1.EventTypeNormal, "StartingSuccessor", fmt.Sprintf(
			"Keeps running until Deployment %s has a new ready pod, or until %s", workload.Name, deadline.UTC().Format(time.RFC3339)))
		return nil
	}
	if err := handover.GiveUp(ctx, c.Kube, pod, now); err != nil {
		return err
	}
	log.FromContext(ctx).Info("gave up waiting for a new pod", "Deployment", workload.Name)
	c.publish(pod, corev1.EventTypeWarning, "SuccessorNotReady", fmt.Sprintf(
		"Deployment %s got no new ready pod within its progressDeadlineSeconds. This pod stays, unless its node must go", workload.Name))
	return nil
}

func (c *Controller) publish(pod *corev1.Pod, kind, reason, message string) {
	c.Recorder.Publish(events.Event{
		InvolvedObject: pod, Type: kind, Reason: reason, Message: message, DedupeValues: []string{string(pod.UID)},
	})
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	underWay := predicate.NewPredicateFuncs(func(object client.Object) bool { return handover.UnderWay(object.(*corev1.Pod)) })
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&corev1.Pod{}, builder.WithPredicates(underWay)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
