package optimum

import "slices"

// size is millicores, MiB and pods.
type size [3]int64

func (s Server) room() size { return size{s.MilliCPU, s.MemoryMiB, s.Pods} }

func (g Group) shape() size { return size{g.MilliCPU, g.MemoryMiB, 1} }

func (s size) holds(other size) bool { return s[0] >= other[0] && s[1] >= other[1] && s[2] >= other[2] }

func (s size) plus(other size, times int64) size {
	return size{s[0] + times*other[0], s[1] + times*other[1], s[2] + times*other[2]}
}

// fits says how many pods of a shape the room holds.
func (s size) fits(shape size) int64 {
	most := s[2]
	for r := range 2 {
		if shape[r] > 0 {
			most = min(most, s[r]/shape[r])
		}
	}
	return most
}

// counts is a number of pods for each shape of a problem.
type counts []int64

func (c counts) empty() bool { return !slices.ContainsFunc(c, func(n int64) bool { return n != 0 }) }

func (c counts) minus(other counts, times int64) counts {
	left := make(counts, len(c))
	for i := range c {
		left[i] = c[i] - times*other[i]
	}
	return left
}

func (c counts) atMost(limit counts) counts {
	capped := make(counts, len(c))
	for i := range c {
		capped[i] = min(c[i], limit[i])
	}
	return capped
}

func (c counts) worth(values []float64) float64 {
	total := 0.0
	for i, n := range c {
		total += float64(n) * values[i]
	}
	return total
}

// load is one server with the pods on it.
type load struct {
	server *Server
	pods   counts
}

// worth takes a value for each shape, and then the value of a core, which the load uses up.
func (l load) worth(values []float64) float64 {
	return l.pods.worth(values) - float64(l.server.Cores)*values[len(l.pods)]
}

type problem struct {
	// servers are in order of price.
	servers []*Server
	shapes  []size
	// work counts steps. Unlike a clock, it ends the search at the same point on every machine.
	work int
	// limit is the work after which a relaxation fails.
	limit int
}

func (p *problem) overworked() bool { return p.work > p.limit }

func (p *problem) sizeOf(pods counts) size {
	var total size
	for i, n := range pods {
		total = total.plus(p.shapes[i], n)
	}
	return total
}

// cheapest is nil if no server of at most so many cores is large enough.
func (p *problem) cheapest(need size, cores int64) *Server {
	for _, server := range p.servers {
		if server.Cores <= cores && server.room().holds(need) {
			return server
		}
	}
	return nil
}

// load puts the pods on the cheapest server of at most so many cores that holds them.
func (p *problem) load(pods counts, cores int64) load {
	return load{p.cheapest(p.sizeOf(pods), cores), pods}
}
