package why

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// Codes for the state of a workload. Finished, and the codes of a pod that waits, are also used for this.
const (
	Running     Code = "Running"
	NoPodsAsked Code = "NoPodsAsked"
	NotCreated  Code = "NotCreated"
	NotStarted  Code = "NotStarted"
)

// WorkloadAnswer says why a Deployment, a StatefulSet or a Job has fewer ready pods than it wants, or that it does not.
type WorkloadAnswer struct {
	workload.Ref
	Reason
	Wanted  int       `json:"wanted"`
	Ready   int       `json:"ready"`
	Waiting []Waiting `json:"waiting"`
}

// Workload explains a Deployment, a StatefulSet or a Job. The events are those of its namespace with the reason FailedCreate.
func (c Config) Workload(ctx context.Context, object client.Object, events []corev1.Event) (*WorkloadAnswer, error) {
	a, refusal := readWorkload(object)
	all, err := memclient.All[corev1.Pod](ctx, c.World.Objects)
	if err != nil {
		return nil, err
	}
	pods := lo.Filter(all, func(pod *corev1.Pod, _ int) bool { return workload.Of(pod) == a.Ref && podutils.IsActive(pod) })
	if a.Waiting, err = c.Waiting(ctx, pods); err != nil {
		return nil, err
	}
	a.Ready = lo.CountBy(pods, handover.IsReady)
	own := lo.Filter(events, func(event corev1.Event, _ int) bool {
		createdSince := func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(event.LastTimestamp.Time) }
		return event.InvolvedObject.UID == object.GetUID() && !slices.ContainsFunc(pods, createdSince)
	})
	if len(pods) < a.Wanted {
		refusal = cmp.Or(refusal, lo.LatestBy(own, func(event corev1.Event) time.Time { return event.LastTimestamp.Time }).Message)
	}
	slow, isSlow := lo.Find(pods, func(pod *corev1.Pod) bool { return podutils.IsScheduled(pod) && !handover.IsReady(pod) })
	switch {
	case a.Code != "":
	case refusal != "":
		a.Reason = because(NotCreated, "Kubernetes refuses to create its pods, so Karpenter sees none: %s", refusal).
			fixedBy("correct its pod template, or the ResourceQuota or policy that is named")
	case len(a.Waiting) > 0:
		a.Reason = a.Waiting[0].Example.Cause()
		a.Message = fmt.Sprintf("no node yet for %s: %s", advice.Count(a.Waiting[0].Pods, "pod"), a.Message)
	case isSlow:
		a.Reason = because(NotStarted, "its pods have nodes, but pod %s on node %s is not ready%s",
			slow.Name, slow.Spec.NodeName, prefixed(": ", containerState(slow))).
			fixedBy("if that lasts, see `kubectl -n %s describe pod %s`", slow.Namespace, slow.Name)
	case len(pods) < a.Wanted:
		a.Reason = because(NotCreated, "its controller has created %s, and no more wait", advice.Count(len(pods), "pod")).
			fixedBy("if that lasts, see `kubectl -n %s describe %s %s`", a.Namespace, strings.ToLower(a.Kind), a.Name)
	default:
		nodes := lo.UniqMap(pods, func(pod *corev1.Pod, _ int) string { return pod.Spec.NodeName })
		a.Reason = because(Running, "nothing waits; it runs on %s", listed(slices.Sorted(slices.Values(nodes))))
	}
	return a, nil
}

// readWorkload returns an answer that has a Reason only if the workload wants no pods, and any refusal of them that it reports.
func readWorkload(object client.Object) (a *WorkloadAnswer, refusal string) {
	a = &WorkloadAnswer{Ref: workload.Ref{Namespace: object.GetNamespace(), Name: object.GetName()}}
	switch o := object.(type) {
	case *appsv1.Deployment:
		a.Kind, a.Wanted = "Deployment", int(lo.FromPtrOr(o.Spec.Replicas, 1))
		failure, _ := lo.Find(o.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue
		})
		refusal = failure.Message
	case *appsv1.StatefulSet:
		a.Kind, a.Wanted = "StatefulSet", int(lo.FromPtrOr(o.Spec.Replicas, 1))
	case *batchv1.Job:
		a.Kind, a.Wanted = "Job", int(lo.FromPtrOr(o.Spec.Parallelism, 1))
		a.Wanted = min(a.Wanted, int(lo.FromPtrOr(o.Spec.Completions, math.MaxInt32)-o.Status.Succeeded))
		end, ended := lo.Find(o.Status.Conditions, func(c batchv1.JobCondition) bool {
			return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
		})
		if ended {
			a.Wanted, a.Reason = 0, because(Finished, "it has finished (%s)%s", end.Type, prefixed(": ", end.Message))
		} else if lo.FromPtr(o.Spec.Suspend) {
			a.Wanted, a.Reason = 0, because(NoPodsAsked,
				"it is suspended").fixedBy("set spec.suspend to false, or see the queue that holds it")
		}
	}
	if a.Wanted <= 0 && a.Code == "" {
		a.Reason = because(NoPodsAsked, "it asks for no pods")
	}
	return a, refusal
}

// containerState says what the first container that does not run waits for.
func containerState(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf("container %s waits (%s)%s", container.Name, waiting.Reason, prefixed(": ", waiting.Message))
		}
	}
	return ""
}
