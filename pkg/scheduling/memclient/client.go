// Package memclient is a Kubernetes client that answers from a copy of a cluster in memory.
package memclient

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Client stands in for the controller's cache. It lists each kind once, and answers from memory after that. Like the
// cache it selects by fields that the API server cannot. Its writes are dry runs. It is safe for concurrent use.
type Client struct {
	client.Client
	scheme *runtime.Scheme
	// fetch lists a kind that is not in memory yet.
	fetch func(context.Context, client.ObjectList) error

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]*store
}

// Empty returns a Client with no objects. It takes only the scheme from kube.
func Empty(kube client.Client) *Client {
	return &Client{
		Client: client.NewDryRunClient(kube), scheme: kube.Scheme(), kinds: map[schema.GroupVersionKind]*store{},
		fetch: func(context.Context, client.ObjectList) error { return nil },
	}
}

// Of returns a Client that lists each kind from kube when it is first read. A kind that the cluster lacks reads as empty.
func Of(kube client.Client) *Client {
	c := Empty(kube)
	c.fetch = func(ctx context.Context, list client.ObjectList) error {
		if err := kube.List(ctx, list, client.UnsafeDisableDeepCopy); !meta.IsNoMatchError(err) {
			return err
		}
		return nil
	}
	return c
}

// Frozen lists the given kinds now, and never reads from kube again. A read of a kind that could not be listed returns
// that failure, so a user needs permission only for the kinds that matter to their pods. Any other kind is an error too.
func Frozen(ctx context.Context, kube client.Client, kinds ...client.ObjectList) *Client {
	c := Of(kube)
	failures := map[reflect.Type]error{}
	for _, list := range kinds {
		err := c.fetch(ctx, list)
		if err == nil {
			err = c.Replace(list)
		}
		failures[reflect.TypeOf(list)] = err
	}
	c.fetch = func(_ context.Context, list client.ObjectList) error {
		if err := failures[reflect.TypeOf(list)]; err != nil {
			return err
		}
		return fmt.Errorf("%T was not copied into memory", list)
	}
	return c
}

// Replace makes the list's items the only objects of their kind.
func (c *Client) Replace(list client.ObjectList) error {
	kind, err := c.kindOf(list)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kinds[kind], err = newStore(list)
	return err
}

// Add puts objects beside those that are there. An object whose name is taken is left out.
func (c *Client) Add(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		found, err := c.load(ctx, object)
		if err != nil {
			return err
		}
		found.add(object)
	}
	return nil
}

// Put adds an object, or puts it in place of the one with its name. The object must not be changed afterwards.
func (c *Client) Put(ctx context.Context, object client.Object) error {
	found, err := c.load(ctx, object)
	if err == nil {
		found.swap(client.ObjectKeyFromObject(object), object)
	}
	return err
}

// Remove takes away the object with the same name, if there is one.
func (c *Client) Remove(ctx context.Context, object client.Object) error {
	found, err := c.load(ctx, object)
	if err == nil {
		found.swap(client.ObjectKeyFromObject(object))
	}
	return err
}

func (c *Client) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	found, err := c.load(ctx, object)
	if err != nil {
		return err
	}
	stored := found.get(key)
	if stored == nil {
		kind, _ := c.kindOf(object)
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		return apierrors.NewNotFound(resource.GroupResource(), key.Name)
	}
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(stored.DeepCopyObject()).Elem())
	return nil
}

// List selects by namespace, by labels, and by the exact value of any field that holds text.
func (c *Client) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	found, err := c.load(ctx, list)
	if err != nil {
		return err
	}
	wanted := (&client.ListOptions{}).ApplyOptions(options)
	candidates, err := found.matching(wanted.FieldSelector)
	if err != nil {
		return err
	}
	var items []runtime.Object
	for _, object := range candidates {
		switch {
		case wanted.Namespace != "" && object.GetNamespace() != wanted.Namespace:
		case wanted.LabelSelector != nil && !wanted.LabelSelector.Matches(labels.Set(object.GetLabels())):
		case lo.FromPtr(wanted.UnsafeDisableDeepCopy):
			items = append(items, object)
		default:
			items = append(items, object.DeepCopyObject())
		}
	}
	return meta.SetList(list, items)
}

// All returns every object of one kind without copying any. They must not be changed.
func All[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Client) ([]P, error) {
	found, err := c.load(ctx, P(new(T)))
	if err != nil {
		return nil, err
	}
	objects, err := found.matching(nil)
	return lo.Map(objects, func(object client.Object, _ int) P { return object.(P) }), err
}

// Scheme returns the scheme of the client that c was made from.
func (c *Client) Scheme() *runtime.Scheme { return c.scheme }

// Status returns a writer that discards patches, since Karpenter core's controllers patch the status of what they
// reconcile.
func (c *Client) Status() client.SubResourceWriter { return withoutPatches{c.Client.Status()} }

type withoutPatches struct{ client.SubResourceWriter }

func (withoutPatches) Patch(context.Context, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
	return nil
}

// kindOf returns the kind of an object, or of a list's items.
func (c *Client) kindOf(object runtime.Object) (schema.GroupVersionKind, error) {
	kind, err := apiutil.GVKForObject(object, c.scheme)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return kind, err
}

// load returns the store for the kind of an object or a list.
func (c *Client) load(ctx context.Context, example runtime.Object) (*store, error) {
	kind, err := c.kindOf(example)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if found, loaded := c.kinds[kind]; loaded {
		return found, nil
	}
	object, err := c.scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	list, isList := object.(client.ObjectList)
	if !isList {
		return nil, fmt.Errorf("%s cannot be listed, %w", kind.Kind, err)
	}
	if err := c.fetch(ctx, list); err != nil {
		return nil, fmt.Errorf("listing each %s, %w", kind.Kind, err)
	}
	c.kinds[kind], err = newStore(list)
	return c.kinds[kind], err
}

// store holds the objects of one kind.
type store struct {
	mu      sync.Mutex
	objects []client.Object
	byKey   map[client.ObjectKey]client.Object
	// byField is filled for a field when it is first selected on.
	byField map[string]map[string][]client.Object
}

func newStore(list client.ObjectList) (*store, error) {
	s := &store{byKey: map[client.ObjectKey]client.Object{}, byField: map[string]map[string][]client.Object{}}
	return s, meta.EachListItem(list, func(item runtime.Object) error {
		s.add(item.(client.Object))
		return nil
	})
}

func (s *store) add(object client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := client.ObjectKeyFromObject(object); s.byKey[key] == nil {
		s.objects = append(s.objects, object)
		s.byKey[key] = object
		clear(s.byField)
	}
}

// swap puts one object or none in a key's place. It copies the list, which readers may still hold.
func (s *store) swap(key client.ObjectKey, objects ...client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.objects, s.byKey[key]); i >= 0 {
		s.objects = slices.Concat(s.objects[:i], objects, s.objects[i+1:])
	} else {
		s.objects = append(s.objects, objects...)
	}
	s.byKey[key] = lo.FirstOrEmpty(objects)
	if len(objects) == 0 {
		delete(s.byKey, key)
	}
	clear(s.byField)
}

func (s *store) get(key client.ObjectKey) client.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Core gives a namespace when it reads a PersistentVolume, which has none.
	return lo.CoalesceOrEmpty(s.byKey[key], s.byKey[client.ObjectKey{Name: key.Name}])
}

func (s *store) matching(selector fields.Selector) ([]client.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	matches := s.objects
	if selector == nil {
		return matches, nil
	}
	for i, requirement := range selector.Requirements() {
		index, err := s.index(requirement.Field)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			matches = index[requirement.Value]
		} else {
			matches = lo.Intersect(matches, index[requirement.Value])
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
		value, err := valueOf(object, field)
		if err != nil {
			return nil, err
		}
		index[value] = append(index[value], object)
	}
	s.byField[field] = index
	return index, nil
}

func valueOf(object client.Object, field string) (string, error) {
	// Converting every pod of a large cluster would be too slow for a provisioning round.
	if pod, isPod := object.(*corev1.Pod); isPod && field == "spec.nodeName" {
		return pod.Spec.NodeName, nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return "", err
	}
	value, _, err := unstructured.NestedString(content, strings.Split(field, ".")...)
	return value, err
}
