package binpack

import (
	"context"
	"math"
	"slices"
)

type greedyWeights struct {
	// values estimate each item's share of the fleet's price. The builder prefers to place items of high value.
	values []float64
	// perBin and perUse are penalties, which are added to an offer's price when offers are compared.
	perBin float64
	perUse []float64
}

func (w *greedyWeights) penalty(offer *Offer) float64 {
	total := w.perBin
	for budget, amount := range offer.Uses {
		total += w.perUse[budget] * amount
	}
	return total
}

// build packs lots by buying, again and again, the bin that holds the most value for its price. Since that wastes
// room at the end, it also tries at each step to put all that is left in one bin. It returns nil if ctx ends,
// or if an item fits no offer.
func (s *search) build(ctx context.Context, lots []Lot, w *greedyWeights) Fleet {
	left := slices.Clone(lots)
	var fleet, best Fleet
	var spent float64
	bestCost := math.Inf(1)
	for len(left) > 0 && spent < bestCost {
		densest, last := s.choose(left, w)
		if densest.Lots == nil || ctx.Err() != nil {
			return nil
		}
		if last.Lots != nil {
			if cost := spent + s.cost(&last, w); cost < bestCost {
				best = append(slices.Clone(fleet), last)
				bestCost = cost
			}
		}
		var copies int
		left, copies = takeCopies(left, densest.Lots)
		fleet = append(fleet, slices.Repeat([]Bin{densest}, copies)...)
		spent += float64(copies) * s.cost(&densest, w)
	}
	if spent < bestCost {
		return fleet
	}
	return best
}

func (s *search) cost(bin *Bin, w *greedyWeights) float64 {
	return bin.Price + w.penalty(&s.Offers[bin.Offer])
}

// choose returns the bin with the most value for its cost, and the cheapest one that holds everything, if any does.
func (s *search) choose(left []Lot, w *greedyWeights) (densest, last Bin) {
	total := w.valueOf(left)
	leastRate, leastCost := math.Inf(1), math.Inf(1)
	for _, o := range s.offers {
		offer := &s.Offers[o]
		// Even if it held everything, this offer could be neither the cheapest nor the densest.
		if least := offer.Price + w.penalty(offer); least >= leastCost && least >= leastRate*total {
			continue
		}
		value, whole := s.fill(o, left, w.values)
		if value == 0 {
			continue
		}
		bin := Bin{Offer: o, Price: offer.priceWith(s.room)}
		cost := s.cost(&bin, w)
		denser := cost/value < leastRate
		cheaper := whole && cost < leastCost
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
	s.taken = append(s.taken[:0], make([]int, len(left))...)
	s.open = s.open[:0]
	for i, lot := range left {
		if s.Items[lot.Item].Allowed[offer] {
			s.open = append(s.open, i)
		}
	}
	unfinished := len(left)
	for {
		s.work += len(s.open) + 1
		pick, highest := -1, -1.0
		open := s.open[:0]
		for _, i := range s.open {
			if share, fits := s.Items[left[i].Item].share(s.room); fits && s.taken[i] < left[i].Count {
				open = append(open, i)
				if score := values[left[i].Item] / share; score > highest {
					pick, highest = i, score
				}
			}
		}
		s.open = open
		if pick < 0 {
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
		s.taken[pick] += count
		if s.taken[pick] == left[pick].Count {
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
