package lifecycle

import (
	"context"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// registerDeadline adds a controller that ends a NodeClaim's initialisation timeout as soon as it has initialised. It
// watches rather than polls, because a reboot resets the Initialized condition and a poll could miss it.
func (c *Controller) registerDeadline(m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named("nodeclaim.deadline").
		For(&karpv1.NodeClaim{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
			claim, ok := object.(*karpv1.NodeClaim)
			return ok && lo.HasKey(claim.Annotations, v1alpha1.AnnotationAwaitsInitialization) &&
				claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeInitialized)
		}))).
		Complete(reconcile.AsReconciler(c.Kube, deadlineLifter{c}))
}

type deadlineLifter struct{ controller *Controller }

func (l deadlineLifter) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	return reconcile.Result{}, client.IgnoreNotFound(l.controller.annotate(ctx, claim, v1alpha1.AnnotationAwaitsInitialization, ""))
}
