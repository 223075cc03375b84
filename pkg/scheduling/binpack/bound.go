package binpack

import (
	"math"

	"github.com/samber/lo"
)

// CannotBeat reports whether it is certain that no fleet is cheaper than the given one, or has fewer bins. It takes no
// search, and is often false although no better fleet exists.
func (p *Problem) CannotBeat(bins int, price float64) bool {
	offers := p.usefulOffers()
	if len(offers) == 0 {
		return true
	}
	leastBins := math.Ceil(p.lowerBound(offers, func(*Offer) float64 { return 1 }) - tiny)
	leastPerBin := lo.Min(lo.Map(offers, func(o, _ int) float64 { return p.Offers[o].Price }))
	leastPrice := max(leastBins*leastPerBin, p.lowerBound(offers, offerPrice))
	return float64(bins) <= leastBins && price <= leastPrice+tiny
}

// cannotAfford reports whether it is certain that no fleet of the offers is within the budgets.
func (p *Problem) cannotAfford(offers []int) bool {
	for budget, most := range p.Budgets {
		if p.lowerBound(offers, func(offer *Offer) float64 { return offer.Uses[budget] }) > most*(1+tiny) {
			return true
		}
	}
	return false
}

// lowerBound returns a total cost that no fleet is below. It is the highest that any one item or dimension would cost
// alone, on the offer that suits it best, if fractions of a bin could be bought.
func (p *Problem) lowerBound(offers []int, cost func(*Offer) float64) float64 {
	var bound float64
	needed := map[int]float64{}
	for _, item := range p.Items {
		bound = max(bound, p.leastPerItem(&item, offers, cost)*float64(item.Count))
		for _, need := range item.Needs {
			needed[need.Dimension] += float64(need.Amount) * float64(item.Count)
		}
	}
	for dimension, amount := range needed {
		perUnit := math.Inf(1)
		for _, o := range offers {
			if room := p.Offers[o].Room[dimension]; room > 0 {
				perUnit = min(perUnit, cost(&p.Offers[o])/float64(room))
			}
		}
		bound = max(bound, perUnit*amount)
	}
	return bound
}

// leastPerItem returns an item's share of the cost of a bin that is filled with only that item, on the best offer.
func (p *Problem) leastPerItem(item *Item, offers []int, cost func(*Offer) float64) float64 {
	least := math.Inf(1)
	for _, o := range offers {
		if count := item.fits(p.Offers[o].Room); count > 0 && item.Allowed[o] {
			least = min(least, cost(&p.Offers[o])/float64(count))
		}
	}
	return least
}

func offerPrice(offer *Offer) float64 { return offer.Price }
