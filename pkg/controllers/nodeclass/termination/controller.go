// Package termination keeps a NodeClass until its NodeClaims are gone. It never calls UpCloud, so an outage cannot
// block a deletion.
package termination

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Controller adds and removes the finalizer.
type Controller struct {
	kube     client.Client
	recorder events.Recorder
}

func NewController(kube client.Client, recorder events.Recorder) *Controller {
	return &Controller{kube: kube, recorder: recorder}
}

func (*Controller) Name() string { return "nodeclass.termination" }

// Reconcile brings the finalizer in line with the class's state.
func (c *Controller) Reconcile(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (reconcile.Result, error) {
	stored := class.DeepCopy()
	change := controllerutil.AddFinalizer
	if !class.DeletionTimestamp.IsZero() {
		claims := &karpv1.NodeClaimList{}
		if err := c.kube.List(ctx, claims, nodeclaimutils.ForNodeClass(class)); err != nil {
			return reconcile.Result{}, fmt.Errorf("listing NodeClaims, %w", err)
		}
		if len(claims.Items) > 0 {
			names := lo.Map(claims.Items, func(claim karpv1.NodeClaim, _ int) string { return claim.Name })
			c.recorder.Publish(events.Event{
				InvolvedObject: class, Type: corev1.EventTypeNormal, Reason: "WaitingOnNodeClaims",
				Message: "Waiting for NodeClaims to be deleted: " + pretty.Slice(names, 5), DedupeValues: []string{string(class.UID)},
			})
			return reconcile.Result{RequeueAfter: 10 * time.Minute}, nil
		}
		change = controllerutil.RemoveFinalizer
	}
	if !change(class, v1alpha1.TerminationFinalizer) {
		return reconcile.Result{}, nil
	}
	err := c.kube.Patch(ctx, class, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&v1alpha1.UpCloudNodeClass{}).
		Watches(&karpv1.NodeClaim{}, handler.EnqueueRequestsFromMapFunc(v1alpha1.ClassOfClaim), builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: func(event.UpdateEvent) bool { return false },
		})).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter()}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
