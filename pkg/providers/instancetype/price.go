package instancetype

import (
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

// Pricer works out which server a class gets from a plan, and what it costs. The one in a Provider follows each refresh.
type Pricer struct {
	inputs func() pricerInputs
	now    func() time.Time
}

// pricerInputs are immutable. Each is nil until it has been loaded or learned.
type pricerInputs struct {
	catalogue    *catalogue
	prices       *pricing.List
	findings     *learned.Findings
	refusedTiers *[]v1alpha1.RefusedTier
}

// Frozen returns a Pricer that always answers as this one does now.
func (p *Pricer) Frozen() *Pricer {
	inputs, now := p.inputs(), p.now()
	return &Pricer{inputs: func() pricerInputs { return inputs }, now: func() time.Time { return now }}
}

// Currency is the unit of all prices, or "" if it is unknown.
func (p *Pricer) Currency() string {
	if prices := p.inputs().prices; prices != nil {
		return prices.Currency()
	}
	return ""
}

// Quote is the server that a launch would get from one offering, with its price.
type Quote struct {
	// Shape has the root disk that the pods need, which is GrowthGB larger than the class's usual one.
	Shape    Shape
	GrowthGB int
	// GrowthPrice is what that growth adds to the price of an hour.
	GrowthPrice float64
	// Billed is what UpCloud charges, whatever a NodeOverlay says. It is zero if that is unknown.
	Billed pricing.Price
}

// SchedulingPrice is the price by which offerings are compared. Unlike Billed, it follows any NodeOverlay on the offering.
func (q *Quote) SchedulingPrice(offeringPrice float64) float64 { return offeringPrice + q.GrowthPrice }

// Quote describes the server for pods that request so many bytes of ephemeral storage. It is false for a plan that is not
// in the catalogue.
func (p *Pricer) Quote(class *v1alpha1.UpCloudNodeClass, planName, zone string, storageBytes int64) (Quote, bool) {
	shape, known := p.Shape(class, planName, zone)
	if !known {
		return Quote{}, false
	}
	q := Quote{Shape: shape, GrowthGB: p.growthGB(class, &shape, storageBytes)}
	if q.GrowthGB > 0 {
		q.Shape.DiskGB += q.GrowthGB
		q.GrowthPrice = p.Surcharge(class, q.Shape.Node)
	}
	q.Billed, _ = p.PriceOf(q.Shape.Node)
	return q, true
}

// PriceOf is what UpCloud bills for a server, whatever a NodeOverlay tells the scheduler. It is false if that is unknown.
func (p *Pricer) PriceOf(node pricing.Node) (pricing.Price, bool) {
	prices := p.inputs().prices
	if prices == nil || node.Plan == nil {
		return pricing.Price{}, false
	}
	return prices.Price(node)
}

// Price is the hourly price of a class's server with its usual root disk.
func (p *Pricer) Price(class *v1alpha1.UpCloudNodeClass, planName, zone string) (float64, bool) {
	shape, _ := p.Shape(class, planName, zone)
	price, priced := p.PriceOf(shape.Node)
	return price.Hourly, priced
}

// Surcharge is how much more a server costs an hour than the class's usual one of its plan and zone, which is what an
// offering's price stands for. It is negative for a server that costs less, and 0 if either price is unknown.
func (p *Pricer) Surcharge(class *v1alpha1.UpCloudNodeClass, node pricing.Node) float64 {
	usual, usualPriced := p.Price(class, node.Plan.Name, node.Zone)
	price, priced := p.PriceOf(node)
	if !usualPriced || !priced {
		return 0
	}
	return price.Hourly - usual
}
