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
	// strict makes a build end within the budgets if it can. Otherwise only the penalties hold it back.
	strict bool
}

func (w *greedyWeights) penalty(offer *Offer) float64 {
	total := w.perBin
	for budget, amount := range offer.Uses {
		total += w.perUse[budget] * amount
	}
	return total
}

// build adds bins for the lots to a fleet. It buys, again and again, the bin that holds the most value for its cost.
// Since that wastes room at the end, it also tries at each step to put all that is left in one bin. It returns the fleet
// with the least outlay. It returns nil if ctx ends, or if an item fits no offer.
func (s *search) build(ctx context.Context, fleet Fleet, lots []Lot, w *greedyWeights) Fleet {
	left := slices.Clone(lots)
	fleet = slices.Clip(fleet)
	used := s.used(fleet)
	var best Fleet
	least := outlay{excess: math.Inf(1)}
	var spent float64
	for s.outlay(used, spent, w).less(least) {
		if len(left) == 0 {
			return fleet
		}
		densest, last, ending := s.choose(left, used, w)
		if densest.Lots == nil || ctx.Err() != nil {
			return nil
		}
		ending.price += spent
		if ending.less(least) {
			best, least = append(slices.Clone(fleet), last), ending
		}
		var copies int
		left, copies = takeCopies(left, densest.Lots)
		fleet = append(fleet, slices.Repeat([]Bin{densest}, copies)...)
		spent += float64(copies) * (densest.Price + w.perBin)
		for budget, amount := range s.Offers[densest.Offer].Uses {
			used[budget] += float64(copies) * amount
		}
	}
	return best
}

// outlay is how far a fleet exceeds the budgets, and what it costs.
type outlay struct{ excess, price float64 }

func (s *search) outlay(used []float64, price float64, w *greedyWeights) outlay {
	if w.strict {
		return outlay{s.excess(used), price}
	}
	for budget, amount := range used {
		price += w.perUse[budget] * amount
	}
	return outlay{price: price}
}

func (a outlay) less(b outlay) bool {
	return a.excess < b.excess || (a.excess == b.excess && a.price < b.price)
}

func (s *search) cost(bin *Bin, w *greedyWeights) float64 {
	return bin.Price + w.penalty(&s.Offers[bin.Offer])
}

// choose returns the bin with the most value for its cost, and the best one that holds everything. If none does, the
// excess of the ending is infinite.
func (s *search) choose(left []Lot, used []float64, w *greedyWeights) (densest, last Bin, ending outlay) {
	total := w.valueOf(left)
	leastRate := math.Inf(1)
	ending.excess = math.Inf(1)
	after := make([]float64, len(used))
	for _, o := range s.offers {
		offer := &s.Offers[o]
		for budget, amount := range offer.Uses {
			after[budget] = used[budget] + amount
		}
		asLast := s.outlay(after, offer.Price+w.perBin, w)
		// Even if it held everything, this offer could be neither the best last bin nor the densest.
		if !asLast.less(ending) && offer.Price+w.penalty(offer) >= leastRate*total {
			continue
		}
		value, whole := s.fill(o, left, w.values)
		if value == 0 {
			continue
		}
		bin := Bin{Offer: o, Price: offer.priceWith(s.room)}
		asLast.price += bin.Price - offer.Price
		rate := s.cost(&bin, w) / value
		denser := rate < leastRate
		better := whole && asLast.less(ending)
		if denser || better {
			bin.Lots = s.contents(left)
		}
		if denser {
			densest, leastRate = bin, rate
		}
		if better {
			last, ending = bin, asLast
		}
	}
	return densest, last, ending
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
