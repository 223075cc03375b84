package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// settings are the annotations of a NodePool that users write, and that bear on its nodes.
var settings = []string{v1alpha1.AnnotationMaxHourlyCost, v1alpha1.AnnotationAwake, v1alpha1.AnnotationAwakeUntil}

// apply puts the files' objects into d.after, with the status that the controller would give them.
func (d *differ) apply(ctx context.Context, files *manifests.Set) error {
	pools, remarks, err := files.OwnPools()
	if err != nil {
		return err
	}
	d.Notes = append(d.Notes, remarks...)
	d.Joins.Assume(func(name string) (*corev1.Secret, error) { return files.Secret(d.Options.Namespace, name) })
	stored, err := memclient.All[v1alpha1.UpCloudNodeClass](ctx, d.before)
	if err != nil {
		return err
	}
	classes := map[string]bool{}
	for _, class := range lo.UniqBy(slices.Concat(files.Classes, stored), (*v1alpha1.UpCloudNodeClass).GetName) {
		if classes[class.Name], err = d.applyClass(ctx, files, class); err != nil {
			return fmt.Errorf("%s %s: %w", v1alpha1.Kind, class.Name, err)
		}
	}
	for _, pool := range pools {
		if err := d.applyPool(ctx, files, pool); err != nil {
			return fmt.Errorf("NodePool %s: %w", pool.Name, err)
		}
	}
	all, err := memclient.All[karpv1.NodePool](ctx, d.after)
	for _, pool := range all {
		if v1alpha1.UsesNodeClass(pool) && classes[v1alpha1.ClassNameOf(pool)] {
			d.changed[pool.Name] = true
		}
	}
	return err
}

// applyClass takes a class of the files, or one of the cluster, which changes if the files have the Secret with its user data.
func (d *differ) applyClass(ctx context.Context, files *manifests.Set, class *v1alpha1.UpCloudNodeClass) (changed bool, err error) {
	stored, change := class, Change{Kind: v1alpha1.Kind, Name: class.Name, Fields: []string{}}
	if files.FileOf(class) != "" {
		stored = &v1alpha1.UpCloudNodeClass{}
		if class, change, err = merge(ctx, d, files, class, stored); err != nil {
			return false, err
		}
	}
	secret, err := files.Secret(d.Options.Namespace, lo.FromPtr(class.Spec.UserDataSecretRef).Name)
	edited := change.New || len(change.Fields) > 0
	if err != nil || (!edited && secret == nil) {
		return false, err
	}
	class = class.DeepCopy()
	class.Status = *stored.Status.DeepCopy()
	if class, err = d.Resolve(ctx, class); err != nil {
		return false, d.Advised(err)
	}
	if faults := nodeclass.Faults(class); len(faults) > 0 {
		return false, fmt.Errorf("it would not be ready, so no node could be launched with it: %s: %s", faults[0].Reason, faults[0].Message)
	}
	if secret != nil && !change.New && class.Status.UserDataHash != stored.Status.UserDataHash {
		change.Fields = append(change.Fields, "the content of Secret "+secret.Name)
	} else if !edited {
		return false, nil
	}
	d.Changes = append(d.Changes, change)
	return true, d.after.Put(ctx, class)
}

func (d *differ) applyPool(ctx context.Context, files *manifests.Set, written *karpv1.NodePool) error {
	stored := &karpv1.NodePool{}
	pool, change, err := merge(ctx, d, files, written, stored)
	if err != nil || (!change.New && len(change.Fields) == 0) {
		return err
	}
	if err := cmp.Or(pool.RuntimeValidate(ctx), spend.PoolCap(pool).Err, timetable.Of(pool).Err); err != nil {
		return err
	}
	if !change.New && (stored.Spec.Replicas == nil) != (pool.Spec.Replicas == nil) {
		return errors.New("spec.replicas cannot be added or removed; make a new NodePool")
	}
	if pool.Spec.Replicas != nil && !d.Options.Core.FeatureGates.StaticCapacity {
		return errors.New("it has spec.replicas, and would be ignored; set the chart's settings.featureGates.staticCapacity=true")
	}
	class := &v1alpha1.UpCloudNodeClass{}
	if err := d.after.Get(ctx, client.ObjectKey{Name: v1alpha1.ClassNameOf(pool)}, class); apierrors.IsNotFound(err) {
		return fmt.Errorf("its NodeClass %q is in neither the files nor the cluster", v1alpha1.ClassNameOf(pool))
	} else if err != nil {
		return err
	}
	pool.Status = stored.Status
	if nodeclass.IsReady(class) {
		dryrun.AssumeReady(pool)
	}
	pool.Annotations = lo.Assign(lo.OmitByKeys(stored.Annotations, settings), lo.PickByKeys(pool.Annotations, settings), map[string]string{
		karpv1.NodePoolHashAnnotationKey: pool.Hash(), karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion,
	})
	d.Changes, d.changed[pool.Name] = append(d.Changes, change), true
	return d.after.Put(ctx, pool)
}

// merge returns a copy of an object of the files as the cluster would store it, without a status. It fills in stored, unless
// the object is new.
func merge[T client.Object](ctx context.Context, d *differ, files *manifests.Set, written, stored T) (T, Change, error) {
	kind, err := apiutil.GVKForObject(written, d.before.Scheme())
	change := Change{Kind: kind.Kind, Name: written.GetName(), Fields: []string{}}
	// A typed object would not show which fields are left out.
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	switch err := cmp.Or(err, d.Kube.Client.Get(ctx, client.ObjectKeyFromObject(written), live)); {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		change.New = true
		live.SetUID(types.UID(kind.Kind + " " + change.Name))
	case err != nil:
		return written, change, err
	case live.GetDeletionTimestamp() != nil:
		return written, change, errors.New("it is being deleted; apply it again once it has gone")
	}
	applied, err := manifests.Applied(ctx, files, written, live)
	if err = cmp.Or(err, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, stored)); err != nil {
		return written, change, err
	}
	applied = applied.DeepCopyObject().(T)
	applied.SetUID(live.GetUID())
	applied.SetResourceVersion("")
	applied.SetGeneration(live.GetGeneration())
	if change.New {
		return applied, change, nil
	}
	then, thenErr := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	now, err := runtime.DefaultUnstructuredConverter.ToUnstructured(applied)
	change.Fields = append(change.Fields, differences("spec", then["spec"], now["spec"])...)
	if len(change.Fields) > 0 {
		applied.SetGeneration(live.GetGeneration() + 1)
	}
	change.Fields = append(change.Fields, changedSettings(stored, applied)...)
	return applied, change, cmp.Or(thenErr, err)
}

func changedSettings(then, now metav1.Object) []string {
	return lo.FilterMap(settings, func(key string, _ int) (string, bool) {
		return annotationField(key), then.GetAnnotations()[key] != now.GetAnnotations()[key]
	})
}

func annotationField(key string) string { return "metadata.annotations[" + key + "]" }

// differences returns the paths at which two decoded JSON values differ. A list is one value.
func differences(path string, then, now any) []string {
	if equality.Semantic.DeepEqual(then, now) {
		return nil
	}
	thenFields, _ := then.(map[string]any)
	nowFields, _ := now.(map[string]any)
	keys := slices.Sorted(maps.Keys(lo.Assign(thenFields, nowFields)))
	within := lo.FlatMap(keys, func(key string, _ int) []string { return differences(path+"."+key, thenFields[key], nowFields[key]) })
	return lo.CoalesceSliceOrEmpty(within, []string{path})
}
