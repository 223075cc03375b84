package optimum

import (
	"cmp"
	"math"
	"slices"
)

// knapsack finds the most valuable pods for one server, by branch and bound on the number of each shape.
type knapsack struct {
	problem *problem
	items   []item

	taken, best counts
	bestValue   float64
	stepsLeft   int
}

// item is a shape that has some value. Its grain and ceilings describe it together with the items after it.
type item struct {
	index int
	shape size
	value float64
	limit int64
	// grain is the greatest common divisor of their sizes. Room short of a multiple of it is of no use.
	grain    size
	ceilings []ceiling
	branches []branch
}

// ceiling limits the value that fits in any room. If each resource is rented at a rate that is not negative, pods are
// worth at most the room's rent plus the surplus of every pod that is worth more than its own rent.
type ceiling struct {
	rates   vector
	surplus float64
}

type branch struct {
	count int64
	bound float64
}

func (p *problem) newKnapsack(values []float64, limits counts) *knapsack {
	k := &knapsack{problem: p, taken: make(counts, len(limits))}
	for i, shape := range p.shapes {
		if values[i] > 0 && limits[i] > 0 {
			k.items = append(k.items, item{index: i, shape: shape, value: values[i], limit: limits[i]})
		}
	}
	// The lowest ceiling has its rates where three planes meet, each of which makes a rate or a pod's surplus zero.
	planes := []plane{{normal: vector{1, 0, 0}}, {normal: vector{0, 1, 0}}, {normal: vector{0, 0, 1}}}
	ceilings, grain := []ceiling{{}}, size{}
	for i, it := range slices.Backward(k.items) {
		own := plane{vectorOf(it.shape), it.value}
		ceilings = slices.Clone(ceilings)
		for c := range ceilings {
			ceilings[c].surplus += surplus(k.items[i:i+1], ceilings[c].rates)
		}
		for a := range planes {
			for b := range a {
				if rates, ok := meet(own, planes[a], planes[b]); ok {
					ceilings = append(ceilings, ceiling{rates, surplus(k.items[i:], rates)})
				}
			}
		}
		planes = append(planes, own)
		grain = size{gcd(grain[0], it.shape[0]), gcd(grain[1], it.shape[1]), 1}
		k.items[i].ceilings, k.items[i].grain = ceilings, grain
	}
	return k
}

func surplus(items []item, rates vector) float64 {
	total := 0.0
	for i := range items {
		total += float64(items[i].limit) * max(0, items[i].value-rates.dot(vectorOf(items[i].shape)))
	}
	return total
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// fill returns the best pods for the room, or nil if none are worth more than floor. It is exact unless it runs out of steps,
// or the problem out of work.
func (k *knapsack) fill(room size, floor float64, steps int) counts {
	k.best, k.bestValue, k.stepsLeft = nil, floor, steps
	if k.bound(0, room) > floor {
		k.descend(0, room, 0)
	}
	return k.best
}

func (k *knapsack) descend(depth int, room size, value float64) {
	if depth == len(k.items) {
		k.best, k.bestValue = slices.Clone(k.taken), value
		return
	}
	k.stepsLeft--
	it := &k.items[depth]
	it.branches = it.branches[:0]
	for count := min(it.limit, room.fits(it.shape)); count >= 0; count-- {
		if bound := value + float64(count)*it.value + k.bound(depth+1, room.plus(it.shape, -count)); bound > k.bestValue {
			it.branches = append(it.branches, branch{count, bound})
		}
	}
	slices.SortStableFunc(it.branches, func(a, b branch) int { return cmp.Compare(b.bound, a.bound) })
	for _, b := range it.branches {
		// Without the margin, rounding would have every tie explored.
		if k.stepsLeft < 0 || k.problem.overworked() || b.bound <= k.bestValue*(1+tolerance/10) {
			return
		}
		k.taken[it.index] = b.count
		k.descend(depth+1, room.plus(it.shape, -b.count), value+float64(b.count)*it.value)
	}
}

// bound is the most that the items from depth on can add in the room.
func (k *knapsack) bound(depth int, room size) float64 {
	if depth == len(k.items) {
		return 0
	}
	it := &k.items[depth]
	if depth == len(k.items)-1 {
		return float64(min(it.limit, room.fits(it.shape))) * it.value
	}
	for r, grain := range it.grain {
		if grain > 1 {
			room[r] -= room[r] % grain
		}
	}
	k.problem.work += len(it.ceilings)
	usable, least := vectorOf(room), math.Inf(1)
	for i := range it.ceilings {
		if value := it.ceilings[i].rates.dot(usable) + it.ceilings[i].surplus; value < least {
			least = value
		}
	}
	return least
}
