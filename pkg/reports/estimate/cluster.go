package estimate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// cluster is a live cluster as it is before its pods move to new nodes.
type cluster struct {
	// before still has all the nodes and pods.
	before *memclient.Client
	nodes  []*corev1.Node
	// stays says why a node is not replaced, by its name.
	stays map[string]string
	// running are the pods to move, as they are now.
	running map[types.UID]*corev1.Pod
	// leaving holds the UIDs of the DaemonSets that have a pod on a node to be replaced.
	leaving map[types.UID]bool
	// staying counts the pods of each workload on the nodes that stay.
	staying map[workload.Ref]int
}

// FromCluster returns the cluster's pods as pending pods, as if its nodes were gone. Control-plane nodes and those of
// static NodePools stay, with their pods. Of the objects, only NodeOverlays and CapacityBuffers are used.
func FromCluster(ctx context.Context, kube client.Client, objects []client.Object) (*Workloads, error) {
	w := newWorkloads(memclient.Of(kube))
	nodes, claims, pods, pools := &corev1.NodeList{}, &karpv1.NodeClaimList{}, &corev1.PodList{}, &karpv1.NodePoolList{}
	for _, list := range []client.ObjectList{nodes, claims, pods, pools} {
		if err := w.objects.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	c := &cluster{
		nodes: lo.ToSlicePtr(nodes.Items), stays: fixedNodes(nodes.Items, pools.Items),
		running: map[types.UID]*corev1.Pod{}, leaving: map[types.UID]bool{}, staying: map[workload.Ref]int{},
	}
	w.cluster = c
	c.before = memclient.Of(w.objects)
	if err := errors.Join(c.before.Replace(new(*pods)), c.before.Replace(new(*nodes))); err != nil {
		return nil, err
	}
	remaining := &corev1.PodList{}
	for _, pod := range lo.ToSlicePtr(pods.Items) {
		switch {
		case c.stays[pod.Spec.NodeName] != "":
			remaining.Items = append(remaining.Items, *pod)
			c.staying[workload.Of(pod)]++
		case podutils.IsOwnedByDaemonSet(pod):
			// Keep DaemonSet pods: the scheduler reads their requests, which admission may have changed from the
			// template's.
			remaining.Items = append(remaining.Items, *pod)
			c.leaving[lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID] = true
		case podutils.IsReschedulable(pod) && len(pod.Spec.SchedulingGates) == 0 && !handover.UnderWay(pod):
			w.addPod(pending(pod), workload.Of(pod), isPassing(pod))
			c.running[pod.UID] = pod
		}
	}
	if len(w.pods) > MaxPods {
		return nil, fmt.Errorf("the cluster has %d pods to move, which is over the limit of %d; "+
			"save some workloads to a file, and give it with -f", len(w.pods), MaxPods)
	}
	if waiting := lo.CountBy(lo.Values(c.running), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }); waiting > 0 {
		w.assume("The fleet also holds the pods that have no node today (%d), which today's bill does not pay for.", waiting)
	}
	nodes.Items = lo.Filter(nodes.Items, func(node corev1.Node, _ int) bool { return c.stays[node.Name] != "" })
	claims.Items = lo.Filter(claims.Items, func(claim karpv1.NodeClaim, _ int) bool { return c.stays[claim.Status.NodeName] != "" })
	return w, errors.Join(w.objects.Replace(remaining), w.objects.Replace(nodes), w.objects.Replace(claims),
		w.addOverlays(ctx, objects), w.addBuffers(ctx, objects), w.addPeaks(ctx))
}

// addPeaks reads the cluster's autoscalers, and adds a run of each CronJob that has none under way.
func (w *Workloads) addPeaks(ctx context.Context) error {
	autoscalers, err := memclient.All[autoscalingv2.HorizontalPodAutoscaler](ctx, w.objects)
	if apierrors.IsForbidden(err) {
		w.leaveOut("what HorizontalPodAutoscalers may add, as they may not be read")
	} else if err != nil {
		return err
	}
	w.scales = scalesOf(lo.Map(autoscalers, func(each *autoscalingv2.HorizontalPodAutoscaler, _ int) client.Object { return each }))
	running := lo.Keyify(slices.Concat(lo.Values(w.owners), lo.Keys(w.cluster.staying)))
	for _, ref := range slices.SortedFunc(maps.Keys(w.scales), workload.Ref.Compare) {
		if !lo.HasKey(running, ref) {
			w.leaveOut("%s, which has an autoscaler and no pods now", ref)
		}
	}
	crons, err := memclient.All[batchv1.CronJob](ctx, w.objects)
	if apierrors.IsForbidden(err) {
		w.leaveOut("CronJobs, as they may not be read")
		return nil
	}
	for _, cron := range crons {
		each, _ := sourceOf(cron.DeepCopy())
		if len(cron.Status.Active) > 0 {
			continue
		}
		if admit(&each.template.Spec, nil) != nil || len(w.pods)+int(*each.replicas) > MaxPods {
			w.leaveOut("%s, whose pods are too many or cannot be read", each.Ref)
		} else if err := w.add(ctx, &each, int(*each.replicas), nil); err != nil {
			return err
		}
	}
	return err
}

func fixedNodes(nodes []corev1.Node, pools []karpv1.NodePool) map[string]string {
	static := lo.SliceToMap(pools, func(pool karpv1.NodePool) (string, bool) { return pool.Name, pool.Spec.Replicas != nil })
	stays := map[string]string{}
	for _, node := range lo.ToSlicePtr(nodes) {
		hasRole := func(role string) bool { return lo.HasKey(node.Labels, "node-role.kubernetes.io/"+role) }
		switch {
		case hasRole("control-plane") || hasRole("master") || hasRole("etcd"):
			stays[node.Name] = "it runs the control plane"
		case static[node.Labels[karpv1.NodePoolLabelKey]]:
			stays[node.Name] = "its NodePool has a fixed number of replicas"
		}
	}
	return stays
}

// WorkloadOf names a pod's workload, such as "Deployment shop/web".
func WorkloadOf(pod *corev1.Pod) string { return workload.Of(pod).String() }

// noteEvacuations says how far the Nodes that users have marked have got.
func (e *estimator) noteEvacuations(context.Context) error {
	marked := lo.Filter(e.cluster.nodes, func(node *corev1.Node, _ int) bool { return v1alpha1.IsEvacuated(node) })
	if len(marked) > 0 {
		empty := lo.CountBy(marked, func(node *corev1.Node) bool { return evacuation.StateOf(node).Stage == evacuation.Empty })
		e.assume("Today's bill has the nodes that are being evacuated (%d), of which %d are empty; `check` says how to remove those.",
			len(marked), empty)
	}
	return nil
}
