package mistakes

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InWorkload finds a do-not-disrupt annotation that was meant for a workload's pods, and that they do not get.
func InWorkload(workload metav1.Object) []Mistake {
	pod, field := podMetadata(workload)
	if pod == nil || pod.Annotations[doNotDisrupt.key] != "" {
		return nil
	}
	for _, values := range []map[string]string{pod.Annotations, pod.Labels, workload.GetAnnotations(), workload.GetLabels()} {
		keys := slices.Sorted(maps.Keys(values))
		if i := slices.IndexFunc(keys, doNotDisrupt.resembles); i >= 0 && values[keys[i]] != "false" {
			return []Mistake{{
				Reason: IgnoredAnnotation,
				Cause:  fmt.Sprintf("%.100q is misspelt or misplaced, so it protects no pod", keys[i]),
				Fix:    fmt.Sprintf("set %s in %s.annotations", doNotDisrupt.key, field),
			}}
		}
	}
	return nil
}

// podMetadata returns nil for an object that makes no pods that Karpenter would move.
func podMetadata(object metav1.Object) (metadata *metav1.ObjectMeta, field string) {
	const template = "spec.template.metadata"
	switch o := object.(type) {
	case *corev1.Pod:
		return &o.ObjectMeta, "metadata"
	case *appsv1.Deployment:
		return &o.Spec.Template.ObjectMeta, template
	case *appsv1.StatefulSet:
		return &o.Spec.Template.ObjectMeta, template
	case *appsv1.ReplicaSet:
		return &o.Spec.Template.ObjectMeta, template
	case *batchv1.Job:
		return &o.Spec.Template.ObjectMeta, template
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template.ObjectMeta, "spec.jobTemplate." + template
	default:
		return nil, ""
	}
}
