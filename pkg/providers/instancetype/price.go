package instancetype

import (
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

// PriceOf is what UpCloud bills for a server, whatever a NodeOverlay tells the scheduler. It is false if that is unknown.
func (p *Provider) PriceOf(node pricing.Node) (pricing.Price, bool) {
	prices := p.config.Pricing.List()
	if prices == nil || node.Plan == nil {
		return pricing.Price{}, false
	}
	return prices.Price(node)
}

// Price is the hourly price of a class's server with its usual root disk.
func (p *Provider) Price(class *v1alpha1.UpCloudNodeClass, planName, zone string) (float64, bool) {
	shape, known := p.Shape(class, planName, zone)
	if !known {
		return 0, false
	}
	price, priced := p.PriceOf(shape.Node)
	return price.Hourly, priced
}

// Surcharge is how much more a server costs an hour than the class's usual one of its plan and zone, which is what an
// offering's price stands for. It is negative for a server that costs less, and 0 if either price is unknown.
func (p *Provider) Surcharge(class *v1alpha1.UpCloudNodeClass, node pricing.Node) float64 {
	usual, usualPriced := p.Price(class, node.Plan.Name, node.Zone)
	price, priced := p.PriceOf(node)
	if !usualPriced || !priced {
		return 0
	}
	return price.Hourly - usual
}
