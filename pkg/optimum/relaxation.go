package optimum

import (
	"errors"
	"math"
)

// quickSteps limits a knapsack whose answer need not be exact.
const quickSteps = 100

// relaxation is the cheapest way to run some pods if servers could be bought in fractions.
type relaxation struct {
	price float64
	// values are those of a pod of each shape, and last that of a core. No server's load is worth more than its price.
	values  []float64
	loads   []load
	amounts []float64
}

// relax generates columns: it adds loads that are worth more than their server costs, until there are none. If that is
// shown exactly, then no fleet costs less than the pods are worth, whatever rounding did to the simplex method.
func (p *problem) relax(demand counts, cores int64, exact bool, hints ...load) (*relaxation, error) {
	s := p.newSimplex(demand, cores)
	for _, hint := range hints {
		if l := p.load(hint.pods.atMost(demand), min(hint.server.Cores, cores)); l.server != nil {
			s.columns = append(s.columns, l)
		}
	}
	for range 1000 {
		values, err := s.optimise()
		if err != nil {
			return nil, err
		}
		p.work += 20 * len(demand) * (len(s.columns) + len(p.servers))
		for i := range values {
			values[i] = max(values[i], 0)
		}
		k := p.newKnapsack(values, demand)
		perCore := values[len(demand)]
		found := p.gainful(k, cores, perCore, quickSteps)
		if len(found) == 0 && exact {
			found = p.gainful(k, cores, perCore, math.MaxInt)
		}
		if p.overworked() {
			break
		}
		if len(found) == 0 {
			r := &relaxation{price: demand.worth(values)/(1+2*tolerance) - perCore*float64(cores), values: values}
			for i, l := range s.basis {
				if l.server != free && !l.pods.empty() && s.amounts[i] > 1e-4 {
					r.loads, r.amounts = append(r.loads, l), append(r.amounts, s.amounts[i])
				}
			}
			return r, nil
		}
		s.columns = append(s.columns, found...)
	}
	return nil, errors.New("column generation did not converge")
}

// gainful returns loads that are worth more than they cost. It stops at a few, as small servers are the quickest to fill.
func (p *problem) gainful(k *knapsack, cores int64, perCore float64, steps int) []load {
	var found []load
	for _, server := range p.servers {
		if server.Cores > cores {
			continue
		}
		cost := server.Price + perCore*float64(server.Cores)
		if pods := k.fill(server.room(), cost*(1+tolerance), steps); pods != nil {
			if found = append(found, p.load(pods, server.Cores)); len(found) == 4 {
				break
			}
		}
	}
	return found
}
