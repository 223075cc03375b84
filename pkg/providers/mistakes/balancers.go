package mistakes

import (
	"fmt"

	"github.com/samber/lo"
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
	return lo.FilterMap(uses, func(use labelUse, _ int) (Mistake, bool) {
		return Mistake{
			Reason: ExcludedFromLoadBalancers,
			Cause: fmt.Sprintf("%s: UKS's cloud controller manager may delete a Node that has %s while it boots, and another server is then bought",
				use.field, use.Key),
			Fix: "remove the label, and choose a load balancer's members with the Service's node selector: docs/recipes/web.md#several-zones",
		}, use.Key == corev1.LabelNodeExcludeBalancers && use.Operator != corev1.NodeSelectorOpDoesNotExist
	})
}
