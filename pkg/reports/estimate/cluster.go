package estimate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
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
}

// FromCluster returns the cluster's pods as pending pods, as if its nodes were gone. Control-plane nodes and those of
// static NodePools stay, with their pods. Of the objects, only NodeOverlays and CapacityBuffers are used.
func FromCluster(ctx context.Context, kube client.Client, objects []client.Object) (*Workloads, error) {
	w := &Workloads{objects: memclient.Of(kube), owners: map[types.UID]string{}}
	nodes, claims, pods, pools := &corev1.NodeList{}, &karpv1.NodeClaimList{}, &corev1.PodList{}, &karpv1.NodePoolList{}
	for _, list := range []client.ObjectList{nodes, claims, pods, pools} {
		if err := w.objects.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	c := &cluster{
		nodes: lo.ToSlicePtr(nodes.Items), stays: fixedNodes(nodes.Items, pools.Items),
		running: map[types.UID]*corev1.Pod{}, leaving: map[types.UID]bool{},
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
		case podutils.IsOwnedByDaemonSet(pod):
			// Keep DaemonSet pods: the scheduler reads their requests, which admission may have changed from the
			// template's.
			remaining.Items = append(remaining.Items, *pod)
			c.leaving[lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID] = true
		case podutils.IsReschedulable(pod) && len(pod.Spec.SchedulingGates) == 0 && !handover.UnderWay(pod):
			w.addPod(pending(pod), ownerOf(pod))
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
		w.addOverlays(ctx, objects), w.addBuffers(ctx, objects))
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
func WorkloadOf(pod *corev1.Pod) string { return ownerOf(pod).String() }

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

func ownerOf(pod *corev1.Pod) ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ref{kind: "Pod", namespace: pod.Namespace, name: pod.Name}
	}
	return deploymentOf(controllerOf(pod, owner), pod.Labels)
}

// deploymentOf goes from a pod's ReplicaSet to its Deployment, by the hash in its name. Any other owner is returned as it is.
func deploymentOf(owner ref, podLabels map[string]string) ref {
	name, hashed := strings.CutSuffix(owner.name, "-"+podLabels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && owner.kind == "ReplicaSet" {
		return ref{kind: "Deployment", namespace: owner.namespace, name: name}
	}
	return owner
}
