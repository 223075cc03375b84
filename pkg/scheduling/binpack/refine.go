package binpack

import (
	"math"
	"slices"

	"github.com/samber/lo"
)

func (s *search) firstWeights() *greedyWeights {
	values := lo.Map(s.Items, func(item Item, _ int) float64 { return s.leastPerItem(&item, s.offers, offerPrice) + tiny })
	return &greedyWeights{values: values, perUse: make([]float64, len(s.Budgets))}
}

func (w *greedyWeights) clone() *greedyWeights {
	return &greedyWeights{values: slices.Clone(w.values), perBin: w.perBin, perUse: slices.Clone(w.perUse)}
}

// explore builds whole fleets, until a share of the effort is spent. After each, items that ended up in a wasteful bin
// gain value, so that they are placed earlier, and a budget that was exceeded gets a higher penalty. It returns the best
// fleet, which may exceed the budgets, and the weights that gave it.
func (s *search) explore(w *greedyWeights, share float64, rounds int) (best Fleet, weights *greedyWeights) {
	least := outlay{excess: math.Inf(1)}
	for round := 0; round < rounds && (s.hasEffort(share) || len(s.found) == 0); round++ {
		fleet := s.build(s.ctx, nil, s.lots(), w)
		if fleet == nil {
			break
		}
		s.keep(fleet)
		used := s.used(fleet)
		if its := (outlay{s.excess(used), fleet.Price()}); its.less(least) {
			best, weights, least = fleet, w.clone(), its
		}
		s.correctValues(w, fleet)
		// A fleet that is free gives no scale for the penalties.
		s.correctPenalties(w, max(fleet.Price(), s.Offers[s.offers[len(s.offers)-1]].Price/100, tiny), used)
	}
	return best, weights
}

func (s *search) correctValues(w *greedyWeights, fleet Fleet) {
	paid := make([]float64, len(s.Items))
	for i := range fleet {
		rate := (s.cost(&fleet[i], w) + tiny) / w.valueOf(fleet[i].Lots)
		for _, lot := range fleet[i].Lots {
			paid[lot.Item] += rate * float64(lot.Count)
		}
	}
	for i := range w.values {
		w.values[i] *= math.Sqrt(paid[i]/float64(s.Items[i].Count)) * s.jitter(0.03)
	}
}

func (s *search) correctPenalties(w *greedyWeights, price float64, used []float64) {
	for budget, amount := range used {
		switch {
		case amount <= s.Budgets[budget]:
			w.perUse[budget] *= 0.8
		case len(s.found) == 0:
			w.perUse[budget] = max(2*w.perUse[budget], 0.05*price/amount)
		default:
			w.perUse[budget] = max(1.2*w.perUse[budget], 0.01*price/amount)
		}
	}
}

func (w *greedyWeights) valueOf(lots []Lot) float64 {
	return lo.SumBy(lots, func(lot Lot) float64 { return w.values[lot.Item] * float64(lot.Count) })
}

// jitter returns a factor near 1.
func (s *search) jitter(spread float64) float64 { return math.Exp(spread * s.random.NormFloat64()) }

// improve empties a few bins at a time and packs their items anew, until a share of the effort is spent. It takes any
// change that exceeds the budgets less, and asks accept about one that exceeds them as much.
func (s *search) improve(fleet Fleet, w *greedyWeights, share float64, accept func(before, after score) bool) Fleet {
	fleet = slices.Clone(fleet)
	excess := s.excess(s.used(fleet))
	rounds := 60*len(fleet) + 200
	for round := 0; round < rounds && s.hasEffort(share); round++ {
		kept := s.moveToEnd(fleet, w)
		start, lots := fleet[:kept:kept], fleet[kept:].lots()
		trial := s.vary(w, lots)
		// The densest bin can be a bad start, as where two of a less dense offer would hold everything.
		if round%2 == 1 {
			start, lots = s.addRandomBin(start, lots, trial)
		}
		rebuilt := s.build(s.ctx, start, lots, trial)
		if rebuilt == nil {
			continue
		}
		after := s.excess(s.used(rebuilt))
		if after < excess || (after == excess && accept(scoreOf(fleet), scoreOf(rebuilt))) {
			fleet, excess = rebuilt, after
		}
	}
	return fleet
}

// vary returns strict weights that differ a little at random, in the penalties and in the values of the lots.
func (s *search) vary(w *greedyWeights, lots []Lot) *greedyWeights {
	varied := w.clone()
	varied.strict = true
	for _, lot := range lots {
		varied.values[lot.Item] *= s.jitter(0.15)
	}
	varied.perBin *= s.jitter(1.5)
	for budget := range varied.perUse {
		varied.perUse[budget] *= s.jitter(1)
	}
	return varied
}

// addRandomBin fills a bin of the best value among a few random offers, and returns the lots that are left.
func (s *search) addRandomBin(fleet Fleet, lots []Lot, w *greedyWeights) (Fleet, []Lot) {
	all := s.offers
	defer func() { s.offers = all }()
	s.offers = lo.Times(1+s.random.IntN(6), func(int) int { return all[s.random.IntN(len(all))] })
	bin, _, _ := s.choose(lots, s.used(fleet), w)
	if bin.Lots == nil {
		return fleet, lots
	}
	left, copies := takeCopies(lots, bin.Lots)
	return append(fleet, slices.Repeat([]Bin{bin}, copies)...), left
}

// moveToEnd moves a few bins to the end, a wasteful one among them, and returns how many come before them.
func (s *search) moveToEnd(fleet Fleet, w *greedyWeights) int {
	kept := len(fleet)
	waste := func(i int) float64 { return s.cost(&fleet[i], w) - w.valueOf(fleet[i].Lots) }
	for picked := range min(2+s.random.IntN(5), len(fleet)) {
		pick := s.random.IntN(kept)
		for rivals := len(fleet) / 2; picked == 0 && rivals > 0; rivals /= 2 {
			if rival := s.random.IntN(kept); waste(rival) > waste(pick) {
				pick = rival
			}
		}
		kept--
		fleet[pick], fleet[kept] = fleet[kept], fleet[pick]
	}
	return kept
}

// shrink moves each bin's contents to the cheapest offer that holds them, as far as the budgets allow. Otherwise
// consolidation would do it later, by replacing the node.
func (s *search) shrink(fleet Fleet) {
	used := s.used(fleet)
	for i := range fleet {
		for _, o := range s.offers {
			if s.Offers[o].Price >= fleet[i].Price {
				break
			}
			after := slices.Clone(used)
			for budget := range after {
				after[budget] += s.Offers[o].Uses[budget] - s.Offers[fleet[i].Offer].Uses[budget]
			}
			if price, holds := s.priceOf(o, fleet[i].Lots); holds && price < fleet[i].Price && s.affords(after) {
				fleet[i].Offer, fleet[i].Price = o, price
				used = after
			}
		}
	}
}

func (s *search) priceOf(o int, lots []Lot) (price float64, holds bool) {
	s.room = append(s.room[:0], s.Offers[o].Room...)
	for _, lot := range lots {
		item := &s.Items[lot.Item]
		if !item.Allowed[o] || item.fits(s.room) < lot.Count {
			return 0, false
		}
		item.take(s.room, lot.Count)
	}
	return s.Offers[o].priceWith(s.room), true
}
