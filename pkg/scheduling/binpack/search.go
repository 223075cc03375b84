package binpack

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
)

const (
	// Tolerance is how much more a fleet may cost than the best one found, and still win for having fewer bins.
	Tolerance = 0.02
	// leftoverPremium is how much more a fleet may cost than the cheapest, and still win because a scheduler that ignores the
	// plan would leave fewer items without room.
	leftoverPremium = 0.07
)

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

// Solution is a fleet with what it is likely to cost.
type Solution struct {
	Fleet Fleet
	// LeftoverPrice is the mean price of further bins, for the items that a scheduler that ignores the plan leaves over.
	LeftoverPrice float64
	// LeastWeighted is the lowest weighted price of any fleet that was found, whatever its number of bins.
	LeastWeighted float64
}

// weighted is the figure by which solutions are compared.
func (s Solution) weighted() float64 { return s.Fleet.Price() + LeftoverWeight*s.LeftoverPrice }

// Solve returns the best fleet that it finds within the budgets, or false if it finds none. If ctx ends, it returns the
// best so far.
func Solve(ctx context.Context, problem *Problem) (Solution, bool) {
	s := newSearch(ctx, problem)
	w := s.explore(s.firstWeights(), 0.15, 40)
	if len(s.found) == 0 {
		return Solution{}, false
	}
	cheapest := s.cheapest()
	// With several items, even the cheapest possible fleet may lose to one that leaves fewer over.
	if len(s.Items) > 1 || !s.CannotBeat(len(cheapest), cheapest.Price()) {
		noDearer := func(before, after score) bool { return after.price <= before.price }
		s.found = append(s.found, s.improve(cheapest, w, 0.35, noDearer))
		s.tryFewerBins(w)
		s.tryFewerOffers(w)
	}
	return s.pick(w), true
}

// tryFewerBins looks for fleets with fewer bins at almost the lowest price.
func (s *search) tryFewerBins(w *greedyWeights) {
	cheapest := s.cheapest()
	fewer := w.clone()
	perBin := cheapest.Price() / float64(len(cheapest))
	for i, share := range []float64{0.02, 0.06, 0.2} {
		fewer.perBin = share * perBin
		s.explore(fewer.clone(), 0.39+0.04*float64(i), 5)
	}
	ceiling := s.cheapest().Price() * (1 + Tolerance)
	fewest := slices.MinFunc(s.within(ceiling), func(a, b Fleet) int { return scoreOf(a).compare(scoreOf(b)) })
	fewer.perBin = 0.05 * perBin
	noLarger := func(before, after score) bool { return after.price <= ceiling && after.compare(before) <= 0 }
	s.found = append(s.found, s.improve(fewest, fewer, 0.55, noLarger))
}

// tryFewerOffers builds fleets from random subsets of the offers. Such fleets cost a little more, but often leave fewer
// items without room in the simulations.
func (s *search) tryFewerOffers(w *greedyWeights) {
	all := s.offers
	defer func() { s.offers = all }()
	for round := 0; round < 150 && len(s.Items) > 1 && s.hasEffort(0.7); round++ {
		keep := [...]float64{0.15, 0.4, 0.8}[round%3]
		s.offers = slices.DeleteFunc(slices.Clone(all), func(int) bool { return s.random.Float64() > keep })
		if fleet := s.build(s.ctx, s.lots(), w); fleet != nil && s.affords(s.used(fleet)) {
			s.found = append(s.found, fleet)
		}
	}
}

// pick takes the fewest bins among the fleets that are expected to cost about the least.
func (s *search) pick(w *greedyWeights) Solution {
	fleets := s.within(s.cheapest().Price() * (1 + leftoverPremium))
	for _, fleet := range fleets {
		s.shrink(fleet)
	}
	slices.SortStableFunc(fleets, func(a, b Fleet) int { return cmp.Compare(a.Price(), b.Price()) })
	simulations := s.drawSimulations(anyOrder, inTurns, byWorkload)
	least := math.Inf(1)
	var solutions []Solution
	for _, fleet := range lo.UniqBy(fleets, func(f Fleet) string { return fmt.Sprint(f.offers()) }) {
		if len(solutions) > 0 && (fleet.Price() > least*(1+Tolerance) || !s.hasEffort(3)) {
			break
		}
		solution := s.simulate(fleet, simulations, w)
		solutions = append(solutions, solution)
		least = min(least, solution.weighted())
	}
	solutions = slices.DeleteFunc(solutions, func(each Solution) bool { return each.weighted() > least*(1+Tolerance) })
	best := slices.MinFunc(solutions, func(a, b Solution) int {
		return score{len(a.Fleet), a.weighted()}.compare(score{len(b.Fleet), b.weighted()})
	})
	best.LeastWeighted = least
	return best
}

func (s *search) within(ceiling float64) []Fleet {
	return slices.DeleteFunc(slices.Clone(s.found), func(f Fleet) bool { return f.Price() > ceiling })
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
