package binpack

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
)

// padAll returns those of the fleets found that can be padded until no simulation leaves an item over.
func (s *search) padAll(w *greedyWeights) []Fleet {
	// A few large bins need the least padding. The fewest go first, to set a ceiling for the others.
	fewer := w.clone()
	fewer.perBin = s.cheapest().Price() / float64(len(s.cheapest())) / 4
	for range 8 {
		s.keep(s.build(s.ctx, nil, s.lots(), fewer))
		fewer.perBin *= 2
	}
	slices.SortStableFunc(s.found, func(a, b Fleet) int { return cmp.Compare(a.Price(), b.Price()) })
	fleets := slices.Insert(slices.Clone(s.found), 0, s.fewest(math.Inf(1)))
	queues := s.drawQueues(anyOrder, inTurns, byWorkload)
	ceiling := math.Inf(1)
	var padded []Fleet
	for _, fleet := range lo.UniqBy(fleets, func(f Fleet) string { return fmt.Sprint(f.offers()) }) {
		if len(padded) > 0 && !s.hasEffort(3) {
			break
		}
		if roomy := s.pad(fleet, queues, w, ceiling); roomy != nil {
			padded = append(padded, roomy)
			ceiling = min(ceiling, roomy.Price()*(1+Tolerance))
		}
	}
	return padded
}

// pad adds bins for what a simulation leaves over, until none leaves anything. The bins get the contents that they have
// in one of the simulations. It returns nil if that would exceed the ceiling or a budget.
func (s *search) pad(fleet Fleet, queues [][]int, w *greedyWeights, ceiling float64) Fleet {
	// This goes on after time has run out, as the search has no fleet to return until one is padded.
	for fleet.Price() <= ceiling && s.affords(s.used(fleet)) && s.work < 4*s.effort {
		filled, left := s.scatterAll(fleet.offers(), queues)
		if len(left) == 0 {
			return filled
		}
		if fleet = s.build(context.WithoutCancel(s.ctx), fleet, left, w); fleet == nil {
			break
		}
	}
	return nil
}

// scatterAll returns what is left over in the first simulation that leaves anything. If none does, it returns the bins
// of a simulation that uses them all, if there is one.
func (s *search) scatterAll(offers []int, queues [][]int) (filled Fleet, left []Lot) {
	for _, queue := range queues {
		bins, left := s.scatter(offers, queue)
		if len(left) > 0 {
			return nil, left
		}
		if !slices.ContainsFunc(bins, func(bin Bin) bool { return len(bin.Lots) == 0 }) {
			filled = bins
		}
	}
	for i := range filled {
		filled[i].Lots = merged(filled[i].Lots)
		filled[i].Price, _ = s.priceOf(filled[i].Offer, filled[i].Lots)
	}
	return filled, nil
}
