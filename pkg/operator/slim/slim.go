// Package slim drops the bulky fields that neither core nor our controllers read from objects, before they are cached.
//
// A slim object may be patched, since a patch holds only what changed. It must never be written whole with Update.
package slim

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Cache makes a cache that has not started yet keep slim pods, Nodes and NodeClaims. Core builds its cache with options
// of its own, so the transform is set on each informer. That starts the informer, so workloads are left out unless they are read.
func Cache(ctx context.Context, informers cache.Informers, workloads bool) error {
	kinds := []client.Object{&corev1.Pod{}, &corev1.Node{}, &karpv1.NodeClaim{}}
	if workloads {
		kinds = append(kinds, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{})
	}
	for _, kind := range kinds {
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
	case *appsv1.Deployment:
		workload(&object.ObjectMeta, &object.Spec.Template)
	case *appsv1.ReplicaSet:
		workload(&object.ObjectMeta, &object.Spec.Template)
	case *appsv1.StatefulSet:
		workload(&object.ObjectMeta, &object.Spec.Template)
	}
	return object, nil
}

func workload(meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec) {
	meta.ManagedFields, meta.Annotations = nil, nil
	podSpec(&template.Spec)
}

// Pod drops, in place, what has no bearing on where a pod can run or on how it is drained.
func Pod(pod *corev1.Pod) {
	pod.ManagedFields = nil
	pod.Status.EphemeralContainerStatuses = nil
	podSpec(&pod.Spec)
}

func podSpec(spec *corev1.PodSpec) {
	spec.EphemeralContainers = nil
	// The mounts of a hostPath tell whether the pod keeps data on its node.
	isHostPath := func(mount corev1.VolumeMount, _ int) bool {
		return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil })
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
			containers[i].VolumeMounts = append(containers[i].VolumeMounts, lo.Filter(c.VolumeMounts, isHostPath)...)
		}
	}
	volumes := slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
	})
	// Copying frees the memory of the longer slice.
	spec.Volumes = append([]corev1.Volume(nil), volumes...)
}
