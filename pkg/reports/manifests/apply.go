package manifests

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

// Applied returns one of the Set's classes or pools as it would be stored after `kubectl apply`, which keeps the fields that
// the last apply did not set. An object that kubectl has not applied before is taken to be replaced by the file's, since Helm and
// server-side apply remove what the file no longer has.
func Applied[T client.Object](ctx context.Context, m *Set, object T, live *unstructured.Unstructured) (T, error) {
	last := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if last == "" {
		return object, nil
	}
	merged, err := merge([]byte(last), m.written[object], live)
	if err != nil {
		return object, fmt.Errorf("%s: merging it with the cluster's: %w", m.origins[object], err)
	}
	applied, flaws := admit(ctx, merged, reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object))
	if !allTolerated(flaws) || applied == nil {
		return object, errors.Join(lo.Map(flaws, func(f Flaw, _ int) error {
			return fmt.Errorf("%s: with the fields that the cluster's keeps: %s", m.origins[object], f.Message)
		})...)
	}
	return applied.(T), nil
}

func merge(last, written []byte, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	current, err := live.MarshalJSON()
	if err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(last, written, current)
	if err != nil {
		return nil, err
	}
	text, err := jsonpatch.MergePatch(current, patch)
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	return merged, merged.UnmarshalJSON(text)
}

// Secret returns the files' Secret with a name, as the API server would store it, or nil. One with no namespace is taken to be
// in any.
func (m *Set) Secret(namespace, name string) (*corev1.Secret, error) {
	found, _, _ := lo.FindLastIndexOf(m.secrets, func(secret *unstructured.Unstructured) bool {
		return secret.GetName() == name && (secret.GetNamespace() == "" || secret.GetNamespace() == namespace)
	})
	if found == nil {
		return nil, nil
	}
	secret := &corev1.Secret{}
	// The error may quote the content.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, secret) != nil {
		return nil, fmt.Errorf("%s: its data must be in base64, and its stringData must be text", m.origins[found])
	}
	secret.Data = lo.Assign(secret.Data, lo.MapValues(secret.StringData, func(text, _ string) []byte { return []byte(text) }))
	return secret, nil
}

// OwnPools returns the NodePools that use an UpCloudNodeClass, and a remark on each that is another provider's. It fails for one
// whose reference looks like a slip.
func (m *Set) OwnPools() (own []*karpv1.NodePool, remarks []string, err error) {
	for _, pool := range m.Pools {
		if v1alpha1.UsesNodeClass(pool) {
			own = append(own, pool)
			continue
		}
		// A pool that has AWS's own kind of class is taken to be meant for AWS.
		if slips := mistakes.InClassRef(pool, nil); len(slips) > 0 && pool.Spec.Template.Spec.NodeClassRef.Kind != "EC2NodeClass" {
			return nil, nil, fmt.Errorf("%s: %s", m.origins[pool], slips[0].Message())
		}
		remarks = append(remarks, fmt.Sprintf("%s is passed over, as it uses another provider's %s.",
			m.origins[pool], pool.Spec.Template.Spec.NodeClassRef.Kind))
	}
	return own, remarks, nil
}
