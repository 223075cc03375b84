package binpack

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
)

// When a node is drained, kube-scheduler places its pods with no regard for a plan. It takes them in the order in which
// they come, and gives each the emptiest node. This file simulates that.

const simulationCount = 18

// order is a pattern in which items arrive at the scheduler.
type order int

const (
	anyOrder order = iota
	// inTurns interleaves the items, as when workloads start together.
	inTurns
	byWorkload
)

// drawQueues returns, for each simulation, the items in the order of their arrival.
func (s *search) drawQueues(orders ...order) [][]int {
	type arrival struct {
		item int
		at   float64
	}
	return lo.Times(simulationCount, func(run int) []int {
		var arrivals []arrival
		for i := range s.Items {
			start := s.random.Float64()
			for n := range s.Items[i].Count {
				byOrder := [...]float64{anyOrder: s.random.Float64(), inTurns: start + float64(n), byWorkload: start}
				arrivals = append(arrivals, arrival{item: i, at: byOrder[orders[run%len(orders)]]})
			}
		}
		slices.SortFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
		return lo.Map(arrivals, func(a arrival, _ int) int { return a.item })
	})
}

// Leftovers simulates placing the items in bins that are already open, one for each offer. It returns, for each
// simulation, the items that found no room.
func Leftovers(items []Item, bins []Offer) [][]Lot {
	s := &search{Problem: &Problem{Items: items, Offers: bins}, random: newRandom(1)}
	return lo.Map(s.drawQueues(anyOrder, byWorkload), func(queue []int, _ int) []Lot {
		slices.SortStableFunc(queue, func(a, b int) int { return cmp.Compare(items[b].Lead, items[a].Lead) })
		_, left := s.scatter(lo.Range(len(bins)), queue)
		return left
	})
}

func newRandom(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // the search must repeat itself
}

// scatter gives each item of a queue the emptiest bin, of one for each of the offers. It returns the bins, without their
// prices, and the items that found no room.
func (s *search) scatter(offers, queue []int) (bins Fleet, left []Lot) {
	bins = lo.Map(offers, func(offer, _ int) Bin { return Bin{Offer: offer} })
	rooms := lo.Map(offers, func(offer, _ int) []int64 { return slices.Clone(s.Offers[offer].Room) })
	place := func(i int) bool {
		item := &s.Items[i]
		pick, emptiest := -1, math.Inf(-1)
		s.work += len(offers)
		for b, offer := range offers {
			if _, fits := item.share(rooms[b]); !fits || !item.Allowed[offer] || !s.meetsTies(i, bins, b) {
				continue
			}
			if free := freeAfter(item, rooms[b], &s.Offers[offer]); free > emptiest {
				pick, emptiest = b, free
			}
		}
		if pick >= 0 {
			item.take(rooms[pick], 1)
			bins[pick].Lots = append(bins[pick].Lots, Lot{Item: i, Count: 1})
		}
		return pick >= 0
	}
	// An item that comes before the one that it is tied to is tried again.
	for before := math.MaxInt; len(queue) < before; {
		before = len(queue)
		queue = lo.Reject(queue, func(i, _ int) bool { return place(i) })
	}
	return bins, merged(lo.Map(queue, func(i, _ int) Lot { return Lot{Item: i, Count: 1} }))
}

func (s *search) meetsTies(item int, bins Fleet, bin int) bool {
	for _, tie := range s.Items[item].Ties {
		holdsOne := func(b Bin) bool {
			return slices.ContainsFunc(b.Lots, func(lot Lot) bool { return slices.Contains(tie.Items, lot.Item) })
		}
		if slices.Contains(tie.Bins, bin) || holdsOne(bins[bin]) {
			continue
		}
		if len(tie.Bins) > 0 || !slices.Contains(tie.Items, item) || slices.ContainsFunc(bins, holdsOne) {
			return false
		}
	}
	return true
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
