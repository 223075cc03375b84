// Package hash stamps each NodeClass with its hash, and carries NodeClaims over from one hash version to the next.
package hash

import (
	"context"
	"fmt"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Controller keeps the hash annotations current.
type Controller struct {
	kube client.Client
}

func NewController(kube client.Client) *Controller { return &Controller{kube: kube} }

func (*Controller) Name() string { return "nodeclass.hash" }

// Reconcile updates the NodeClaims' hashes before the NodeClass's. After a crash in between, the NodeClass's old hash
// is still there to tell which of the remaining NodeClaims had drifted.
func (c *Controller) Reconcile(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (reconcile.Result, error) {
	claims := &karpv1.NodeClaimList{}
	// Only the name is matched. With the group and kind too, the cache may use their index, and scan every NodeClaim.
	ofClass := client.MatchingFields{"spec.nodeClassRef.name": class.Name}
	if err := c.kube.List(ctx, claims, ofClass, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing NodeClaims, %w", err)
	}
	hash := class.Hash()
	for i := range claims.Items {
		if !v1alpha1.IsNodeClassRef(claims.Items[i].Spec.NodeClassRef) || !outdated(&claims.Items[i]) {
			continue
		}
		claim := claims.Items[i].DeepCopy()
		if err := c.stamp(ctx, claim, migrated(claim, class, hash)); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, c.stamp(ctx, class, hash)
}

// migrated returns the class's hash for a claim that was up to date. A drifted one keeps its old hash, which no new
// hash equals.
func migrated(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass, hash string) string {
	old := claim.Annotations[v1alpha1.AnnotationHash]
	condition := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDrifted)
	markedDrifted := condition.IsTrue() && condition.Reason == v1alpha1.DriftNodeClass
	sameVersion := claim.Annotations[v1alpha1.AnnotationHashVersion] == class.Annotations[v1alpha1.AnnotationHashVersion]
	hashDiffers := old != "" && sameVersion && old != class.Annotations[v1alpha1.AnnotationHash]
	if markedDrifted || hashDiffers {
		return old
	}
	return hash
}

func (c *Controller) stamp(ctx context.Context, object client.Object, hash string) error {
	annotations := lo.Assign(object.GetAnnotations(), map[string]string{
		v1alpha1.AnnotationHash: hash, v1alpha1.AnnotationHashVersion: v1alpha1.HashVersion,
	})
	if equality.Semantic.DeepEqual(annotations, object.GetAnnotations()) {
		return nil
	}
	patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
	object.SetAnnotations(annotations)
	return client.IgnoreNotFound(c.kube.Patch(ctx, object, patch))
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	isOutdated := predicate.NewPredicateFuncs(func(object client.Object) bool {
		claim, ok := object.(*karpv1.NodeClaim)
		return ok && outdated(claim)
	})
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&v1alpha1.UpCloudNodeClass{}).
		// A claim with an old hash may also come later, from a backup or from an old leader during the upgrade.
		Watches(&karpv1.NodeClaim{}, handler.EnqueueRequestsFromMapFunc(v1alpha1.ClassOfClaim), builder.WithPredicates(isOutdated)).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter()}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func outdated(claim *karpv1.NodeClaim) bool {
	return claim.Status.ProviderID != "" && claim.Annotations[v1alpha1.AnnotationHashVersion] != v1alpha1.HashVersion
}
