// Package optimum finds a cheap fleet for a batch of pods, and a price that no fleet can beat. It is the yardstick for
// the controller's packing, so it imports nothing else of the project.
package optimum

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Server is a plan, of which any number can be bought. Its sizes are the room that is left for the workload.
type Server struct {
	Name                      string
	Price                     float64
	MilliCPU, MemoryMiB, Pods int64
	// Cores is what the server counts for against a limit.
	Cores int64
}

// Group is a number of pods with the same requests.
type Group struct {
	Count               int
	MilliCPU, MemoryMiB int64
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
func Solve(servers []Server, groups []Group) (Result, error) {
	return SolveWithin(uncounted(servers), groups, 0)
}

// uncounted returns copies that count for nothing against a limit.
func uncounted(servers []Server) []Server {
	servers = slices.Clone(servers)
	for i := range servers {
		servers[i].Cores = 0
	}
	return servers
}

// SolveWithin is Solve for a fleet that may have only so many cores.
func SolveWithin(servers []Server, groups []Group, cores int64) (Result, error) {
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
func newProblem(servers []Server, groups []Group) (*problem, counts, error) {
	for _, server := range servers {
		if server.Price <= 0 {
			return nil, nil, fmt.Errorf("%s has no price", server.Name)
		}
	}
	p := &problem{servers: needed(servers), limit: math.MaxInt}
	var demand counts
	for _, group := range largestFirst(groups) {
		shape := group.shape()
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

// needed sorts servers by price. It leaves out each that is no larger than a cheaper one, and has no fewer cores.
func needed(servers []Server) []*Server {
	p := &problem{}
	for _, server := range slices.SortedStableFunc(slices.Values(servers), func(a, b Server) int { return cmp.Compare(a.Price, b.Price) }) {
		if server.room().holds(size{0, 0, 1}) && p.cheapest(server.room(), server.Cores) == nil {
			p.servers = append(p.servers, &server)
		}
	}
	return p.servers
}

// largestFirst suits the knapsack, whose bound is tighter when only small pods are left. Groups of one shape end up together.
func largestFirst(groups []Group) []Group {
	return slices.SortedStableFunc(slices.Values(groups), func(a, b Group) int {
		return cmp.Or(cmp.Compare(3*b.MilliCPU+b.MemoryMiB, 3*a.MilliCPU+a.MemoryMiB), cmp.Compare(b.MilliCPU, a.MilliCPU))
	})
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
