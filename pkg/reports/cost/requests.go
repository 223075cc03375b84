package cost

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// Requests is what following the recommendations of VerticalPodAutoscalers would save, on top of Repacking. It is negative if
// the pods need more than they request.
type Requests struct {
	Saving
	// Workloads divide the saving, the largest part first.
	Workloads []Resized `json:"workloads"`
}

// Resized is one workload, with the requests of one of its pods.
type Resized struct {
	workload.Ref
	Pods        int                 `json:"pods"`
	Requests    corev1.ResourceList `json:"requests"`
	Recommended corev1.ResourceList `json:"recommended"`
	Saving

	// worth is how much less its pods would be charged on their present nodes.
	worth bill.Cost
}

// autoscaler is the part of a VerticalPodAutoscaler that is read.
type autoscaler struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		TargetRef autoscalingv1.CrossVersionObjectReference `json:"targetRef"`
	} `json:"spec"`
	Status struct {
		Recommendation struct {
			Containers []recommendation `json:"containerRecommendations"`
		} `json:"recommendation"`
	} `json:"status"`
}

type recommendation struct {
	Container string              `json:"containerName"`
	Target    corev1.ResourceList `json:"target"`
}

func readRecommendations(ctx context.Context, kube client.Reader) (map[workload.Ref][]recommendation, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(schema.FromAPIVersionAndKind("autoscaling.k8s.io/v1", "VerticalPodAutoscalerList"))
	if err := kube.List(ctx, list); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all := map[workload.Ref][]recommendation{}
	for _, item := range list.Items {
		var a autoscaler
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &a); err != nil {
			return nil, fmt.Errorf("reading %s/%s: %w", item.GetNamespace(), item.GetName(), err)
		}
		if containers := a.Status.Recommendation.Containers; len(containers) > 0 {
			all[workload.Ref{Kind: a.Spec.TargetRef.Kind, Namespace: a.Namespace, Name: a.Spec.TargetRef.Name}] = containers
		}
	}
	return all, nil
}

// resizing is a copy of a cluster whose pods have the recommended requests.
type resizing struct {
	workloads []Resized
	// repacked is what its nodes would cost, once bought again.
	repacked bill.Cost
}

// resize returns nil if no recommendation differs from what a pod on one of our nodes requests.
func resize(ctx context.Context, s *session.Session, objects *memclient.Client, b *bill.Bill) (*resizing, error) {
	recommended, err := readRecommendations(ctx, s.Kube.Client)
	pods := &corev1.PodList{}
	if len(recommended) == 0 || err != nil {
		return nil, err
	}
	if err := objects.List(ctx, pods, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	ours, worth := lo.KeyBy(b.Nodes, func(node bill.Node) string { return node.Name }), b.Worth()
	byWorkload := map[workload.Ref]Resized{}
	for _, pod := range lo.ToSlicePtr(pods.Items) {
		ref := workload.Of(pod)
		if len(recommended[ref]) == 0 || !podutils.IsActive(pod) || !lo.HasKey(ours, pod.Spec.NodeName) {
			continue
		}
		next, w := withRequests(pod, recommended[ref]), byWorkload[ref]
		if saved := worth(pod).Minus(worth(next)); !equality.Semantic.DeepEqual(requestsOf(pod), requestsOf(next)) {
			byWorkload[ref] = Resized{
				Ref: ref, Pods: w.Pods + 1, Requests: requestsOf(pod), Recommended: requestsOf(next), worth: w.worth.Plus(saved),
			}
		}
		*pod = *next
	}
	changed := memclient.Of(objects)
	if err := changed.Replace(pods); err != nil || len(byWorkload) == 0 {
		return nil, err
	}
	ctx, world, err := dryrun.New(ctx, changed, s.DryRun())
	if err != nil {
		return nil, err
	}
	repacked, err := bill.Repacked(ctx, world.Planner, b, false)
	return &resizing{workloads: lo.Values(byWorkload), repacked: repacked}, err
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return lo.PickByKeys(resources.Ceiling(pod).Requests, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})
}

func withRequests(pod *corev1.Pod, recommended []recommendation) *corev1.Pod {
	pod = pod.DeepCopy()
	// The scheduler would keep to the larger requests that the status shows.
	pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = nil, nil
	for _, container := range slices.Concat(lo.ToSlicePtr(pod.Spec.Containers), lo.ToSlicePtr(pod.Spec.InitContainers)) {
		if found, has := lo.Find(recommended, func(r recommendation) bool { return r.Container == container.Name }); has {
			container.Resources.Requests = lo.Assign(container.Resources.Requests, found.Target)
		}
	}
	return pod
}

// against divides the saving between the workloads, since only all of them together free whole nodes. Those that grow bear what
// they would be charged, and those that shrink share the rest by what they give up. If that leaves a loss, the first bear it.
func (r *resizing) against(repacked bill.Cost) *Requests {
	total := repacked.Minus(r.repacked).Rounded()
	worthOf := func(w Resized) bill.Cost { return w.worth }
	shrinks := func(w Resized, _ int) bool { return w.worth.Hourly > 0 }
	shrinking, growing := lo.FilterReject(r.workloads, shrinks)
	given, taken := bill.Sum(shrinking, worthOf), bill.Sum(growing, worthOf)
	loss := taken
	if len(shrinking) == 0 || total.Hourly < taken.Hourly || total.Monthly < taken.Monthly {
		loss = total
	}
	part := func(amount bill.Cost, w Resized, whole bill.Cost) Saving {
		if whole.Hourly == 0 {
			return Saving{}
		}
		return Saving(amount.Times(w.worth.Hourly / whole.Hourly).Rounded())
	}
	for i, w := range r.workloads {
		r.workloads[i].Saving = part(loss, w, taken)
		if shrinks(w, i) {
			r.workloads[i].Saving = part(total.Minus(loss), w, given)
		}
	}
	slices.SortFunc(r.workloads, func(a, b Resized) int { return cmp.Or(cmp.Compare(b.worth.Hourly, a.worth.Hourly), a.Compare(b.Ref)) })
	return &Requests{Saving: Saving(total), Workloads: r.workloads}
}
