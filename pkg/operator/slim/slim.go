// Package slim drops the bulky fields that neither core nor our controllers read from objects, before they are cached.
//
// A slim object may be patched, since a patch holds only what changed. It must never be written whole with Update.
package slim

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Cache makes a cache that has not started yet keep slim pods, Nodes and NodeClaims. Core builds its cache with options
// of its own, so the transform is set on each informer.
func Cache(ctx context.Context, informers cache.Informers) error {
	for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Node{}, &karpv1.NodeClaim{}} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return fmt.Errorf("getting the informer of %T: %w", kind, err)
		}
		shared, ok := informer.(toolscache.SharedInformer)
		if !ok {
			return fmt.Errorf("the informer of %T takes no transform", kind)
		}
		if err := shared.SetTransform(transform); err != nil {
			return fmt.Errorf("setting the transform of %T: %w", kind, err)
		}
	}
	return nil
}

func transform(object any) (any, error) {
	switch object := object.(type) {
	case *corev1.Pod:
		Pod(object)
	case *corev1.Node:
		// The managed fields stay, because they tell a user's do-not-disrupt annotation from ours.
		object.Status.Images = nil
	case *karpv1.NodeClaim:
		object.ManagedFields = nil
	}
	return object, nil
}

// Pod drops, in place, what has no bearing on where a pod can run or on how it is drained.
func Pod(pod *corev1.Pod) {
	pod.ManagedFields = nil
	pod.Spec.EphemeralContainers = nil
	pod.Status.EphemeralContainerStatuses = nil
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	volumes := slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
	})
	// Copying frees the memory of the longer slice.
	pod.Spec.Volumes = append([]corev1.Volume(nil), volumes...)
}
