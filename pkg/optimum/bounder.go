package optimum

import (
	"math"
	"slices"
)

const (
	// exactShapes is the most shapes of pod that Bound relaxes exactly.
	exactShapes = 10
	// boundEffort is the work after which Bound gives up on an exact result.
	boundEffort = 50_000_000
)

// Bounder gives prices that no fleet of its servers can beat. It is safe for concurrent use.
type Bounder struct {
	servers []*Server
	effort  int
}

// NewBounder ignores servers that have no price.
func NewBounder(servers []Server) *Bounder {
	priced := slices.DeleteFunc(uncounted(servers), func(s Server) bool { return s.Price <= 0 })
	return &Bounder{servers: needed(priced), effort: boundEffort}
}

// Bound is the price of an hour if servers could be bought in fractions, as in Result.Bound. It leaves out groups that
// no server holds. With more than ten shapes of pod, or if the proof takes too long, it is a lower price, for which
// pods may be cut into parts too.
func (b *Bounder) Bound(groups []Group) float64 {
	p := &problem{servers: b.servers, limit: b.effort}
	var demand counts
	for _, group := range largestFirst(groups) {
		shape := group.shape()
		if group.Count <= 0 || !shape.holds(size{}) || p.cheapest(shape, math.MaxInt64) == nil {
			continue
		}
		if last := len(demand) - 1; last >= 0 && p.shapes[last] == shape {
			demand[last] += int64(group.Count)
			continue
		}
		p.shapes, demand = append(p.shapes, shape), append(demand, int64(group.Count))
	}
	if len(demand) <= exactShapes {
		if r, err := p.relax(demand, 0, true); err == nil {
			return r.price
		}
	}
	return pooledBound(b.servers, p.sizeOf(demand))
}

// pooledBound is the least price of fractions of servers whose rooms add up to the total. By duality, that is the most
// that the total is worth at rates for CPU, memory and pod slots at which no room is worth more than its server costs.
// The best rates are where three planes meet, each of which makes a rate zero or a room worth its price.
func pooledBound(servers []*Server, total size) float64 {
	// Room beyond the total is of no use. Without it, a small total cannot have the rates of a large server.
	usable := make([]Server, len(servers))
	for i, s := range servers {
		usable[i] = Server{
			Price: s.Price, MilliCPU: min(s.MilliCPU, total[0]), MemoryMiB: min(s.MemoryMiB, total[1]), Pods: min(s.Pods, total[2]),
		}
	}
	servers = needed(usable)
	planes, best := []plane{{normal: vector{1, 0, 0}}, {normal: vector{0, 1, 0}}, {normal: vector{0, 0, 1}}}, 0.0
	for _, server := range servers {
		own := plane{vectorOf(server.room()), server.Price}
		for a := range planes {
			for b := range a {
				rates, ok := meet(own, planes[a], planes[b])
				if worth := rates.dot(vectorOf(total)); ok && worth > best && undercuts(rates, servers) {
					best = worth
				}
			}
		}
		planes = append(planes, own)
	}
	return best / (1 + 2*tolerance)
}

func undercuts(rates vector, servers []*Server) bool {
	return !slices.ContainsFunc(servers, func(s *Server) bool { return rates.dot(vectorOf(s.room())) > s.Price*(1+tolerance) })
}
