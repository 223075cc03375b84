package v1alpha1

import (
	"context"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// ClassOfClaim maps a NodeClaim to its UpCloudNodeClass, for a watch.
func ClassOfClaim(_ context.Context, object client.Object) []reconcile.Request {
	claim, ok := object.(*karpv1.NodeClaim)
	if !ok || !IsNodeClassRef(claim.Spec.NodeClassRef) {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}}}
}

// IsLive reports whether a NodeClaim is ours, has been launched and is not being deleted.
func IsLive(claim *karpv1.NodeClaim) bool {
	return IsNodeClassRef(claim.Spec.NodeClassRef) && claim.Status.ProviderID != "" && claim.DeletionTimestamp.IsZero()
}

// GrownDiskGB returns the size of a NodeClaim's root disk if it was grown, and otherwise 0.
func GrownDiskGB(claim *karpv1.NodeClaim) int {
	size, _ := strconv.Atoi(claim.Annotations[AnnotationRootDiskSize])
	return size
}
