package v1alpha1

import karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

// UsesNodeClass reports whether a NodePool refers to an UpCloudNodeClass.
func UsesNodeClass(pool *karpv1.NodePool) bool {
	return IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)
}

// ClassNameOf returns the name of the NodeClass that a NodePool refers to.
func ClassNameOf(pool *karpv1.NodePool) string { return pool.Spec.Template.Spec.NodeClassRef.Name }
