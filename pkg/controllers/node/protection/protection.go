// Package protection is the only writer of core's do-not-disrupt and do-not-repair annotations.
//
// Each reason to protect a Node leaves a marker beside them. An annotation stays while any of its markers does, and one
// that a user has set is never changed.
package protection

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// fieldOwner must not be renamed, because it is stored in the managed fields of existing Nodes.
const fieldOwner = "karpenter-paid-hour"

// protection is one of Karpenter core's annotations, with the marker annotations that show that this package set it.
type protection struct {
	annotation string
	markers    []string
}

var (
	doNotDisrupt = protection{karpv1.DoNotDisruptAnnotationKey, []string{v1alpha1.AnnotationPaidUntil, v1alpha1.AnnotationParked}}
	doNotRepair  = protection{karpv1.DoNotRepairAnnotationKey, []string{v1alpha1.AnnotationInterruptionHeld}}
)

// change sets one of a protection's markers, or removes it if the value is "".
type change struct {
	protection
	marker, value string
}

// Prepay protects a Node from disruption during its paid hour, which ends at until. The zero time removes that
// protection. It reports whether the Node had to change. A conflict error means that the Node has changed since it was
// read.
func Prepay(ctx context.Context, kube client.Writer, node *corev1.Node, until time.Time) (bool, error) {
	var value string
	if !until.IsZero() {
		value = until.UTC().Format(time.RFC3339)
	}
	return apply(ctx, kube, node, change{doNotDisrupt, v1alpha1.AnnotationPaidUntil, value})
}

// Park protects the Node of a stopped server from disruption and repair, or removes that protection.
func Park(ctx context.Context, kube client.Writer, node *corev1.Node, parked bool) error {
	var value string
	if parked {
		value = "true"
	}
	_, err := apply(ctx, kube, node,
		change{doNotDisrupt, v1alpha1.AnnotationParked, value}, change{doNotRepair, v1alpha1.AnnotationInterruptionHeld, value})
	return err
}

func apply(ctx context.Context, kube client.Writer, stored *corev1.Node, changes ...change) (bool, error) {
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.value == "" && !lo.HasKey(stored.Annotations, c.marker) })
	if len(changes) == 0 {
		return false, nil
	}
	annotations := lo.Assign(stored.Annotations)
	leftToUser := false
	for _, c := range changes {
		delete(annotations, c.marker)
		switch {
		case c.setByUser(stored):
			annotations = lo.OmitByKeys(annotations, c.markers)
			leftToUser = true
		case c.value != "":
			annotations[c.annotation] = "true"
			annotations[c.marker] = c.value
		case !c.hasMarker(annotations):
			delete(annotations, c.annotation)
		}
	}
	if maps.Equal(annotations, stored.Annotations) {
		return false, nil
	}
	node := stored.DeepCopy()
	node.Annotations = annotations
	if leftToUser {
		// While this package is listed as a field owner, the user could not remove the annotation by server-side apply.
		ours := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldOwner }
		node.ManagedFields = slices.DeleteFunc(node.ManagedFields, ours)
	}
	// The lock catches an annotation that a user has set since the Node was read.
	patch := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})
	if err := kube.Patch(ctx, node, patch, client.FieldOwner(fieldOwner)); err != nil {
		return true, fmt.Errorf("annotating Node %s, %w", stored.Name, err)
	}
	return true, nil
}

func (p protection) hasMarker(annotations map[string]string) bool {
	return slices.ContainsFunc(p.markers, func(marker string) bool {
		if marker == v1alpha1.AnnotationInterruptionHeld {
			// At registration core copies this one from the NodeClaim, where its value is a reason. That is no marker.
			return annotations[marker] == "true"
		}
		return lo.HasKey(annotations, marker)
	})
}

// setByUser reports whether the Node has the annotation and someone else has set it, whether or not this package has too.
func (p protection) setByUser(node *corev1.Node) bool {
	value, set := node.Annotations[p.annotation]
	if !set {
		return false
	}
	if value != "true" || !p.hasMarker(node.Annotations) {
		return true
	}
	// The API server records who wrote each field. This package always writes a marker with the annotation, so a field
	// manager that wrote the annotation without a marker is someone else.
	return slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		wrote := func(annotation string) bool {
			return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+annotation+`"`))
		}
		return entry.Manager != fieldOwner && wrote(p.annotation) && !slices.ContainsFunc(p.markers, wrote)
	})
}
