package optimum

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// effort is the work after which the search settles for the best fleet so far.
const effort = 60_000_000

// search buys one load after another, and relaxes what is left each time. It first follows the relaxation's advice,
// and then strays from it further in each pass: a limited discrepancy search.
type search struct {
	*problem
	// cores is the limit.
	cores     int64
	states    map[string]*state
	best      []load
	bestPrice float64
	deadline  int
	// cut says that this pass left out a move that the next may try.
	cut bool
}

// state is the pods that are still to be placed.
type state struct {
	*relaxation
	moves []move
	// spent and allowance are those of the last visit. Coming back with no better ones finds nothing new.
	spent     float64
	allowance int
}

// move buys copies of a load, and so raises the relaxation's price by at least waste.
type move struct {
	load
	copies int64
	waste  float64
}

func (p *problem) search(demand counts, cores int64, root *relaxation) ([]load, error) {
	s := &search{problem: p, cores: cores, states: map[string]*state{}, bestPrice: math.Inf(1), deadline: p.work + effort, cut: true}
	for allowance := 0; s.cut && !s.exhausted(); allowance++ {
		s.cut = false
		if err := s.visit(demand, nil, allowance, root.loads); err != nil {
			return nil, err
		}
	}
	if math.IsInf(s.bestPrice, 1) {
		return nil, ErrNoFleet
	}
	return s.best, nil
}

// exhausted is false until a first fleet is found, unless a limit may mean that there is none.
func (s *search) exhausted() bool { return (s.best != nil || s.cores > 0) && s.work > s.deadline }

func (s *search) beats(price float64) bool { return price < s.bestPrice*(1-1e-6) }

func (s *search) visit(left counts, bought []load, allowance int, hints []load) error {
	spent, cores := 0.0, s.cores
	for _, l := range bought {
		spent += l.server.Price
		cores -= l.server.Cores
	}
	if cores < 0 {
		return nil
	}
	if left.empty() {
		if s.beats(spent) {
			s.best, s.bestPrice = slices.Clone(bought), spent
		}
		return nil
	}
	if last := s.load(left, cores); last.server != nil && s.beats(spent+last.server.Price) {
		s.best, s.bestPrice = append(slices.Clone(bought), last), spent+last.server.Price
	}
	st, err := s.stateOf(left, cores, hints)
	if err != nil {
		return err
	}
	overLimit := st.values[len(left)] > extraCore.Price/2
	if overLimit || !s.beats(spent+st.price) || (spent > st.spent-1e-9 && allowance <= st.allowance) {
		return nil
	}
	st.spent, st.allowance = spent, allowance
	if st.moves == nil {
		st.moves = append(s.advised(st.relaxation, left), s.alternatives(st.relaxation, left, s.bestPrice-spent-st.price)...)
	}
	for rank, m := range st.moves {
		if !s.beats(spent + st.price + m.waste) {
			continue
		}
		if rank > allowance || s.exhausted() {
			s.cut = true
			break
		}
		more := append(slices.Clip(bought), slices.Repeat([]load{m.load}, int(m.copies))...)
		if err := s.visit(left.minus(m.pods, m.copies), more, allowance-rank, st.loads); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) stateOf(left counts, cores int64, hints []load) (*state, error) {
	s.work += 200
	key := fmt.Sprint(left, cores)
	if s.states[key] == nil {
		r, err := s.relax(left, cores, false, hints...)
		if err != nil {
			return nil, err
		}
		s.states[key] = &state{relaxation: r, spent: math.Inf(1)}
	}
	return s.states[key], nil
}

// advised returns a move for each of the relaxation's loads, the most used first. A move buys one copy fewer than the
// relaxation does, but at least one, which leaves the search enough pods to end on a full server.
func (s *search) advised(r *relaxation, left counts) []move {
	order := make([]int, len(r.loads))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(r.amounts[b], r.amounts[a]) })
	moves := make([]move, len(order))
	for rank, i := range order {
		moves[rank] = move{load: r.loads[i], copies: max(1, int64(r.amounts[i])-1)}
		for shape, n := range r.loads[i].pods {
			if n > 0 {
				moves[rank].copies = min(moves[rank].copies, left[shape]/n)
			}
		}
	}
	return moves
}

// alternatives returns the best load of each server that wastes less than gap, the least wasteful first.
func (s *search) alternatives(r *relaxation, left counts, gap float64) []move {
	values := slices.Clone(r.values[:len(left)])
	for i := range values {
		// Pods that the relaxation places for nothing should still fill the room that is left.
		values[i] += 1e-6 * float64(len(values)-i)
	}
	k := s.newKnapsack(values, left)
	var moves []move
	for _, server := range s.servers {
		pods := k.fill(server.room(), max(0, server.Price+r.values[len(left)]*float64(server.Cores)-gap), quickSteps)
		if pods == nil || slices.ContainsFunc(r.loads, func(l load) bool { return l.server == server && slices.Equal(l.pods, pods) }) {
			continue
		}
		if l := s.load(pods, server.Cores); l.server == server {
			moves = append(moves, move{load: l, copies: 1, waste: server.Price - l.worth(r.values)})
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(a.waste, b.waste) })
	return moves
}
