package optimum

import (
	"errors"
	"math"
)

// tolerance is the share of a price below which a gain is taken for rounding.
const tolerance = 1e-8

// simplex covers a demand at the least price with loads that may be bought in fractions. It is the revised simplex
// method with a dense inverse, which suits a programme of a few rows whose columns arrive as it goes. There is a row for
// each shape, and a last one for the limit on cores.
type simplex struct {
	// columns has a surplus for each shape, which is a free load of minus one pod, then spareCore and extraCore, and then
	// the real loads.
	columns []load
	basis   []load
	amounts []float64
	inverse [][]float64
}

var (
	free = &Server{}
	// spareCore leaves a core of the limit unused. extraCore exceeds the limit, at a price that no fleet would pay, so that
	// there is always a solution to start from.
	spareCore = &Server{Cores: 1}
	extraCore = &Server{Cores: -1, Price: 1e4}
)

// newSimplex starts from a server for every pod.
func (p *problem) newSimplex(demand counts, cores int64) *simplex {
	s := &simplex{}
	shapes := len(demand)
	// The limit gets a little slack, for the perturbation below.
	limitRow, excess := make([]float64, shapes+1), -float64(cores)-1e-3
	for i := range demand {
		one, minusOne, row := make(counts, shapes), make(counts, shapes), make([]float64, shapes+1)
		one[i], minusOne[i], row[i] = 1, -1, 1
		s.columns = append(s.columns, load{free, minusOne})
		s.basis, s.inverse = append(s.basis, p.load(one, math.MaxInt64)), append(s.inverse, row)
		// Perturbing the demand slightly avoids ties, on which the simplex method could cycle.
		s.amounts = append(s.amounts, float64(demand[i])+1e-7*math.Exp(1/float64(i+2)))
		limitRow[i] = float64(s.basis[i].server.Cores)
		excess += limitRow[i] * s.amounts[i]
	}
	limitRow[shapes] = 1
	spare, extra := load{spareCore, make(counts, shapes)}, load{extraCore, make(counts, shapes)}
	s.columns = append(s.columns, spare, extra)
	balance := extra
	if excess < 0 {
		balance = spare
		for i := range limitRow {
			limitRow[i] = -limitRow[i]
		}
	}
	s.basis, s.inverse, s.amounts = append(s.basis, balance), append(s.inverse, limitRow), append(s.amounts, math.Abs(excess))
	return s
}

// optimise returns what one more pod of each shape would cost, and what one more core would save: the dual solution.
func (s *simplex) optimise() ([]float64, error) {
	for range 10_000 {
		values := make([]float64, len(s.basis))
		for r, l := range s.basis {
			for i := range values {
				values[i] += l.server.Price * s.inverse[r][i]
			}
		}
		entering, most := -1, 0.0
		for c, l := range s.columns {
			if gain := l.worth(values) - l.server.Price*(1+tolerance/2) - 1e-9; gain > most {
				entering, most = c, gain
			}
		}
		if entering < 0 {
			return values, nil
		}
		if !s.pivot(s.columns[entering]) {
			break
		}
	}
	return nil, errors.New("the simplex method did not converge")
}

func (s *simplex) pivot(entering load) bool {
	direction, out := make([]float64, len(s.basis)), -1
	for r := range direction {
		direction[r] = entering.worth(s.inverse[r])
		if direction[r] > 1e-9 && (out < 0 || s.amounts[r]/direction[r] < s.amounts[out]/direction[out]) {
			out = r
		}
	}
	if out < 0 {
		return false
	}
	s.basis[out] = entering
	s.amounts[out] /= direction[out]
	for i := range s.inverse[out] {
		s.inverse[out][i] /= direction[out]
	}
	for r := range direction {
		if r == out {
			continue
		}
		s.amounts[r] -= direction[r] * s.amounts[out]
		for i := range s.inverse[r] {
			s.inverse[r][i] -= direction[r] * s.inverse[out][i]
		}
	}
	return true
}
