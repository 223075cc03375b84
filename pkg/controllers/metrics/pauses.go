package metrics

import (
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
)

func (c *Controller) publishPauses(pools []karpv1.NodePool) {
	blocks := c.instanceTypes.Availability.Select(func(availability.Block) bool { return true })
	counts := lo.CountValuesBy(blocks, func(b availability.Block) [2]string { return [2]string{string(b.Extent()), string(b.Kind)} })
	var pauses metrics.Samples
	for labels, count := range counts {
		pauses.Add(float64(count), labels[:]...)
	}
	metrics.LaunchPauses.Replace(pauses)

	var paused metrics.Samples
	for i := range pools {
		if !v1alpha1.IsNodeClassRef(pools[i].Spec.Template.Spec.NodeClassRef) {
			continue
		}
		// The reasons that raise an alert are always exported, as 0 while they do not apply.
		reasons := map[string]float64{
			string(availability.KindNotJoining): 0, string(availability.KindUnused): 0, string(availability.KindSlicesMissing): 0,
		}
		if pause := pools[i].StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy); pause.IsFalse() {
			reasons[pause.Reason] = 1
		}
		for reason, value := range reasons {
			paused.Add(value, pools[i].Name, reason)
		}
	}
	metrics.NodePoolPaused.Replace(paused)
}
