// Package binpack finds a cheap set of bins for items of several dimensions. It knows nothing of Kubernetes, and the
// same problem always gets the same answer.
package binpack

import (
	"math"
	"slices"

	"github.com/samber/lo"
)

// Problem is what to pack, and what can be bought.
type Problem struct {
	Items  []Item
	Offers []Offer
	// Budgets cap the sum of each of Offer.Uses.
	Budgets []float64
	// Scattered is true if a scheduler that ignores the plan will place the items. The fleet must then hold them all in
	// every simulation of that.
	Scattered bool
}

// Item is a number of things that are all alike.
type Item struct {
	Count int
	Needs []Need
	// Allowed says, for each offer, whether the item may go there.
	Allowed []bool
	// Ties and Lead count only in Leftovers. Items with a higher Lead arrive first.
	Ties []Tie
	Lead float64
}

// Tie allows an item only in the bins that it lists, and in those that hold one of the items that it lists. If it lists
// the item itself and no bin, the first to be placed may go anywhere.
type Tie struct{ Items, Bins []int }

// Need is a positive amount of one dimension.
type Need struct {
	Dimension int
	Amount    int64
}

// Offer is a kind of bin, of which any number can be bought.
type Offer struct {
	Price float64
	// Room has an entry for each dimension, and Uses one for each budget.
	Room []int64
	Uses []float64
	// Whole is set for a bin that is partly in use, to the room that it would have if empty.
	Whole []int64
	// Surcharge, if set, is added to the price of a bin. It is given the room that the bin's items leave.
	Surcharge func(left []int64) float64
}

func (o *Offer) priceWith(left []int64) float64 {
	if o.Surcharge == nil {
		return o.Price
	}
	return o.Price + o.Surcharge(left)
}

// Bin is one purchase and its contents.
type Bin struct {
	Offer int
	Lots  []Lot
	Price float64
}

// Lot is a number of one item.
type Lot struct{ Item, Count int }

// Fleet holds every item of a problem.
type Fleet []Bin

func (f Fleet) Price() float64 { return lo.SumBy(f, func(bin Bin) float64 { return bin.Price }) }

// offers returns the offer of each bin, sorted.
func (f Fleet) offers() []int {
	offers := lo.Map(f, func(bin Bin, _ int) int { return bin.Offer })
	slices.Sort(offers)
	return offers
}

// lots returns the contents of the bins, with each item once.
func (f Fleet) lots() []Lot {
	return merged(lo.FlatMap(f, func(bin Bin, _ int) []Lot { return bin.Lots }))
}

func merged(lots []Lot) []Lot {
	slices.SortFunc(lots, func(a, b Lot) int { return a.Item - b.Item })
	out := lots[:0]
	for _, lot := range lots {
		if last := len(out) - 1; last >= 0 && out[last].Item == lot.Item {
			out[last].Count += lot.Count
		} else {
			out = append(out, lot)
		}
	}
	return out
}

func (p *Problem) lots() []Lot {
	return lo.Map(p.Items, func(item Item, i int) Lot { return Lot{Item: i, Count: item.Count} })
}

// used returns what a fleet takes of each budget.
func (p *Problem) used(fleet Fleet) []float64 {
	used := make([]float64, len(p.Budgets))
	for i := range fleet {
		for budget, amount := range p.Offers[fleet[i].Offer].Uses {
			used[budget] += amount
		}
	}
	return used
}

// excess adds up the fractions by which the budgets are exceeded.
func (p *Problem) excess(used []float64) float64 {
	var total float64
	for budget, amount := range used {
		total += max(amount-p.Budgets[budget], 0) / max(p.Budgets[budget], 1)
	}
	return total
}

func (p *Problem) affords(used []float64) bool { return p.excess(used) == 0 }

// fits returns how many of the item there is room for.
func (i *Item) fits(room []int64) int {
	most := int64(math.MaxInt32)
	for _, need := range i.Needs {
		most = min(most, room[need.Dimension]/need.Amount)
	}
	return int(max(most, 0))
}

// share adds up the fractions of the room that one item takes. It is false if the item does not fit.
func (i *Item) share(room []int64) (float64, bool) {
	var total float64
	for _, need := range i.Needs {
		if need.Amount > room[need.Dimension] {
			return 0, false
		}
		total += float64(need.Amount) / float64(room[need.Dimension])
	}
	return total, true
}

func (i *Item) take(room []int64, count int) {
	for _, need := range i.Needs {
		room[need.Dimension] -= need.Amount * int64(count)
	}
}

// usefulOffers returns the offers that can hold some item, leaving out any for which another is at least as good in every
// respect.
func (p *Problem) usefulOffers() []int {
	var kept []int
	for o := range p.Offers {
		usable := slices.ContainsFunc(p.Items, func(item Item) bool { return item.Allowed[o] && item.fits(p.Offers[o].Room) > 0 })
		dominated := slices.ContainsFunc(kept, func(other int) bool { return p.dominates(other, o) })
		if usable && !dominated {
			kept = append(slices.DeleteFunc(kept, func(other int) bool { return p.dominates(o, other) }), o)
		}
	}
	return kept
}

// dominates reports whether offer a is never worse than offer b.
func (p *Problem) dominates(a, b int) bool {
	x, y := &p.Offers[a], &p.Offers[b]
	if x.Price > y.Price || x.Surcharge != nil {
		return false
	}
	for d := range x.Room {
		if x.Room[d] < y.Room[d] {
			return false
		}
	}
	for budget := range x.Uses {
		if x.Uses[budget] > y.Uses[budget] {
			return false
		}
	}
	return !slices.ContainsFunc(p.Items, func(item Item) bool { return item.Allowed[b] && !item.Allowed[a] })
}
