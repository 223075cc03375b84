package memclient

import (
	"strings"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
