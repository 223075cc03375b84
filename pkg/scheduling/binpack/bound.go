package binpack

import "math"

// CannotBeat reports whether it is certain that no fleet is cheaper than the given one, or has fewer bins. It takes no
// search, and is often false although no better fleet exists.
func (p *Problem) CannotBeat(bins int, price float64) bool {
	offers := p.usefulOffers()
	if len(offers) == 0 {
		return true
	}
	leastBins := math.Ceil(p.lowerBound(offers, func(*Offer) float64 { return 1 }) - tiny)
	leastPerBin := math.Inf(1)
	for _, o := range offers {
		leastPerBin = min(leastPerBin, p.Offers[o].Price)
	}
	leastPrice := max(leastBins*leastPerBin, p.lowerBound(offers, func(offer *Offer) float64 { return offer.Price }))
	return float64(bins) <= leastBins && price <= leastPrice+tiny
}

// lowerBound returns a total cost that no fleet is below. It is the highest that any one item or dimension would cost
// alone, on the offer that suits it best, if fractions of a bin could be bought.
func (p *Problem) lowerBound(offers []int, cost func(*Offer) float64) float64 {
	var bound float64
	needed := map[int]float64{}
	for _, item := range p.Items {
		perItem := math.Inf(1)
		for _, o := range offers {
			if count := item.fits(p.Offers[o].Room); count > 0 && item.Allowed[o] {
				perItem = min(perItem, cost(&p.Offers[o])/float64(count))
			}
		}
		bound = max(bound, perItem*float64(item.Count))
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
