// Package headroom adapts core's CapacityBuffers, whose placeholder pods keep room free for pods that are yet to come.
package headroom

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	"sigs.k8s.io/karpenter/pkg/controllers/capacitybuffer"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/state/virtualpods"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// MaxReplicas keeps one buffer from filling the controller's memory with placeholders.
const MaxReplicas = 5000

// NewController returns core's controller of CapacityBuffers. It gives a buffer no placeholders while that is asleep, and
// refuses one that is too large.
func NewController(
	kube client.Client, clk clock.PassiveClock, trigger capacitybuffer.ProvisionerTrigger, pods *virtualpods.Cache,
) *capacitybuffer.Controller {
	return capacitybuffer.NewController(bufferClient{Client: kube, clock: clk}, trigger, pods)
}

type bufferClient struct {
	client.Client
	clock clock.PassiveClock
}

// NewCache returns core's store of placeholders, for NewController to fill.
func NewCache(kube client.Client, clk clock.PassiveClock) *virtualpods.Cache {
	return virtualpods.NewVirtualPodCache(bufferClient{Client: kube, clock: clk})
}

// Get may change a spec, since core writes only a buffer's status.
func (c bufferClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Client.Get(ctx, key, object, options...)
	switch object := object.(type) {
	case *autoscaling.CapacityBuffer:
		if timetable.Of(object).Asleep(c.clock.Now()) {
			object.Spec.Replicas, object.Spec.Percentage = new(int32(0)), nil
		}
	case *corev1.PodTemplate:
		defaultRequests(&object.Template.Spec)
	case *appsv1.Deployment:
		defaultRequests(&object.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		defaultRequests(&object.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		defaultRequests(&object.Spec.Template.Spec)
	}
	return err
}

// defaultRequests takes a missing request from its limit, as the API server does for a pod but not for a template.
func defaultRequests(spec *corev1.PodSpec) {
	for _, container := range slices.Concat(lo.ToSlicePtr(spec.InitContainers), lo.ToSlicePtr(spec.Containers)) {
		container.Resources.Requests = lo.Assign(container.Resources.Limits, container.Resources.Requests)
	}
}

func (c bufferClient) Status() client.SubResourceWriter { return statusWriter{c.Client.Status()} }

type statusWriter struct{ client.SubResourceWriter }

// Patch comes after core has counted a buffer's placeholders, and before it makes them.
func (w statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	buffer := object.(*autoscaling.CapacityBuffer)
	if replicas := buffer.Status.Replicas; replicas != nil && *replicas > MaxReplicas {
		buffer.Status.Replicas = new(int32(0))
		buffer.SetCondition(autoscaling.ReadyForProvisioningCondition, metav1.ConditionFalse, "TooLarge",
			fmt.Sprintf("it asks for %d placeholders, over the limit of %d; lower spec.replicas, spec.percentage or spec.limits",
				*replicas, MaxReplicas))
	}
	return w.SubResourceWriter.Patch(ctx, object, patch, options...)
}

// Placeholders returns the pods that the controller would make for the buffers now. kube must discard writes.
func Placeholders(ctx context.Context, kube client.Client, clk clock.PassiveClock) (*virtualpods.Cache, error) {
	buffers := &autoscaling.CapacityBufferList{}
	if err := kube.List(ctx, buffers); apierrors.IsForbidden(err) {
		// The rest of a report is still of use.
		return virtualpods.NewVirtualPodCache(memclient.Empty(kube)), nil
	} else if err != nil {
		return nil, err
	}
	pods := NewCache(kube, clk)
	// The first read fills the cache from the stored statuses, which would undo the work below.
	pods.GetAll(ctx)
	controller := NewController(kube, clk, noTrigger{}, pods)
	for i := range buffers.Items {
		key := client.ObjectKeyFromObject(&buffers.Items[i])
		if _, err := controller.Reconcile(ctx, reconcile.Request{NamespacedName: key}); err != nil {
			pods.RemoveEntry(key)
		}
	}
	return pods, nil
}

type noTrigger struct{}

func (noTrigger) Trigger(types.UID) {}
func (noTrigger) TriggerReconcile() {}

// BufferOf returns the zero key for a real pod.
func BufferOf(pod *corev1.Pod) client.ObjectKey {
	if !provisioning.IsVirtualPod(pod) {
		return client.ObjectKey{}
	}
	return client.ObjectKey{
		Namespace: pod.Annotations[autoscaling.BufferNamespaceAnnotation], Name: pod.Annotations[autoscaling.BufferNameAnnotation],
	}
}
