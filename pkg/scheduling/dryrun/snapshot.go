package dryrun

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Snapshot stands in for the controller's cache. It lists each kind once, when that is first read, and answers from
// memory after that. Like the cache it selects by fields that the API server cannot. It is safe for concurrent use.
type Snapshot struct {
	client.Client
	// source is nil for an empty cluster.
	source client.Reader

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]*store
}

// store holds the objects of one kind.
type store struct {
	objects []client.Object
	byKey   map[client.ObjectKey]client.Object
	// byField is filled for a field when it is first selected on.
	byField map[string]map[string][]client.Object
}

// Of returns a snapshot of a cluster, or a copy of another snapshot. A kind that the cluster lacks reads as empty.
func Of(kube client.Client) *Snapshot {
	s := Empty(kube)
	s.source = kube
	return s
}

// Empty returns a snapshot with no objects. It takes only the scheme from kube.
func Empty(kube client.Client) *Snapshot {
	return &Snapshot{Client: client.NewDryRunClient(kube), kinds: map[schema.GroupVersionKind]*store{}}
}

// Replace makes the list's items the only objects of their kind.
func (s *Snapshot) Replace(list client.ObjectList) error {
	kind, err := s.itemKind(list)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds[kind], err = newStore(list)
	return err
}

// Add puts objects beside those that are there. An object whose name is taken is left out.
func (s *Snapshot) Add(ctx context.Context, objects ...client.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		kind, err := s.GroupVersionKindFor(object)
		if err != nil {
			return err
		}
		found, err := s.load(ctx, kind)
		if err != nil {
			return err
		}
		found.add(object)
	}
	return nil
}

// Get copies one object.
func (s *Snapshot) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	kind, err := s.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found, err := s.load(ctx, kind)
	if err != nil {
		return err
	}
	// Core gives a namespace when it reads a PersistentVolume, which has none.
	stored := lo.CoalesceOrEmpty(found.byKey[key], found.byKey[client.ObjectKey{Name: key.Name}])
	if stored == nil {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		return apierrors.NewNotFound(resource.GroupResource(), key.Name)
	}
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(stored.DeepCopyObject()).Elem())
	return nil
}

// List selects by namespace, by labels, and by the exact value of any field that holds text.
func (s *Snapshot) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	kind, err := s.itemKind(list)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found, err := s.load(ctx, kind)
	if err != nil {
		return err
	}
	o := (&client.ListOptions{}).ApplyOptions(options)
	candidates, err := found.matching(lo.CoalesceOrEmpty(o.FieldSelector, fields.Everything()))
	if err != nil {
		return err
	}
	return meta.SetList(list, lo.FilterMap(candidates, func(object client.Object, _ int) (runtime.Object, bool) {
		if (o.Namespace != "" && object.GetNamespace() != o.Namespace) || (o.LabelSelector != nil && !o.LabelSelector.Matches(labels.Set(object.GetLabels()))) {
			return nil, false
		}
		if lo.FromPtr(o.UnsafeDisableDeepCopy) {
			return object, true
		}
		return object.DeepCopyObject(), true
	}))
}

// Status returns a writer that discards patches, since Karpenter core's controllers patch the status of what they
// reconcile.
func (s *Snapshot) Status() client.SubResourceWriter { return withoutPatches{s.Client.Status()} }

type withoutPatches struct{ client.SubResourceWriter }

func (withoutPatches) Patch(context.Context, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
	return nil
}

func (s *Snapshot) itemKind(list client.ObjectList) (schema.GroupVersionKind, error) {
	kind, err := s.GroupVersionKindFor(list)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return kind, err
}

func (s *Snapshot) load(ctx context.Context, kind schema.GroupVersionKind) (*store, error) {
	if found, loaded := s.kinds[kind]; loaded {
		return found, nil
	}
	object, err := s.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	list, isList := object.(client.ObjectList)
	if !isList {
		return nil, fmt.Errorf("%s cannot be listed, %w", kind.Kind, err)
	}
	if s.source != nil {
		if err := s.source.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("listing each %s, %w", kind.Kind, err)
		}
	}
	found, err := newStore(list)
	if err == nil {
		s.kinds[kind] = found
	}
	return found, err
}

func newStore(list client.ObjectList) (*store, error) {
	s := &store{byKey: map[client.ObjectKey]client.Object{}}
	return s, meta.EachListItem(list, func(item runtime.Object) error {
		s.add(item.(client.Object))
		return nil
	})
}

func (s *store) add(object client.Object) {
	if key := client.ObjectKeyFromObject(object); s.byKey[key] == nil {
		s.objects, s.byKey[key], s.byField = append(s.objects, object), object, nil
	}
}

func (s *store) matching(selector fields.Selector) ([]client.Object, error) {
	matches := s.objects
	for i, requirement := range selector.Requirements() {
		index, err := s.index(requirement.Field)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			matches = index[requirement.Value]
		} else {
			wanted := lo.Keyify(index[requirement.Value])
			matches = slices.DeleteFunc(slices.Clone(matches), func(object client.Object) bool { return !lo.HasKey(wanted, object) })
		}
	}
	return matches, nil
}

func (s *store) index(field string) (map[string][]client.Object, error) {
	if index, built := s.byField[field]; built {
		return index, nil
	}
	index := map[string][]client.Object{}
	for _, object := range s.objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		value, _, err := unstructured.NestedString(content, strings.Split(field, ".")...)
		if err != nil {
			return nil, err
		}
		index[value] = append(index[value], object)
	}
	s.byField = lo.Assign(s.byField, map[string]map[string][]client.Object{field: index})
	return index, nil
}
