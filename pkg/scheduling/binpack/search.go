package binpack

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
)

// Tolerance is how much more a fleet may cost than the best one found, and still win for having fewer bins.
const Tolerance = 0.02

// The search stops by counting steps rather than time, so that its answer does not depend on the machine. Each phase
// runs until a share of the whole effort is spent, counted from the start of the search.
const (
	baseEffort    = 2_000_000
	effortPerItem = 15_000
	mostEffort    = 30_000_000
	// tiny keeps values and penalties above zero when an offer is free.
	tiny = 1e-9
)

type search struct {
	*Problem
	ctx    context.Context
	random *rand.Rand
	offers []int
	// found holds fleets within the budgets.
	found []Fleet

	work, effort int
	// These are scratch space.
	room        []int64
	taken, open []int
}

// Solution is the fleet to buy.
type Solution struct {
	Fleet Fleet
	// LeastPrice is that of the cheapest fleet that was found, whatever its number of bins.
	LeastPrice float64
}

// Solve returns the best fleet that it finds within the budgets, or false if it finds none. If ctx ends, it returns the
// best so far.
func Solve(ctx context.Context, problem *Problem) (Solution, bool) {
	s := newSearch(ctx, problem)
	if s.cannotAfford(s.offers) {
		return Solution{}, false
	}
	first, w := s.explore(s.firstWeights(), 0.15, 40)
	if first == nil {
		return Solution{}, false
	}
	scattered := s.Scattered && len(s.Items) > 1
	if len(s.found) == 0 || scattered || !s.CannotBeat(len(first), first.Price()) {
		s.tryCheaper(first, w)
		if len(s.found) == 0 {
			return Solution{}, false
		}
		s.tryFewerBins(w)
	}
	for _, fleet := range s.found {
		s.shrink(fleet)
	}
	if scattered {
		s.found = s.padAll(w)
	}
	if len(s.found) == 0 {
		return Solution{}, false
	}
	least := s.cheapest().Price()
	return Solution{Fleet: s.fewest(least * (1 + Tolerance)), LeastPrice: least}, true
}

// keep adds a fleet to those found, if it is within the budgets.
func (s *search) keep(fleet Fleet) {
	if fleet != nil && s.affords(s.used(fleet)) {
		s.found = append(s.found, fleet)
	}
}

// tryCheaper improves a fleet, and then the best of those that use only some of the offers. The best fleet often has
// offers that the first one lacks, and is too unlike it to be reached a few bins at a time.
func (s *search) tryCheaper(first Fleet, w *greedyWeights) {
	noDearer := func(before, after score) bool { return after.price <= before.price }
	improved := s.improve(first, w, 0.35, noDearer)
	s.keep(improved)
	s.tryFewerOffers(w)
	if len(s.found) > 0 {
		improved = s.cheapest()
	}
	s.keep(s.improve(improved, w, 0.7, noDearer))
}

// tryFewerBins looks for fleets with fewer bins at almost the lowest price.
func (s *search) tryFewerBins(w *greedyWeights) {
	cheapest := s.cheapest()
	fewer := w.clone()
	perBin := cheapest.Price() / float64(len(cheapest))
	for i, share := range []float64{0.02, 0.06, 0.2} {
		fewer.perBin = share * perBin
		s.explore(fewer.clone(), 0.74+0.04*float64(i), 5)
	}
	ceiling := s.cheapest().Price() * (1 + Tolerance)
	fewer.perBin = 0.05 * perBin
	noLarger := func(before, after score) bool { return after.price <= ceiling && after.compare(before) <= 0 }
	s.keep(s.improve(s.fewest(ceiling), fewer, 1, noLarger))
}

// tryFewerOffers builds fleets from random subsets of the offers.
func (s *search) tryFewerOffers(w *greedyWeights) {
	all := s.offers
	defer func() { s.offers = all }()
	for round := 0; round < 150 && s.hasEffort(0.5); round++ {
		keep := [...]float64{0.15, 0.4, 0.8}[round%3]
		s.offers = slices.DeleteFunc(slices.Clone(all), func(int) bool { return s.random.Float64() > keep })
		s.keep(s.build(s.ctx, nil, s.lots(), s.vary(w, nil)))
	}
}

// fewest returns the fleet with the fewest bins, among those that cost no more than the ceiling.
func (s *search) fewest(ceiling float64) Fleet {
	within := slices.DeleteFunc(slices.Clone(s.found), func(f Fleet) bool { return f.Price() > ceiling })
	return slices.MinFunc(within, func(a, b Fleet) int { return scoreOf(a).compare(scoreOf(b)) })
}

// hasEffort reports whether the search has spent less than a share of its effort.
func (s *search) hasEffort(share float64) bool {
	return float64(s.work) < share*float64(s.effort) && s.ctx.Err() == nil
}

func newSearch(ctx context.Context, problem *Problem) *search {
	s := &search{Problem: problem, ctx: ctx, offers: problem.usefulOffers(), effort: baseEffort, random: newRandom(1)}
	slices.SortStableFunc(s.offers, func(a, b int) int { return cmp.Compare(s.Offers[a].Price, s.Offers[b].Price) })
	for i := range s.Items {
		s.effort = min(s.effort+effortPerItem*s.Items[i].Count, mostEffort)
	}
	return s
}

type score struct {
	bins  int
	price float64
}

func scoreOf(fleet Fleet) score { return score{bins: len(fleet), price: fleet.Price()} }

// compare puts fewer bins first.
func (a score) compare(b score) int {
	return cmp.Or(cmp.Compare(a.bins, b.bins), cmp.Compare(a.price, b.price))
}

func (s *search) cheapest() Fleet {
	return slices.MinFunc(s.found, func(a, b Fleet) int { return cmp.Compare(a.Price(), b.Price()) })
}
