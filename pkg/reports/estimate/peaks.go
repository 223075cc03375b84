package estimate

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
)

// This file prices the pods that are not always there: those of autoscalers, and those of Jobs.

// scale is the range of an autoscaler.
type scale struct{ least, most int }

// scalesOf returns the ranges of the HorizontalPodAutoscalers and of KEDA's ScaledObjects, by their targets.
func scalesOf(objects []client.Object) map[workload.Ref]scale {
	scales := map[workload.Ref]scale{}
	for _, object := range objects {
		add := func(kind, name string, least, most int64) {
			least = lo.Clamp(least, 0, MaxPods+1)
			ref := workload.Ref{Kind: kind, Namespace: namespaceOf(object), Name: name}
			scales[ref] = scale{least: int(least), most: int(lo.Clamp(most, least, MaxPods+1))}
		}
		switch o := object.(type) {
		case *autoscalingv1.HorizontalPodAutoscaler:
			target := o.Spec.ScaleTargetRef
			add(target.Kind, target.Name, int64(lo.FromPtrOr(o.Spec.MinReplicas, 1)), int64(o.Spec.MaxReplicas))
		case *autoscalingv2.HorizontalPodAutoscaler:
			target := o.Spec.ScaleTargetRef
			add(target.Kind, target.Name, int64(lo.FromPtrOr(o.Spec.MinReplicas, 1)), int64(o.Spec.MaxReplicas))
		case *unstructured.Unstructured:
			// KEDA's defaults stand in for a number that is missing or cannot be read.
			least, _ := countAt(o.Object, "spec.minReplicaCount", 0)
			most, _ := countAt(o.Object, "spec.maxReplicaCount", 100)
			kind, _ := valueAt(o.Object, "spec.scaleTargetRef.kind").(string)
			name, _ := valueAt(o.Object, "spec.scaleTargetRef.name").(string)
			if kindOf(o) == "ScaledObject.keda.sh" {
				add(lo.CoalesceOrEmpty(kind, "Deployment"), name, least, most)
			}
		}
	}
	return scales
}

// always returns the pods that are not those of Jobs.
func (w *Workloads) always() []*corev1.Pod {
	return lo.Reject(w.pods, func(pod *corev1.Pod, _ int) bool { return w.passing.Has(pod.UID) })
}

// scaled returns the pods that always run, with each autoscaler at one end of its range. It is false past MaxPods.
func (w *Workloads) scaled(count func(scale) int) ([]*corev1.Pod, bool) {
	var all []*corev1.Pod
	for _, pods := range lo.PartitionBy(w.always(), func(pod *corev1.Pod) workload.Ref { return w.owners[pod.UID] }) {
		wanted := len(pods)
		if s, found := w.scales[w.owners[pods[0].UID]]; found {
			wanted = count(s)
		}
		if len(all)+wanted > MaxPods {
			return nil, false
		}
		all = append(all, lo.Slice(pods, 0, wanted)...)
		for i := len(pods); i < wanted; i++ {
			pod := pods[0].DeepCopy()
			pod.Name, pod.UID = fmt.Sprint(pod.Name, "-", i), types.UID(fmt.Sprint(pod.UID, "-", i))
			// An ephemeral volume's claim is named after its pod.
			pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Ephemeral != nil })
			all = append(all, pod)
		}
	}
	return all, true
}

// scaledWorkloads counts the workloads that have pods and an autoscaler.
func (w *Workloads) scaledWorkloads() int {
	return len(lo.Intersect(lo.Keys(w.scales), lo.UniqMap(w.always(), func(pod *corev1.Pod, _ int) workload.Ref {
		return w.owners[pod.UID]
	})))
}

func (e *estimator) autoscaled(f *fleets) *Range {
	r := &Range{Workloads: e.scaledWorkloads()}
	if r.Workloads == 0 {
		return nil
	}
	if f.least != nil {
		r.Minimum = new(f.least.fleet())
	}
	if f.most == nil {
		e.leaveOut("the maximum of the autoscalers, which is over the limit of %d pods", MaxPods)
	} else {
		r.Maximum = new(f.most.fleet())
	}
	return r
}

func (e *estimator) jobs(f *fleets) *Jobs {
	if len(e.passing) == 0 {
		return nil
	}
	names := lo.Map(e.passing.UnsortedList(), func(uid types.UID, _ int) string { return e.owners[uid].String() })
	added := f.withJobs.fleet().Minus(f.ours.fleet().Cost).Rounded()
	return &Jobs{Hourly: max(added.Hourly, 0), Pods: len(e.passing), Workloads: sets.List(sets.New(names...))}
}
