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
// fleets are compared by their price after a few rehearsals of that.

const (
	rehearsalCount = 18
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

// rehearsal is one simulated run of kube-scheduler, with the order in which the items arrive.
type rehearsal struct {
	queue []int
	// together is whether all bins open at once, rather than one by one.
	together bool
	seed     uint64
}

func (s *search) drawRehearsals(orders ...order) []rehearsal {
	all := make([]rehearsal, rehearsalCount)
	for r := range all {
		type arrival struct {
			item int
			at   float64
		}
		var arrivals []arrival
		for i := range s.Items {
			start := s.random.Float64()
			for n := range s.Items[i].Count {
				at := [...]float64{anyOrder: s.random.Float64(), inTurns: start + float64(n), byWorkload: start}[orders[r%len(orders)]]
				arrivals = append(arrivals, arrival{item: i, at: at})
			}
		}
		slices.SortFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
		all[r] = rehearsal{together: r%2 == 1 || !s.ItemsWait, seed: s.random.Uint64()}
		for _, a := range arrivals {
			all[r].queue = append(all[r].queue, a.item)
		}
	}
	return all
}

// rehearse returns a fleet with the price of its leftovers. If the weighted price is clearly lower when the more
// expensive bins open after the others, it marks them as Late.
func (s *search) rehearse(fleet Fleet, rehearsals []rehearsal, t *taste) Solution {
	best := Solution{Fleet: fleet}
	if len(fleet) == 1 || len(s.Items) == 1 {
		return best
	}
	best.LeftoverPrice = s.leftoverPrice(fleet, rehearsals, t)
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
		staged.LeftoverPrice = s.leftoverPrice(staged.Fleet, rehearsals, t)
		if staged.weighted() < toBeat {
			best = staged
			toBeat = staged.weighted()
		}
	}
	return best
}

// leftoverPrice returns the mean price of bins for what the rehearsals leave over. It finishes even if time has run out,
// as a fleet that seemed to leave nothing over would look better than it is.
func (s *search) leftoverPrice(fleet Fleet, rehearsals []rehearsal, t *taste) float64 {
	late, early := lo.FilterReject(fleet, func(bin Bin, _ int) bool { return bin.Late })
	return lo.MeanBy(rehearsals, func(r rehearsal) float64 {
		over := s.spill(early.offers(), r.queue, r)
		over = s.spill(late.offers(), over, r)
		lots := merged(lo.Map(over, func(item, _ int) Lot { return Lot{Item: item, Count: 1} }))
		return s.build(context.WithoutCancel(s.ctx), lots, t).Price()
	})
}

// Leftovers rehearses placing the items in bins that are already open, one for each offer. It returns, for each
// rehearsal, the items that found no room.
func Leftovers(items []Item, bins []Offer) [][]int {
	s := &search{Problem: &Problem{Items: items, Offers: bins}, random: newRandom(1)}
	return lo.Map(s.drawRehearsals(anyOrder, byWorkload), func(r rehearsal, _ int) []int { return s.spill(lo.Range(len(bins)), r.queue, r) })
}

func newRandom(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // the search must repeat itself
}

// spill returns the items of a queue that find no room in bins of the given offers.
func (s *search) spill(offers, queue []int, r rehearsal) (over []int) {
	newRandom(r.seed).Shuffle(len(offers), func(i, j int) { offers[i], offers[j] = offers[j], offers[i] })
	rooms := make([][]int64, len(offers))
	for b, offer := range offers {
		rooms[b] = slices.Clone(s.Offers[offer].Room)
	}
	// Room only shrinks, so a bin that an item has passed over need not be looked at for it again.
	first := make([]int, len(s.Items))
	for _, i := range queue {
		item, pick, emptiest := &s.Items[i], -1, math.Inf(-1)
		for b := first[i]; b < len(rooms) && (pick < 0 || r.together); b++ {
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
			over = append(over, i)
		} else {
			item.take(rooms[pick], 1)
		}
	}
	return over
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
