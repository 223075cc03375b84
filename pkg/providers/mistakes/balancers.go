package mistakes

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// excludedOnUKS finds the label that keeps nodes out of load balancers. The cloud controller manager's sample
// nodeScopeSelector leaves such Nodes out, and it takes a Node outside its selector for one whose server is gone. On UKS
// the user can neither read nor change that selector.
func excludedOnUKS(uses []labelUse, class *v1alpha1.UpCloudNodeClass) []Mistake {
	if class == nil || class.Spec.UKS() == nil {
		return nil
	}
	var found []Mistake
	for _, use := range uses {
		if use.Key == corev1.LabelNodeExcludeBalancers && use.Operator != corev1.NodeSelectorOpDoesNotExist {
			found = append(found, Mistake{
				Reason: ExcludedFromLoadBalancers,
				Cause: use.field + ": UKS's cloud controller manager may delete a Node that has " + use.Key +
					" while it boots, and another server is then bought",
				Fix: "remove the label, and choose a load balancer's members with the Service's node selector: " +
					"docs/recipes/web.md#several-zones",
			})
		}
	}
	return found
}
