package dryrun

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Launch gives a NodeClaim what the launch of a planned server would, and returns the ready Node that it would become.
func Launch(claim *karpv1.NodeClaim, bought packing.Server, instanceTypes *instancetype.Provider) *corev1.Node {
	claim.Labels = lo.Assign(claim.Labels, instanceTypes.Labels(bought.Shape.Plan.Name, bought.Shape.Zone))
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationBilling, instanceTypes.Billing(bought.Shape.Node).String())
	claim.Status.ProviderID = claim.Name
	claim.Status.Capacity, claim.Status.Allocatable = bought.InstanceType.Capacity, bought.InstanceType.Allocatable()
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, UID: claim.UID, Labels: lo.Assign(claim.Labels, map[string]string{
			corev1.LabelHostname: claim.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})},
		Spec: corev1.NodeSpec{ProviderID: claim.Name, Taints: claim.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}
