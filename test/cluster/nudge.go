package cluster

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	annotationNudged = "simulated.test/nudged"
	nudgeInterval    = 10 * time.Second
)

// nudge touches the pods of a live node that are still waiting to start. KWOK drops a pod's event that arrives while it
// does not hold the node's lease and never looks again, where a real kubelet would.
func (c *Cluster) nudge(ctx context.Context, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodPending && time.Since(lastTouched(pod)) > nudgeInterval {
			patch := mergePatch(`{"metadata":{"annotations":{%q:%q}}}`, annotationNudged, time.Now().Format(time.RFC3339))
			errs = append(errs, client.IgnoreNotFound(c.Client.Patch(ctx, pod.DeepCopy(), patch)))
		}
	}
	return errors.Join(errs...)
}

// lastTouched counts from the binding, so that a pod that waited long for a node is not nudged as soon as it has one.
func lastTouched(pod *corev1.Pod) time.Time {
	if nudged, err := time.Parse(time.RFC3339, pod.Annotations[annotationNudged]); err == nil {
		return nudged
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}
