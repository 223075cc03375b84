package replay

import (
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// store is the API server and core's informers. A patch stores the whole object, since no two writers overlap here.
type store struct {
	*memclient.Client
	clock clock.PassiveClock
	state *state.Cluster
	evict func(types.UID)
	// writes counts the changes so far.
	writes atomic.Int64
}

func (s *store) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	id := fmt.Sprintf("%09d", s.writes.Add(1))
	if object.GetName() == "" {
		object.SetName(object.GetGenerateName() + id)
	}
	object.SetUID(types.UID(id))
	object.SetCreationTimestamp(metav1.NewTime(s.clock.Now()))
	return s.Update(ctx, object)
}

func (s *store) Update(ctx context.Context, object client.Object, _ ...client.UpdateOption) error {
	s.writes.Add(1)
	object = object.DeepCopyObject().(client.Object)
	if err := s.Put(ctx, object); err != nil {
		return err
	}
	switch typed := object.(type) {
	case *corev1.Pod:
		return s.state.UpdatePod(ctx, typed)
	case *corev1.Node:
		return s.state.UpdateNode(ctx, typed)
	case *karpv1.NodeClaim:
		s.state.UpdateNodeClaim(typed)
	}
	return nil
}

func (s *store) Patch(ctx context.Context, object client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return s.Update(ctx, object)
}

// Delete only marks an object, as if it had a finalizer.
func (s *store) Delete(ctx context.Context, object client.Object, _ ...client.DeleteOption) error {
	stored := object.DeepCopyObject().(client.Object)
	if err := s.Get(ctx, client.ObjectKeyFromObject(object), stored); err != nil {
		return err
	}
	stored.SetDeletionTimestamp(new(metav1.NewTime(s.clock.Now())))
	return s.Update(ctx, stored)
}

// finalize ends an object.
func (s *store) finalize(ctx context.Context, object client.Object) error {
	s.writes.Add(1)
	switch object.(type) {
	case *corev1.Pod:
		s.state.DeletePod(client.ObjectKeyFromObject(object))
	case *corev1.Node:
		s.state.DeleteNode(object.GetName())
	case *karpv1.NodeClaim:
		s.state.DeleteNodeClaim(object.GetName())
	}
	return s.Remove(ctx, object)
}

// List shares the pods' contents, whose copies would take most of a replay's time. Core changes only the preferences of
// pods that it has listed, and a trace's have none.
func (s *store) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, pods := list.(*corev1.PodList); pods {
		options = append(options, client.UnsafeDisableDeepCopy)
	}
	return s.Client.List(ctx, list, options...)
}

// SubResource is for evictions.
func (s *store) SubResource(string) client.SubResourceClient { return evictions{store: s} }

type evictions struct {
	client.SubResourceClient
	store *store
}

func (e evictions) Create(_ context.Context, pod, _ client.Object, _ ...client.SubResourceCreateOption) error {
	e.store.evict(pod.GetUID())
	return nil
}

func (s *store) Status() client.SubResourceWriter { return statusWriter{store: s} }

type statusWriter struct {
	client.SubResourceWriter
	store *store
}

func (w statusWriter) Patch(ctx context.Context, object client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	return w.store.Update(ctx, object)
}
