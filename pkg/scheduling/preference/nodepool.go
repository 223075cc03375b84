package preference

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// AllowNodePools returns a pod without the preferences that no NodePool's node could meet, such as one for a node without
// the label karpenter.sh/nodepool. Core's Validate takes those for requirements, and the pod would get no node. The result
// shares memory with the pod, which stays as it is.
func AllowNodePools(pod *corev1.Pod) *corev1.Pod {
	if !scheduling.HasPreferredNodeAffinity(pod) {
		return pod
	}
	required := scheduling.NewStrictPodRequirements(pod).Get(karpv1.NodePoolLabelKey)
	pod = new(*pod)
	pod.Spec.Affinity = pod.Spec.Affinity.DeepCopy()
	affinity := pod.Spec.Affinity.NodeAffinity
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = lo.Reject(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PreferredSchedulingTerm, _ int) bool {
			preferred := scheduling.NewNodeSelectorRequirements(term.Preference.MatchExpressions...).Get(karpv1.NodePoolLabelKey)
			return required.Intersection(preferred).Operator() == corev1.NodeSelectorOpDoesNotExist
		})
	return pod
}

// ProvisionerClient returns the client for core's Provisioner. It lists pending pods as AllowNodePools returns them.
func ProvisionerClient(kube client.Client) client.Client { return provisionerClient{kube} }

type provisionerClient struct{ client.Client }

func (c provisionerClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	if pods, isPods := list.(*corev1.PodList); isPods {
		for i := range pods.Items {
			if pods.Items[i].Spec.NodeName == "" {
				pods.Items[i] = *AllowNodePools(&pods.Items[i])
			}
		}
	}
	return nil
}
