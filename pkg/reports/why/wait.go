package why

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// WaitOf divides a scheduled pod's wait for its node. It is empty if the node was open before the pod came, or cannot be read.
func WaitOf(ctx context.Context, kube client.Reader, pod *corev1.Pod) []purchase.Stage {
	node, claim := &corev1.Node{}, &karpv1.NodeClaim{}
	if pod.Spec.NodeName == "" || kube.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node) != nil {
		return nil
	}
	owner, owned := lo.Find(node.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "NodeClaim" })
	if !owned || kube.Get(ctx, client.ObjectKey{Name: owner.Name}, claim) != nil {
		return nil
	}
	return waitFor(pod, claim, node)
}

// waitFor leaves out the time for which the pod's NodePool was asleep.
func waitFor(pod *corev1.Pod, claim *karpv1.NodeClaim, node *corev1.Node) []purchase.Stage {
	record, _ := purchase.Of(claim)
	return purchase.Wait(lo.Latest(pod.CreationTimestamp.Time, record.Since), claim, node)
}
