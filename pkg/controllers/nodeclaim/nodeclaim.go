// Package nodeclaim has what the controllers that annotate NodeClaims have in common.
package nodeclaim

import (
	"context"
	"maps"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/samber/lo"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

type reconciler = reconcile.ObjectReconciler[*karpv1.NodeClaim]

// ClassEdits lets through a change of a NodeClass's spec, and not of its status.
var ClassEdits = predicate.GenerationChangedPredicate{}

// Register reconciles a NodeClaim when it changes, and when its NodeClass does in a way that passes the filters.
func Register(m manager.Manager, name string, workers int, r reconciler, only ...predicate.Predicate) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(name).
		For(&karpv1.NodeClaim{}).
		Watches(&v1alpha1.UpCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(m.GetClient()), builder.WithPredicates(only...)).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter(), MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), r))
}

// ClassOf returns a NodeClaim's NodeClass, or an empty one with the error.
func ClassOf(ctx context.Context, kube client.Reader, claim *karpv1.NodeClaim) (*v1alpha1.UpCloudNodeClass, error) {
	class := &v1alpha1.UpCloudNodeClass{}
	return class, kube.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class)
}

// Annotate sets annotations on a NodeClaim, and then removes those with the given keys. It writes only if that changes
// something, and leaves the result in the NodeClaim.
func Annotate(ctx context.Context, kube client.Writer, claim *karpv1.NodeClaim, set map[string]string, remove ...string) error {
	stored := claim.DeepCopy()
	claim.Annotations = lo.OmitByKeys(lo.Assign(claim.Annotations, set), remove)
	if maps.Equal(claim.Annotations, stored.Annotations) {
		return nil
	}
	return kube.Patch(ctx, claim, client.MergeFrom(stored))
}
