// Package credential revokes a NodeClaim's join credential once it has served its purpose.
package credential

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
)

// longExpired is the age of a NodeClaim whose credential has certainly expired, so that a restart need not visit it.
const longExpired = 3 * join.CredentialLifetime

// Controller revokes a NodeClaim's credential once the NodeClaim has registered or is being deleted.
type Controller struct {
	Kube  client.Client
	Joins *join.Provider
}

func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	claim := &karpv1.NodeClaim{}
	switch err := c.Kube.Get(ctx, request.NamespacedName, claim); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("getting the NodeClaim: %w", err)
	case !credentialUnneeded(claim):
		return reconcile.Result{}, nil
	}
	if err := c.Joins.Revoke(ctx, request.Name); err != nil {
		return reconcile.Result{}, fmt.Errorf("revoking the join credential: %w", err)
	}
	return reconcile.Result{}, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named("nodeclaim.credential").
		For(&karpv1.NodeClaim{}, builder.WithPredicates(predicate.NewPredicateFuncs(ours), predicate.Funcs{
			CreateFunc: func(e event.CreateEvent) bool {
				return credentialUnneeded(e.Object) && time.Since(e.Object.GetCreationTimestamp().Time) < longExpired
			},
			UpdateFunc: func(e event.UpdateEvent) bool {
				return credentialUnneeded(e.ObjectNew) && !credentialUnneeded(e.ObjectOld)
			},
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 10}).
		Complete(c)
}

func ours(object client.Object) bool {
	return v1alpha1.IsNodeClassRef(object.(*karpv1.NodeClaim).Spec.NodeClassRef)
}

func credentialUnneeded(object client.Object) bool {
	claim := object.(*karpv1.NodeClaim)
	return !claim.DeletionTimestamp.IsZero() || claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeRegistered)
}
