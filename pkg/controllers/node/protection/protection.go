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

// guard is one of Karpenter core's annotations, with the marker annotations that show that this package set it.
type guard struct {
	annotation string
	markers    []string
}

var (
	disruption = guard{karpv1.DoNotDisruptAnnotationKey, []string{v1alpha1.AnnotationPaidUntil, v1alpha1.AnnotationParked}}
	repair     = guard{karpv1.DoNotRepairAnnotationKey, []string{v1alpha1.AnnotationInterruptionHeld}}
)

// mark is the wanted value of a marker, where "" is none.
type mark struct {
	guard
	marker, value string
}

// Prepay protects a Node from disruption during its paid hour, which ends at until. The zero time removes that
// protection. It reports whether the Node had to change. A conflict error means that the Node has changed since it was
// read.
func Prepay(ctx context.Context, kube client.Writer, node *corev1.Node, until time.Time) (bool, error) {
	return apply(ctx, kube, node, mark{disruption, v1alpha1.AnnotationPaidUntil, lo.Ternary(until.IsZero(), "", until.UTC().Format(time.RFC3339))})
}

// Park protects the Node of a stopped server from disruption and repair, or removes that protection.
func Park(ctx context.Context, kube client.Writer, node *corev1.Node, parked bool) error {
	value := lo.Ternary(parked, "true", "")
	_, err := apply(ctx, kube, node, mark{disruption, v1alpha1.AnnotationParked, value}, mark{repair, v1alpha1.AnnotationInterruptionHeld, value})
	return err
}

func apply(ctx context.Context, kube client.Writer, stored *corev1.Node, marks ...mark) (bool, error) {
	marks = slices.DeleteFunc(marks, func(m mark) bool { return m.value == "" && !lo.HasKey(stored.Annotations, m.marker) })
	if len(marks) == 0 {
		return false, nil
	}
	annotations, yielded := lo.Assign(stored.Annotations), false
	for _, m := range marks {
		delete(annotations, m.marker)
		switch {
		case m.foreign(stored):
			annotations, yielded = lo.OmitByKeys(annotations, m.markers), true
		case m.value != "":
			annotations[m.annotation], annotations[m.marker] = "true", m.value
		case !m.marked(annotations):
			delete(annotations, m.annotation)
		}
	}
	if maps.Equal(annotations, stored.Annotations) {
		return false, nil
	}
	node := stored.DeepCopy()
	node.Annotations = annotations
	if yielded {
		// While this package is listed as a field owner, the user could not remove the annotation by server-side apply.
		node.ManagedFields = slices.DeleteFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldOwner })
	}
	// The lock catches an annotation that a user has set since the Node was read.
	if err := kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), client.FieldOwner(fieldOwner)); err != nil {
		return true, fmt.Errorf("annotating Node %s, %w", stored.Name, err)
	}
	return true, nil
}

func (g guard) marked(annotations map[string]string) bool {
	return slices.ContainsFunc(g.markers, func(marker string) bool {
		// At registration core copies this one from the NodeClaim, where its value is a reason.
		return lo.HasKey(annotations, marker) && (marker != v1alpha1.AnnotationInterruptionHeld || annotations[marker] == "true")
	})
}

// foreign reports whether the Node has the annotation and someone else has set it, whether or not this package has too.
func (g guard) foreign(node *corev1.Node) bool {
	value, set := node.Annotations[g.annotation]
	// The API server records who wrote each field. This package always writes a marker with the annotation, so a field
	// manager that wrote the annotation without a marker is someone else.
	return set && (value != "true" || !g.marked(node.Annotations) || slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldOwner && wrote(entry, g.annotation) && !slices.ContainsFunc(g.markers, func(marker string) bool { return wrote(entry, marker) })
	}))
}

func wrote(entry metav1.ManagedFieldsEntry, annotation string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+annotation+`"`))
}
