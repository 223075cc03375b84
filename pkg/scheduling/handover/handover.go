// Package handover gets a Deployment's new pod ready before its last ready one is evicted.
//
// The old pod loses its pod-template-hash label. Its ReplicaSet then lets go of it and makes another, while Services still
// select it. The Deployment is never changed. All state is on the old pod, and is written in one patch with the label, so a
// new leader carries on where the last one stopped.
package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// After a failure, a pod's node is left alone for firstPause, and for twice as long after each further one.
const (
	firstPause    = time.Hour
	mostDoublings = 5
)

// Record is the content of v1alpha1.AnnotationHandover.
type Record struct {
	// Revision is the label that the pod has lost. It is empty unless a handover is under way.
	Revision string `json:"revision,omitempty"`
	// Since is when the handover began, or else when it was given up.
	Since    metav1.Time `json:"since"`
	Failures uint        `json:"failures,omitempty"`
}

// RecordOf returns the zero Record for a pod that has none that can be read.
func RecordOf(pod *corev1.Pod) (record Record) {
	if text := pod.Annotations[v1alpha1.AnnotationHandover]; text == "" || json.Unmarshal([]byte(text), &record) != nil {
		return Record{}
	}
	return record
}

// UnderWay reports whether a pod only waits for its successor, and so needs no other node itself.
func UnderWay(pod *corev1.Pod) bool { return RecordOf(pod).Revision != "" && podutils.IsActive(pod) }

// RetryAt is when a handover that was given up may be tried again. It is zero for any other.
func (r Record) RetryAt() time.Time {
	if r.Revision != "" || r.Failures == 0 {
		return time.Time{}
	}
	return r.Since.Add(firstPause << min(r.Failures-1, mostDoublings))
}

// begin takes a pod from its ReplicaSet. The Deployment becomes an owner, so that the pod goes if the Deployment does, and
// so that no GitOps tool takes it for a stray.
func begin(ctx context.Context, kube client.Writer, pod *corev1.Pod, deployment *appsv1.Deployment, now time.Time) error {
	record := RecordOf(pod)
	record.Revision, record.Since = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], metav1.NewTime(now)
	edited := pod.DeepCopy()
	delete(edited.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	edited.OwnerReferences = append(edited.OwnerReferences,
		metav1.OwnerReference{APIVersion: "apps/v1", Kind: kindDeployment, Name: deployment.Name, UID: deployment.UID})
	return store(ctx, kube, pod, edited, record)
}

// GiveUp returns a pod to its ReplicaSet, which then deletes the pod that did not become ready.
func GiveUp(ctx context.Context, kube client.Writer, pod *corev1.Pod, now time.Time) error {
	record := RecordOf(pod)
	edited := pod.DeepCopy()
	metav1.SetMetaDataLabel(&edited.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, record.Revision)
	edited.OwnerReferences = slices.DeleteFunc(edited.OwnerReferences, isDeployment)
	return store(ctx, kube, pod, edited, Record{Since: metav1.NewTime(now), Failures: record.Failures + 1})
}

func store(ctx context.Context, kube client.Writer, stored, edited *corev1.Pod, record Record) error {
	// Text, a time and a number always encode.
	text, _ := json.Marshal(record)
	metav1.SetMetaDataAnnotation(&edited.ObjectMeta, v1alpha1.AnnotationHandover, string(text))
	if err := kube.Patch(ctx, edited, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("patching pod %s, %w", klog.KObj(stored), err)
	}
	return nil
}

// Evict asks for the eviction of exactly this pod. With the client of a Starter, that may begin a handover instead.
func Evict(ctx context.Context, kube client.Client, pod *corev1.Pod, options ...client.SubResourceCreateOption) error {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
	if err := kube.SubResource("eviction").Create(ctx, pod.DeepCopy(), eviction, options...); err != nil {
		return fmt.Errorf("evicting pod %s, %w", klog.KObj(pod), err)
	}
	return nil
}

// ReadySince is zero for a pod that is not ready, or is being deleted.
func ReadySince(pod *corev1.Pod) time.Time {
	ready, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if ready.Status != corev1.ConditionTrue || !podutils.IsActive(pod) {
		return time.Time{}
	}
	return lo.Latest(ready.LastTransitionTime.Time, pod.CreationTimestamp.Time)
}

func IsReady(pod *corev1.Pod) bool { return !ReadySince(pod).IsZero() }

// MadeSince reports whether a pod was created after a time on our clock, which may be ahead of the API server's.
func MadeSince(pod *corev1.Pod, since metav1.Time) bool {
	const skew = 10 * time.Second
	return pod.CreationTimestamp.After(since.Add(-skew))
}

// NodeDeleted is zero unless a pod's node is being deleted, and so goes whatever becomes of a handover.
func NodeDeleted(ctx context.Context, kube client.Client, pod *corev1.Pod) time.Time {
	node, _ := podutils.NodeForPod(ctx, kube, pod)
	return lo.FromPtr(lo.FromPtr(node).DeletionTimestamp).Time
}

// Orphaned reports whether a pod's Deployment was deleted during its handover, with the wish to keep its pods.
func Orphaned(pod *corev1.Pod) bool { return !slices.ContainsFunc(pod.OwnerReferences, isDeployment) }
