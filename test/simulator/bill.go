package simulator

import (
	"cmp"
	"iter"
	"time"
)

// Charge is what one resource has cost. A server that is billed only while on has one for each run.
type Charge struct {
	Kind     Kind
	UUID     string // of the server or disk; for addresses, of their server
	From, To time.Time
	Hours    int // started hours, counted from From or by the clock
	Cents    float64
}

// Bill lists the charges, oldest first.
type Bill []Charge

// Total is in cents.
func (b Bill) Total() float64 {
	total := 0.0
	for _, charge := range b {
		total += charge.Cents
	}
	return total
}

// meter charges each started hour at the rate in force when that hour began.
type meter struct {
	kind   Kind
	uuid   string
	capped bool // at 672 hours in each month of 30 days
	price  func() float64
	rates  []rate
	end    time.Time
	// labels, if set, returns those that the resource has, or last had. addresses are those that an address meter is for.
	labels    func() map[string]string
	addresses []string
}

type rate struct {
	from  time.Time
	cents float64
}

// Bill returns the charges so far, for seeded resources too.
func (s *Simulator) Bill() Bill {
	defer s.lock()()
	return each(s.meters, func(m *meter) Charge {
		charge := Charge{Kind: m.kind, UUID: m.uuid, From: m.rates[0].from, To: cmp.Or(m.end, s.now)}
		for _, cents := range s.hours(m) {
			charge.Cents += cents
			charge.Hours++
		}
		return charge
	})
}

// hours yields the start and the price in cents of each hour that has begun.
func (s *Simulator) hours(m *meter) iter.Seq2[time.Time, float64] {
	return func(yield func(time.Time, float64) bool) {
		rates, end, hour := m.rates, cmp.Or(m.end, s.now), s.config.Hour
		first := rates[0].from
		if s.config.Facts.BillByTheClock {
			first = first.Truncate(hour)
		}
		for n, start := 0, first; n == 0 || start.Before(end); n, start = n+1, start.Add(hour) {
			for len(rates) > 1 && rates[1].from.Compare(start) <= 0 && n > 0 {
				rates = rates[1:]
			}
			cents := rates[0].cents
			if m.capped && n%720 >= 672 {
				cents = 0
			}
			if !yield(start, cents) {
				return
			}
		}
	}
}

func (s *Simulator) startMeter(kind Kind, uuid string, from time.Time, price func() float64) *meter {
	m := &meter{kind: kind, uuid: uuid, price: price, rates: []rate{{from, price()}}}
	s.meters = append(s.meters, m)
	return m
}

func (m *meter) running() bool { return m != nil && m.end.IsZero() }

func (m *meter) stop(now time.Time) {
	if m.running() {
		m.end = now
	}
}

func (m *meter) update(now time.Time) {
	if !m.running() {
		return
	}
	if cents := m.price(); cents != m.rates[len(m.rates)-1].cents {
		m.rates = append(m.rates, rate{now, cents})
	}
}

func (s *Simulator) updateRates() {
	for _, m := range s.meters {
		m.update(s.now)
	}
}

func (s *Simulator) meterServer(srv *server, from time.Time) {
	srv.meter = s.startMeter(KindServer, srv.UUID, from, func() float64 {
		if srv.Plan == customPlan {
			return float64(srv.Cores)*s.extraPrice("server_core", srv.Zone) + float64(srv.MemoryMiB)/memoryUnit*s.extraPrice("server_memory", srv.Zone)
		}
		return s.planPrice(srv.plan, srv.Zone)
	})
	srv.meter.capped = srv.GPUs == 0
	srv.meter.labels = func() map[string]string { return srv.Labels }
}

func (s *Simulator) meterAddresses(srv *server) {
	public := srv.publicAddresses(ipv4)
	extra := len(public)
	if srv.plan.bundled() {
		extra--
	}
	if extra > 0 {
		srv.addressMeter = s.startMeter(KindIPv4, srv.UUID, srv.Created, func() float64 {
			return float64(extra) * s.extraPrice("ipv4_address", srv.Zone)
		})
		srv.addressMeter.addresses = public[len(public)-extra:]
	}
}

func (s *Simulator) meterDisk(d *disk) {
	d.meter = s.startMeter(KindDisk, d.UUID, d.Created, func() float64 {
		item, size := d.Tier, d.SizeGB
		if d.Type != DiskNormal {
			item = d.Type
		}
		// A disk over the allowance is billed in full.
		if size <= d.allowance() {
			return 0
		}
		return float64(size) * s.extraPrice("storage_"+item, d.Zone)
	})
	if !s.config.Facts.DiskChargesWithoutLabels {
		d.meter.labels = func() map[string]string { return d.Labels }
	}
}

// bundled plans include a disk and an IPv4 address, and are billed in full while stopped.
func (p Plan) bundled() bool { return p.StorageGB > 0 }

// allowance is the GB that the plan covers: of the server's first disk, if it has the plan's tier.
func (d *disk) allowance() int {
	if d.server == nil || d.server.disks[0] != d || d.Tier != d.server.plan.StorageTier {
		return 0
	}
	return d.server.plan.StorageGB
}
