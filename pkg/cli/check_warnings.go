package cli

import (
	"context"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	corecloud "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

// addWarnings reports a class's conditions that are True but carry a warning. Those have a reason that differs from
// their type.
func (c *checker) addWarnings(check string, class *v1alpha1.UpCloudNodeClass) {
	for _, condition := range class.Status.Conditions {
		if condition.IsTrue() && condition.Reason != condition.Type {
			c.add(check, warned, condition.Reason+": "+condition.Message, "kubectl edit upcloudnodeclass "+class.Name)
		}
	}
}

func (c *checker) addMistakes(check string, severity outcome, found []mistakes.Mistake) bool {
	for _, mistake := range found {
		c.add(check, severity, string(mistake.Reason)+": "+mistake.Cause, mistake.Fix)
	}
	return len(found) > 0
}

// addPoolMistakes fails only for a budget's schedule, which silently stops the pool's disruption. The other mistakes may
// be intended.
func (c *checker) addPoolMistakes(check string, found []mistakes.Mistake) {
	schedules, others := lo.FilterReject(found, func(mistake mistakes.Mistake, _ int) bool { return mistake.Reason == mistakes.InvalidSchedule })
	c.addMistakes(check, failed, schedules)
	c.addMistakes(check, warned, others)
}

// servedKinds returns the cluster's REST mapper, or nil if there is no cluster.
func (c *checker) servedKinds() meta.RESTMapper {
	if c.offline != nil {
		return nil
	}
	return c.kube.Client.RESTMapper()
}

// plansOf returns a class's instance types, or nil if the catalogue is not loaded or the class is not Ready.
func (c *checker) plansOf(ctx context.Context, class *v1alpha1.UpCloudNodeClass) []*corecloud.InstanceType {
	if !c.catalogue || !isReady(class) {
		return nil
	}
	// checkPool reports the same error when it lists the offerings.
	plans, _ := c.InstanceTypes.List(ctx, class, nil)
	return plans
}
