package nodeclass

import (
	"github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Inspect returns every problem in a NodeClass's spec that can be found without a lookup. The status shows only the
// first.
func (c *Resolver) Inspect(class *v1alpha1.UpCloudNodeClass) []status.Condition {
	r := &resolution{Config: &c.Config, class: class, problems: map[string]problem{}}
	r.validateSpec()
	r.checkTrial()
	var found []status.Condition
	for _, p := range r.all {
		found = append(found, status.Condition{
			Type: v1alpha1.ConditionValidationSucceeded, Status: metav1.ConditionFalse, Reason: p.reason, Message: sizelimit.Message(p.message),
		})
	}
	return found
}
