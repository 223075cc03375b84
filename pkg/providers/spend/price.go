package spend

import (
	"cmp"
	"strconv"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

// Prices are what is known of the price of a launched NodeClaim. Either is zero if it is unknown.
type Prices struct {
	// Listed is by the price list as it is now.
	Listed pricing.Price
	// Recorded is the latest price that the controller wrote on the NodeClaim, in RecordedCurrency.
	Recorded pricing.Price
}

// Current follows the price list, and keeps the last known price of a server that has left it.
func (p Prices) Current() pricing.Price { return cmp.Or(p.Listed, p.Recorded) }

// RecordedCurrency returns "" for a NodeClaim that names none.
func RecordedCurrency(claim *karpv1.NodeClaim) string {
	billing, _ := instancetype.RecordedBilling(claim)
	return cmp.Or(billing.Currency, claim.Annotations[v1alpha1.AnnotationCurrency])
}

// PricesOf prices a launched NodeClaim, whose class may be nil.
func PricesOf(instanceTypes *instancetype.Provider, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) Prices {
	var p Prices
	shape, known := instanceTypes.RunningShape(claim, class)
	if known {
		p.Listed, _ = instanceTypes.PriceOf(shape.Node)
	}
	if billing, _ := instancetype.RecordedBilling(claim); billing.Hourly > 0 {
		p.Recorded = pricing.Price{Hourly: billing.Hourly, Monthly: billing.Monthly}
		return p
	}
	// The NodeClaim is from an earlier release, which recorded only the hourly price at launch.
	atLaunch, currency := priceAtLaunch(claim), instanceTypes.Currency()
	switch {
	case p.Listed.Hourly == 0:
		gpus, _ := strconv.Atoi(claim.Labels[v1alpha1.LabelInstanceGPUCount])
		p.Recorded = pricing.PlanPrice(atLaunch, gpus)
	case shape.OutgrowsBundle() && cmp.Or(RecordedCurrency(claim), currency) == currency:
		// That price left out the bundled part of such a disk.
		p.Recorded = p.Listed
	default:
		p.Recorded = pricing.Price{Hourly: atLaunch, Monthly: atLaunch * p.Listed.Monthly / p.Listed.Hourly}
	}
	return p
}

// priceAtLaunch returns 0 if a NodeClaim has no price that can be read.
func priceAtLaunch(claim *karpv1.NodeClaim) float64 {
	text := claim.Annotations[v1alpha1.AnnotationHourlyPrice]
	if price, err := strconv.ParseFloat(text, 64); err == nil && decimal.MatchString(text) {
		return price
	}
	return 0
}
