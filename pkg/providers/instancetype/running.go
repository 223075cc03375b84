package instancetype

import (
	"cmp"
	"encoding/json"
	"math"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Billing is the content of v1alpha1.AnnotationBilling. Its prices serve those who cannot read the account's list.
type Billing struct {
	DiskGB     int    `json:"diskGB"`
	DiskTier   string `json:"diskTier"`
	PublicIPv4 int    `json:"publicIPv4"`
	// Hourly and Monthly are 0 if the server has never had a price.
	Hourly   float64 `json:"hourly,omitempty"`
	Monthly  float64 `json:"monthly,omitempty"`
	Currency string  `json:"currency,omitempty"`
}

// String returns the annotation's value.
func (b Billing) String() string {
	// Only a price that is not finite could fail, and the price list has none.
	data, _ := json.Marshal(b)
	return string(data)
}

// RecordedBilling is false if a NodeClaim has no record that can be read.
func RecordedBilling(claim *karpv1.NodeClaim) (Billing, bool) {
	var b Billing
	err := json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationBilling]), &b)
	if err != nil || b.DiskGB <= 0 || b.PublicIPv4 < 0 || b.Hourly < 0 || b.Monthly < 0 {
		return Billing{}, false
	}
	return b, true
}

// Billing returns the record for a server, at today's prices.
func (p *Pricer) Billing(node pricing.Node) Billing {
	price, _ := p.PriceOf(node)
	return Billing{
		DiskGB: node.DiskGB, DiskTier: node.DiskTier, PublicIPv4: node.PublicIPv4,
		Hourly: math.Round(price.Hourly*1e6) / 1e6, Monthly: math.Round(price.Monthly*1e2) / 1e2, Currency: p.Currency(),
	}
}

// RunningShape returns the server that a launched NodeClaim has, however its class has changed since. The class, which
// may be nil, only fills in for a NodeClaim without a Billing record. It is false for a plan that is not in the catalogue.
func (p *Pricer) RunningShape(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (Shape, bool) {
	if class == nil {
		class = &v1alpha1.UpCloudNodeClass{}
	}
	shape, known := p.Shape(class, claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone])
	if !known {
		return Shape{}, false
	}
	if b, recorded := RecordedBilling(claim); recorded {
		shape.Node = shape.WithSize(upcloud.ServerSize{DiskGB: b.DiskGB, DiskTier: b.DiskTier, PublicIPv4: b.PublicIPv4})
	} else {
		shape.DiskGB = cmp.Or(v1alpha1.GrownDiskGB(claim), diskGBOf(claim.Status.Capacity.StorageEphemeral()), shape.DiskGB)
	}
	return shape, true
}

// QuotaUsage returns the function for quota.Cluster.UsageOf.
func (p *Pricer) QuotaUsage(classes []v1alpha1.UpCloudNodeClass) func(*karpv1.NodeClaim) quota.Amounts {
	byName := map[string]*v1alpha1.UpCloudNodeClass{}
	for i := range classes {
		byName[classes[i].Name] = &classes[i]
	}
	return func(claim *karpv1.NodeClaim) quota.Amounts {
		if !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) {
			return quota.Amounts{}
		}
		shape, known := p.RunningShape(claim, byName[claim.Spec.NodeClassRef.Name])
		if !known {
			return quota.Amounts{}
		}
		return quota.Of(shape.Node)
	}
}

// ClaimPrices are what is known of the price of a launched NodeClaim. Either price is zero if it is unknown.
type ClaimPrices struct {
	// Listed is by the price list as it is now.
	Listed pricing.Price
	// Recorded is the latest price that the controller wrote on the NodeClaim, in RecordedCurrency.
	Recorded pricing.Price
}

// Current follows the price list, and keeps the last known price of a server that has left it.
func (c ClaimPrices) Current() pricing.Price { return cmp.Or(c.Listed, c.Recorded) }

// RecordedCurrency returns "" for a NodeClaim that names none.
func RecordedCurrency(claim *karpv1.NodeClaim) string {
	billing, _ := RecordedBilling(claim)
	return cmp.Or(billing.Currency, claim.Annotations[v1alpha1.AnnotationCurrency])
}

// ClaimPrices prices a launched NodeClaim, whose class may be nil.
func (p *Pricer) ClaimPrices(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) ClaimPrices {
	shape, _ := p.RunningShape(claim, class)
	listed, _ := p.PriceOf(shape.Node)
	prices := ClaimPrices{Listed: listed}
	if billing, _ := RecordedBilling(claim); billing.Hourly > 0 {
		prices.Recorded = pricing.Price{Hourly: billing.Hourly, Monthly: billing.Monthly}
		return prices
	}
	// The NodeClaim is from an earlier release, which recorded only the hourly price at launch.
	atLaunch, _ := pricing.ParseAmount(claim.Annotations[v1alpha1.AnnotationHourlyPrice])
	sameCurrency := RecordedCurrency(claim) == "" || RecordedCurrency(claim) == p.Currency()
	switch {
	case listed.Hourly == 0:
		prices.Recorded = pricing.PlanPrice(atLaunch, planOf(claim.Labels).GPUs)
	case shape.OutgrowsBundle() && sameCurrency:
		// That price left out the bundled part of such a disk.
		prices.Recorded = listed
	default:
		prices.Recorded = pricing.Price{Hourly: atLaunch, Monthly: atLaunch * listed.Monthly / listed.Hourly}
	}
	return prices
}
