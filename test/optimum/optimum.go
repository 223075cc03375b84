// Package optimum finds a cheap fleet for a batch of pods, and a price that no fleet can beat. It is the yardstick for
// the controller's packing, so it imports nothing of the product.
package optimum

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// Server is a plan, of which any number can be bought. Its sizes are the room that is left for the workload.
type Server struct {
	Name                      string
	Price                     float64
	MilliCPU, MemoryMiB, Pods int64
	// Cores is what the server counts for against a limit.
	Cores int64
}

// Result brackets the price of the cheapest fleet.
type Result struct {
	// No fleet costs less than Bound. Best is the price of Fleet, which has been checked to hold every pod.
	Bound, Best float64
	// Fleet counts servers by name.
	Fleet map[string]int
}

// ErrNoFleet means that no fleet within the limit was found. One may still exist.
var ErrNoFleet = errors.New("found no fleet within the limit")

// Solve gives the same result for the same input on every run. It is meant for up to about ten shapes of pod, as
// proving the bound takes time exponential in their number.
func Solve(servers []Server, groups []workloads.Group) (Result, error) {
	uncounted := slices.Clone(servers)
	for i := range uncounted {
		uncounted[i].Cores = 0
	}
	return SolveWithin(uncounted, groups, 0)
}

// SolveWithin is Solve for a fleet that may have only so many cores.
func SolveWithin(servers []Server, groups []workloads.Group, cores int64) (Result, error) {
	p, demand, err := newProblem(servers, groups)
	if err != nil {
		return Result{}, err
	}
	root, err := p.relax(demand, cores, true)
	if err != nil {
		return Result{}, err
	}
	fleet, err := p.search(demand, cores, root)
	if err != nil {
		return Result{}, err
	}
	if err := p.verify(fleet, demand, cores); err != nil {
		return Result{}, err
	}
	result := Result{Bound: root.price, Fleet: map[string]int{}}
	for _, l := range fleet {
		result.Best += l.server.Price
		result.Fleet[l.server.Name]++
	}
	return result, nil
}

// newProblem also returns the number of pods of each shape.
func newProblem(servers []Server, groups []workloads.Group) (*problem, counts, error) {
	p := &problem{}
	for _, server := range slices.SortedStableFunc(slices.Values(servers), func(a, b Server) int { return cmp.Compare(a.Price, b.Price) }) {
		if server.Price <= 0 {
			return nil, nil, fmt.Errorf("%s has no price", server.Name)
		}
		// A server that is no larger than a cheaper one, and has no fewer cores, is never needed.
		if p.cheapest(server.room(), server.Cores) == nil {
			p.servers = append(p.servers, &server)
		}
	}
	var demand counts
	// Large pods go first, since the knapsack's bound is tighter when only small ones are left.
	for _, group := range slices.SortedStableFunc(slices.Values(groups), func(a, b workloads.Group) int {
		return cmp.Compare(3*b.MilliCPU+b.MemoryMiB, 3*a.MilliCPU+a.MemoryMiB)
	}) {
		shape := size{group.MilliCPU, group.MemoryMiB, 1}
		switch {
		case group.Count < 0 || group.MilliCPU < 0 || group.MemoryMiB < 0:
			return nil, nil, fmt.Errorf("the group %+v has a negative figure", group)
		case group.Count == 0:
			continue
		case p.cheapest(shape, math.MaxInt64) == nil:
			return nil, nil, fmt.Errorf("no server holds a pod of %dm and %dMi", group.MilliCPU, group.MemoryMiB)
		}
		p.shapes, demand = append(p.shapes, shape), append(demand, int64(group.Count))
	}
	return p, demand, nil
}

func (p *problem) verify(fleet []load, demand counts, cores int64) error {
	for _, l := range fleet {
		if !l.server.room().holds(p.sizeOf(l.pods)) {
			return fmt.Errorf("the search overfilled a %s", l.server.Name)
		}
		demand = demand.minus(l.pods, 1)
		cores -= l.server.Cores
	}
	if cores < 0 {
		return errors.New("the search exceeded the limit")
	}
	if !demand.empty() {
		return errors.New("the search left pods out")
	}
	return nil
}
