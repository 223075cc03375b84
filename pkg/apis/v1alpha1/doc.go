// Package v1alpha1 holds the UpCloudNodeClass API and the labels and annotations that go with it.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.k8s.upcloud
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	// Group is the API group, and the prefix of our node labels and annotations.
	Group = "karpenter.k8s.upcloud"
	// Kind is the kind that a NodePool's nodeClassRef names.
	Kind = "UpCloudNodeClass"
)

// Core finds the kind in client-go's global scheme.
func init() {
	version := schema.GroupVersion{Group: Group, Version: "v1alpha1"}
	metav1.AddToGroupVersion(scheme.Scheme, version)
	scheme.Scheme.AddKnownTypes(version, &UpCloudNodeClass{}, &UpCloudNodeClassList{})
}

// FirewallHook names the registration hook that waits for a server's firewall rules. Karpenter core puts the name in the
// message of a NodeClaim's Registered condition while the hook is pending.
const FirewallHook = "nodeclaim.firewall"

// IsNodeClassRef reports whether ref names an UpCloudNodeClass rather than another provider's kind.
func IsNodeClassRef(ref *karpv1.NodeClassReference) bool {
	return ref != nil && ref.Group == Group && ref.Kind == Kind
}

func UsesNodeClass(pool *karpv1.NodePool) bool {
	return IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)
}

func ClassNameOf(pool *karpv1.NodePool) string { return pool.Spec.Template.Spec.NodeClassRef.Name }
