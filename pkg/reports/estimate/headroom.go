package estimate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// addBuffers adds the CapacityBuffers among the objects to the cluster, with all that they could name.
func (w *Workloads) addBuffers(ctx context.Context, objects []client.Object) error {
	if !slices.ContainsFunc(objects, isA[*autoscaling.CapacityBuffer]) {
		return nil
	}
	for _, object := range objects {
		switch object.(type) {
		case *autoscaling.CapacityBuffer, *corev1.PodTemplate, *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.ReplicaSet:
			object = object.DeepCopyObject().(client.Object)
			object.SetNamespace(namespaceOf(object))
			object.SetUID(types.UID(client.ObjectKeyFromObject(object).String()))
			if err := w.objects.Put(ctx, object); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeTimetable returns an object's timetable, and removes it, since an estimate is for the hours awake.
func (e *estimator) takeTimetable(kind string, object client.Object) timetable.Timetable {
	hours := timetable.Of(object)
	if hours.Err != nil {
		e.assume("On %s %s, %v.", kind, object.GetName(), hours.Err)
	}
	object.SetAnnotations(lo.OmitByKeys(object.GetAnnotations(), []string{v1alpha1.AnnotationAwake, v1alpha1.AnnotationAwakeUntil}))
	return hours
}

// readBuffers makes the placeholders of the CapacityBuffers.
func (e *estimator) readBuffers(ctx context.Context) error {
	buffers := &autoscaling.CapacityBufferList{}
	if err := e.objects.List(ctx, buffers); apierrors.IsForbidden(err) {
		e.assume("CapacityBuffers are not counted, as they may not be read.")
	} else if err != nil {
		return err
	}
	e.bufferHours = map[client.ObjectKey]timetable.Timetable{}
	for _, buffer := range lo.ToSlicePtr(buffers.Items) {
		buffer.Status = autoscaling.CapacityBufferStatus{}
		e.bufferHours[client.ObjectKeyFromObject(buffer)] = e.takeTimetable("CapacityBuffer", buffer)
	}
	if err := e.objects.Replace(buffers); err != nil {
		return err
	}
	cache, err := headroom.Placeholders(ctx, e.objects, e.Clock)
	if err != nil {
		return err
	}
	for _, placeholder := range cache.GetAll(ctx) {
		pod := pending(placeholder)
		owner := workload.Ref{Kind: "CapacityBuffer", Namespace: pod.Namespace, Name: headroom.BufferOf(pod).Name}
		if err := admit(&pod.Spec, nil); err != nil {
			return fmt.Errorf("%s: %w", owner, err)
		}
		e.placeholders = append(e.placeholders, pod)
	}
	slices.SortFunc(e.placeholders, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	if len(e.pods)+len(e.placeholders) > MaxPods {
		return fmt.Errorf("the CapacityBuffers take the workloads over the limit of %d pods; lower their spec.replicas", MaxPods)
	}
	counts := lo.CountValuesBy(e.placeholders, headroom.BufferOf)
	for _, buffer := range lo.ToSlicePtr(buffers.Items) {
		if key := client.ObjectKeyFromObject(buffer); counts[key] == 0 {
			e.assume("CapacityBuffer %s is not counted: what it names is missing, or it asks for no pods or for more than %d.",
				key, headroom.MaxReplicas)
		}
	}
	return nil
}

// priceHeadroom returns what the placeholders add to a fleet. It lowers the fleet's month for those that have a timetable.
func (e *estimator) priceHeadroom(ctx context.Context, ours *buyer, report *Report) error {
	if len(e.placeholders) == 0 {
		return nil
	}
	costWith := func(placeholders []*corev1.Pod) (bill.Cost, error) {
		b, err := e.buyPods(ctx, slices.Concat(e.always(), placeholders), packing.Request{PodsWait: true}, 1)
		if err != nil {
			return bill.Cost{}, err
		}
		return b.fleet().Cost, nil
	}
	bare, err := costWith(nil)
	if err != nil {
		return err
	}
	timed, always := lo.FilterReject(e.placeholders, func(pod *corev1.Pod, _ int) bool {
		return e.bufferHours[headroom.BufferOf(pod)].Sleeps()
	})
	if len(timed) > 0 {
		base := bare
		if len(always) > 0 {
			if base, err = costWith(always); err != nil {
				return err
			}
		}
		longest := lo.MaxBy(lo.Values(e.bufferHours), func(a, b timetable.Timetable) bool { return a.BilledHours() > b.BilledHours() })
		extra := report.Plus(base.Times(-1))
		report.Monthly = bill.RoundMonthly(min(report.Monthly, base.Monthly+max(longest.Monthly(pricing.Price(extra)), 0)))
		e.assume("In the month of this provider's fleet, the room of CapacityBuffers with a timetable counts for %.0f hours a week.",
			longest.BilledHours())
	}
	added := report.Cost.Plus(bare.Times(-1)).Rounded()
	report.Headroom = &Headroom{
		Cost: bill.Cost{Hourly: max(added.Hourly, 0), Monthly: max(added.Monthly, 0)}, Placeholders: len(e.placeholders),
		Unplaced: ours.unplacedHeadroom,
	}
	return nil
}
