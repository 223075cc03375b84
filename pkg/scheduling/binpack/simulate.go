package binpack

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
)

// A plan says which item goes in which bin, but kube-scheduler is not told of it. It takes pods in the order in which
// they came, and gives each the emptiest node that is ready. What it then finds no room for costs another launch, so
// fleets are compared by their price after a few simulations of that.

const (
	simulationCount = 18
	// LeftoverWeight weights the price of the extra bins for items that find no room, because their pods wait for a second
	// launch.
	LeftoverWeight = 1.25
)

// order is a pattern in which items arrive at the scheduler.
type order int

const (
	anyOrder order = iota
	// inTurns interleaves the items, as when workloads start together.
	inTurns
	byWorkload
)

// simulation is one simulated run of kube-scheduler, with the order in which the items arrive.
type simulation struct {
	queue []int
	// together is whether all bins open at once, rather than one by one.
	together bool
	seed     uint64
}

func (s *search) drawSimulations(orders ...order) []simulation {
	all := make([]simulation, simulationCount)
	for run := range all {
		type arrival struct {
			item int
			at   float64
		}
		var arrivals []arrival
		for i := range s.Items {
			start := s.random.Float64()
			for n := range s.Items[i].Count {
				byOrder := [...]float64{anyOrder: s.random.Float64(), inTurns: start + float64(n), byWorkload: start}
				arrivals = append(arrivals, arrival{item: i, at: byOrder[orders[run%len(orders)]]})
			}
		}
		slices.SortFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
		all[run] = simulation{together: run%2 == 1 || !s.ItemsWait, seed: s.random.Uint64()}
		for _, a := range arrivals {
			all[run].queue = append(all[run].queue, a.item)
		}
	}
	return all
}

// simulate returns a fleet with the price of its leftovers. If the weighted price is clearly lower when the more
// expensive bins open after the others, it marks them as Late.
func (s *search) simulate(fleet Fleet, simulations []simulation, w *greedyWeights) Solution {
	best := Solution{Fleet: fleet}
	if len(fleet) == 1 || len(s.Items) == 1 {
		return best
	}
	best.LeftoverPrice = s.leftoverPrice(fleet, simulations, w)
	if !s.ItemsWait {
		return best
	}
	prices := lo.Uniq(lo.Map(fleet, func(bin Bin, _ int) float64 { return s.Offers[bin.Offer].Price }))
	slices.Sort(prices)
	// Waiting delays items, so it must gain more than the tolerance.
	toBeat := best.weighted() / (1 + Tolerance)
	for i := len(prices) - 1; i >= max(1, len(prices)-3) && toBeat > fleet.Price() && s.ctx.Err() == nil; i-- {
		staged := Solution{Fleet: slices.Clone(fleet)}
		for b, bin := range fleet {
			staged.Fleet[b].Late = s.Offers[bin.Offer].Price >= prices[i]
		}
		staged.LeftoverPrice = s.leftoverPrice(staged.Fleet, simulations, w)
		if staged.weighted() < toBeat {
			best = staged
			toBeat = staged.weighted()
		}
	}
	return best
}

// leftoverPrice returns the mean price of bins for what the simulations leave over. It finishes even if time has run out,
// as a fleet that seemed to leave nothing over would look better than it is.
func (s *search) leftoverPrice(fleet Fleet, simulations []simulation, w *greedyWeights) float64 {
	late, early := lo.FilterReject(fleet, func(bin Bin, _ int) bool { return bin.Late })
	return lo.MeanBy(simulations, func(run simulation) float64 {
		left := s.unplaced(early.offers(), run.queue, run)
		left = s.unplaced(late.offers(), left, run)
		lots := merged(lo.Map(left, func(item, _ int) Lot { return Lot{Item: item, Count: 1} }))
		return s.build(context.WithoutCancel(s.ctx), lots, w).Price()
	})
}

// Leftovers simulates placing the items in bins that are already open, one for each offer. It returns, for each
// simulation, the items that found no room.
func Leftovers(items []Item, bins []Offer) [][]int {
	s := &search{Problem: &Problem{Items: items, Offers: bins}, random: newRandom(1)}
	return lo.Map(s.drawSimulations(anyOrder, byWorkload), func(run simulation, _ int) []int {
		return s.unplaced(lo.Range(len(bins)), run.queue, run)
	})
}

func newRandom(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // the search must repeat itself
}

// unplaced returns the items of a queue that find no room in bins of the given offers.
func (s *search) unplaced(offers, queue []int, run simulation) (left []int) {
	newRandom(run.seed).Shuffle(len(offers), func(i, j int) { offers[i], offers[j] = offers[j], offers[i] })
	rooms := make([][]int64, len(offers))
	for b, offer := range offers {
		rooms[b] = slices.Clone(s.Offers[offer].Room)
	}
	// Room only shrinks, so a bin that an item has passed over need not be looked at for it again.
	first := make([]int, len(s.Items))
	for _, i := range queue {
		item := &s.Items[i]
		pick, emptiest := -1, math.Inf(-1)
		for b := first[i]; b < len(rooms) && (pick < 0 || run.together); b++ {
			s.work++
			if _, fits := item.share(rooms[b]); !fits || !item.Allowed[offers[b]] {
				if pick < 0 {
					first[i] = b + 1
				}
			} else if free := freeAfter(item, rooms[b], &s.Offers[offers[b]]); free > emptiest {
				pick, emptiest = b, free
			}
		}
		if pick < 0 {
			left = append(left, i)
		} else {
			item.take(rooms[pick], 1)
		}
	}
	return left
}

// freeAfter adds up the fractions of the first two dimensions that would be free, as kube-scheduler does for CPU and memory.
func freeAfter(item *Item, room []int64, offer *Offer) float64 {
	whole := lo.CoalesceSliceOrEmpty(offer.Whole, offer.Room)
	var total float64
	for d := range min(2, len(room)) {
		total += float64(room[d]) / float64(max(whole[d], 1))
	}
	for _, need := range item.Needs {
		if need.Dimension < 2 {
			total -= float64(need.Amount) / float64(whole[need.Dimension])
		}
	}
	return total
}
