// Package opening opens each new node in stages, so that kube-scheduler puts pods where they were planned: first to
// DaemonSet pods, then to the pods that the node is reserved for, and then to all. kube-scheduler still binds every pod.
//
// The stage and the start of each wait are on the Node, so a new leader carries on where the last one stopped.
package opening

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

const (
	// pollInterval applies only while some node is held.
	pollInterval = 300 * time.Millisecond
	workers      = 8
)

// Controller handles all held nodes in one pass, because they share out the same pending pods.
type Controller struct {
	Kube  client.Client
	Clock clock.PassiveClock
}

// Name also identifies the registration hook in a NodeClaim's Registered condition.
func (*Controller) Name() string { return "node.opening" }

func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	cluster, err := c.read(ctx)
	if err != nil || len(cluster.held) == 0 {
		return reconcile.Result{}, err
	}
	workqueue.ParallelizeUntil(ctx, workers, len(cluster.held), func(i int) {
		node := cluster.held[i]
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("Node", klog.KObj(node.Node)))
		// An error is not returned, as the back-off that follows would delay every other node.
		if err := c.advance(ctx, node, cluster.next(node)); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "failed opening node")
		}
	})
	return reconcile.Result{RequeueAfter: pollInterval}, nil
}

// advance carries out one step for a node.
func (c *Controller) advance(ctx context.Context, node *heldNode, next step) error {
	if err := c.admit(ctx, node.Claim, next.admit); errors.Is(err, errRefused) {
		next = step{stage: reservation.Open, gaveUp: err.Error()}
	} else if err != nil {
		log.FromContext(ctx).Error(err, "failed letting pods onto their node")
	}
	err := c.patch(ctx, node.Node, func(edited *corev1.Node) {
		delete(edited.Annotations, v1alpha1.AnnotationWaitingFor)
		if next.stage == reservation.Open {
			reservation.Release(edited)
			// Core copied this from the NodeClaim, and does not keep it up to date.
			delete(edited.Annotations, v1alpha1.AnnotationReservedFor)
			return
		}
		if next.stage != reservation.StageOf(edited) || reservation.Taint(edited) == nil {
			reservation.Hold(edited, node.Claim, next.stage)
		}
		if taint := reservation.Taint(edited); next.timed && taint.TimeAdded == nil {
			taint.TimeAdded = new(metav1.NewTime(c.Clock.Now()))
		}
		if next.waitingFor != "" {
			metav1.SetMetaDataAnnotation(&edited.ObjectMeta, v1alpha1.AnnotationWaitingFor, next.waitingFor)
		}
	})
	if err == nil && next.gaveUp != "" {
		log.FromContext(ctx).Info("stopped holding node", "reason", next.gaveUp)
	}
	return err
}

// patch fails with a conflict if the node has changed, since a patch replaces all of its taints.
func (c *Controller) patch(ctx context.Context, node *corev1.Node, edit func(*corev1.Node)) error {
	edited := node.DeepCopy()
	edit(edited)
	if equality.Semantic.DeepEqual(node, edited) {
		return nil
	}
	if err := c.Kube.Patch(ctx, edited, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("patching the node's taints, %w", err)
	}
	return nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	pass := func(_ context.Context, object client.Object) []reconcile.Request {
		if node, ok := object.(*corev1.Node); ok && reservation.StageOf(node) != reservation.Open {
			return []reconcile.Request{{}}
		}
		return nil
	}
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(pass)).
		Complete(c)
}
