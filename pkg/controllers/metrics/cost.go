package metrics

import (
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
)

// publishCosts counts servers that are being deleted too, as they are billed until they are gone.
func (c *Controller) publishCosts(classes []v1alpha1.UpCloudNodeClass, pools []karpv1.NodePool, claims []karpv1.NodeClaim) {
	classByName := lo.KeyBy(lo.ToSlicePtr(classes), func(class *v1alpha1.UpCloudNodeClass) string { return class.Name })
	costs := map[string]float64{}
	for i := range pools {
		if v1alpha1.IsNodeClassRef(pools[i].Spec.Template.Spec.NodeClassRef) {
			costs[pools[i].Name] = 0
		}
	}
	for i := range claims {
		if claim := &claims[i]; v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) && claim.Status.ProviderID != "" {
			costs[claim.Labels[karpv1.NodePoolLabelKey]] += c.priceOf(claim, classByName[claim.Spec.NodeClassRef.Name])
		}
	}
	metrics.NodePoolCost.Replace(lo.MapToSlice(costs, func(pool string, cost float64) metrics.Series {
		return metrics.Series{Labels: []string{pool, c.instanceTypes.Currency()}, Value: cost}
	}))
}

// priceOf follows the price list while the class still describes the server. After an edit of the class, or once the
// plan has no price, what was recorded at launch is nearer the truth.
func (c *Controller) priceOf(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) float64 {
	atLaunch, err := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
	edited := class == nil || class.Annotations[v1alpha1.AnnotationHash] != claim.Annotations[v1alpha1.AnnotationHash]
	if class == nil || (edited && err == nil) {
		return atLaunch
	}
	plan, zone := claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone]
	if price, priced := c.instanceTypes.Price(class, plan, zone); priced {
		return price + c.instanceTypes.GrowthTo(class, plan, zone, v1alpha1.GrownDiskGB(claim)).Price
	}
	return atLaunch
}
