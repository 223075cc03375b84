package binpack

import (
	"context"
	"math"
	"slices"
)

// taste holds the weights that steer the greedy builder.
type taste struct {
	// values estimate each item's share of the fleet's price. The builder prefers to place items of high value.
	values []float64
	// perBin and perUse are penalties, which are added to an offer's price when offers are compared.
	perBin float64
	perUse []float64
}

func (t *taste) penalty(offer *Offer) float64 {
	total := t.perBin
	for budget, amount := range offer.Uses {
		total += t.perUse[budget] * amount
	}
	return total
}

// build packs lots by buying, again and again, the bin that holds the most value for its price. Since that wastes
// room at the end, it also tries at each step to put all that is left in one bin. It returns nil if ctx ends,
// or if an item fits no offer.
func (s *search) build(ctx context.Context, lots []Lot, t *taste) Fleet {
	left := slices.Clone(lots)
	var fleet, best Fleet
	spent, bestCost := 0.0, math.Inf(1)
	for len(left) > 0 && spent < bestCost {
		densest, last := s.choose(left, t)
		if densest.Lots == nil || ctx.Err() != nil {
			return nil
		}
		if last.Lots != nil {
			if cost := spent + s.cost(&last, t); cost < bestCost {
				best, bestCost = append(slices.Clone(fleet), last), cost
			}
		}
		var copies int
		left, copies = takeCopies(left, densest.Lots)
		fleet = append(fleet, slices.Repeat([]Bin{densest}, copies)...)
		spent += float64(copies) * s.cost(&densest, t)
	}
	if spent < bestCost {
		return fleet
	}
	return best
}

func (s *search) cost(bin *Bin, t *taste) float64 { return bin.Price + t.penalty(&s.Offers[bin.Offer]) }

// choose returns the bin with the most value for its cost, and the cheapest one that holds everything, if any does.
func (s *search) choose(left []Lot, t *taste) (densest, last Bin) {
	var total float64
	for _, lot := range left {
		total += t.values[lot.Item] * float64(lot.Count)
	}
	leastRate, leastCost := math.Inf(1), math.Inf(1)
	for _, o := range s.offers {
		offer := &s.Offers[o]
		if least := offer.Price + t.penalty(offer); least >= leastCost && least >= leastRate*total {
			continue
		}
		value, whole := s.fill(o, left, t.values)
		if value == 0 {
			continue
		}
		bin := Bin{Offer: o, Price: offer.priceWith(s.room)}
		cost := s.cost(&bin, t)
		denser, cheaper := cost/value < leastRate, whole && cost < leastCost
		if denser || cheaper {
			bin.Lots = s.contents(left)
		}
		if denser {
			densest, leastRate = bin, cost/value
		}
		if cheaper {
			last, leastCost = bin, cost
		}
	}
	return densest, last
}

// fill loads one bin, and leaves the outcome in s.room and s.taken. Each step takes the item with the most value for
// its share of the room that is left, so a dimension counts for more as it runs short.
func (s *search) fill(offer int, left []Lot, values []float64) (value float64, whole bool) {
	s.room = append(s.room[:0], s.Offers[offer].Room...)
	s.taken, s.open = append(s.taken[:0], make([]int, len(left))...), s.open[:0]
	for i, lot := range left {
		if s.Items[lot.Item].Allowed[offer] {
			s.open = append(s.open, i)
		}
	}
	for unfinished := len(left); ; {
		s.work += len(s.open) + 1
		pick, highest, open := -1, -1.0, s.open[:0]
		for _, i := range s.open {
			if share, fits := s.Items[left[i].Item].share(s.room); fits && s.taken[i] < left[i].Count {
				open = append(open, i)
				if score := values[left[i].Item] / share; score > highest {
					pick, highest = i, score
				}
			}
		}
		if s.open = open; pick < 0 {
			return value, unfinished == 0
		}
		item := &s.Items[left[pick].Item]
		count := item.fits(s.room)
		if len(open) > 1 {
			count = max(count/4, 1)
		}
		count = min(count, left[pick].Count-s.taken[pick])
		item.take(s.room, count)
		value += values[left[pick].Item] * float64(count)
		if s.taken[pick] += count; s.taken[pick] == left[pick].Count {
			unfinished--
		}
	}
}

func (s *search) contents(left []Lot) []Lot {
	var lots []Lot
	for i, count := range s.taken {
		if count > 0 {
			lots = append(lots, Lot{Item: left[i].Item, Count: count})
		}
	}
	return lots
}

// takeCopies removes a bin's contents from what is left, several times over while plenty remains. Both lists are in
// the order of the items.
func takeCopies(left, contents []Lot) ([]Lot, int) {
	position := func(lot Lot) *Lot {
		i, _ := slices.BinarySearchFunc(left, lot.Item, func(l Lot, item int) int { return l.Item - item })
		return &left[i]
	}
	possible := math.MaxInt
	for _, lot := range contents {
		possible = min(possible, position(lot).Count/lot.Count)
	}
	copies := max(possible*2/3, 1)
	for _, lot := range contents {
		position(lot).Count -= copies * lot.Count
	}
	return slices.DeleteFunc(left, func(lot Lot) bool { return lot.Count == 0 }), copies
}
