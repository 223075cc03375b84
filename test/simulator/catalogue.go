package simulator

import (
	"cmp"
	"net/http"
	"slices"
)

// Zone is a data centre.
type Zone struct{ ID, Description string }

type offering struct{ item, zone string }

type catalogue struct {
	plans   []Plan
	zones   []Zone
	prices  map[offering]float64 // overrides, by price list item
	soldOut map[offering]bool
	stock   map[offering]int // GPU plans, as a change from defaultGPUStock
}

const (
	defaultGPUStock = 1000
	planItem        = "server_plan_"
)

// extraPrices are cents an hour, by unit or GB. The first three are of 2026 and the rest of 2020.
var extraPrices = map[string]float64{
	"ipv4_address": 0.4812, "storage_standard": 0.0160, "storage_maxiops": 0.0306,
	"storage_hdd": 0.0078, "storage_backup": 0.0078, "storage_template": 0.031, "ipv6_address": 0, "server_core": 1.12, "server_memory": 0.14,
}

// memoryUnit is the MiB that the price of server_memory buys.
const memoryUnit = 256

func newCatalogue(profile Profile) catalogue {
	c := catalogue{plans: publishedPlans(), prices: map[offering]float64{}, soldOut: map[offering]bool{}, stock: map[offering]int{}}
	for _, zone := range [][2]string{
		{"au-syd1", "Sydney #1"}, {"de-fra1", "Frankfurt #1"}, {"dk-cph1", "Copenhagen #1"}, {"es-mad1", "Madrid #1"},
		{"fi-hel1", "Helsinki #1"}, {"fi-hel2", "Helsinki #2"}, {"nl-ams1", "Amsterdam #1"}, {"no-svg1", "Stavanger #1"},
		{"pl-waw1", "Warsaw #1"}, {"se-sto1", "Stockholm #1"}, {"sg-sin1", "Singapore #1"}, {"uk-lon1", "London #1"},
		{"us-chi1", "Chicago #1"}, {"us-nyc1", "New York #1"}, {"us-sjo1", "San Jose #1"},
	} {
		c.zones = append(c.zones, Zone{ID: zone[0], Description: zone[1]})
	}
	if profile == Synthetic {
		c.plans = syntheticPlans()
		// Prices differ by zone here, so that the zone matters to the choice of an offering.
		for i, plan := range c.plans {
			for j, zone := range c.zones {
				c.prices[offering{planItem + plan.Name, zone.ID}] = cmp.Or(plan.Price, 0.5) * (1 + float64((i+j)%5)/20)
			}
		}
	}
	return c
}

func (c *catalogue) plan(name string) (Plan, bool) {
	if i := slices.IndexFunc(c.plans, func(p Plan) bool { return p.Name == name }); i >= 0 {
		return c.plans[i], true
	}
	return Plan{}, false
}

func (c *catalogue) checkZone(id string) error {
	if slices.ContainsFunc(c.zones, func(z Zone) bool { return z.ID == id }) {
		return nil
	}
	return cmp.Or(present(id != "", "zone"), valid(zonePattern.MatchString(id), "zone"), notFound("zone", id))
}

func (p Plan) offeredIn(zone string) bool { return p.Zones == nil || slices.Contains(p.Zones, zone) }

func (c *catalogue) price(item, zone string, list float64) float64 {
	for _, key := range []offering{{item, zone}, {item, ""}} {
		if price, found := c.prices[key]; found {
			return price
		}
	}
	return list
}

func (c *catalogue) extraPrice(item, zone string) float64 {
	return c.price(item, zone, extraPrices[item])
}

func (c *catalogue) planPrice(p Plan, zone string) float64 {
	if !p.offeredIn(zone) {
		p.Price = 0
	}
	return c.price(planItem+p.Name, zone, p.Price)
}

// available says how many more servers of the plan the zone can hold. Only GPU plans run out by use.
func (c *catalogue) available(p Plan, zone string) int {
	if c.soldOut[offering{p.Name, zone}] || c.soldOut[offering{p.Name, ""}] || c.soldOut[offering{"", zone}] || c.soldOut[offering{}] {
		return 0
	}
	return baseStock(p, zone) + c.stock[offering{p.Name, zone}]
}

func baseStock(p Plan, zone string) int {
	if p.offeredIn(zone) {
		return defaultGPUStock
	}
	return 0
}

// Plans returns the catalogue, with list prices. Price knows about repricing.
func (s *Simulator) Plans() []Plan {
	defer s.lock()()
	return slices.Clone(s.plans)
}

// Zones returns every zone.
func (s *Simulator) Zones() []Zone {
	defer s.lock()()
	return slices.Clone(s.zones)
}

// Price is a plan's price in a zone, in cents an hour, or 0 if it has none.
func (s *Simulator) Price(plan, zone string) float64 {
	defer s.lock()()
	p, _ := s.plan(plan)
	return s.planPrice(p, zone)
}

// AddPlan adds a plan, or replaces the one of the same name.
func (s *Simulator) AddPlan(plan Plan) {
	defer s.lock()()
	s.plans = append(slices.DeleteFunc(s.plans, func(p Plan) bool { return p.Name == plan.Name }), plan)
}

// RetirePlan removes a plan from the catalogue. Its servers run on, and are billed as before.
func (s *Simulator) RetirePlan(name string) {
	defer s.lock()()
	s.plans = slices.DeleteFunc(s.plans, func(p Plan) bool { return p.Name == name })
}

// DiscontinuePlan keeps a plan listed, but not as a current offering.
func (s *Simulator) DiscontinuePlan(name string) {
	defer s.lock()()
	for i := range s.plans {
		s.plans[i].Discontinued = s.plans[i].Discontinued || s.plans[i].Name == name
	}
}

// SetPrice reprices a plan in a zone, or in all if zone is empty. A price of 0 takes it off the price list.
func (s *Simulator) SetPrice(plan, zone string, cents float64) {
	s.SetItemPrice(planItem+plan, zone, cents)
}

// SetItemPrice reprices any item of the price list, such as ipv4_address or storage_maxiops.
func (s *Simulator) SetItemPrice(item, zone string, cents float64) {
	defer s.lock()()
	for key := range s.prices {
		if zone == "" && key.item == item {
			delete(s.prices, key)
		}
	}
	s.prices[offering{item, zone}] = cents
	s.updateRates()
}

// SetSoldOut makes creations fail for lack of capacity, or undoes a call with the same plan and zone. Empty means all.
func (s *Simulator) SetSoldOut(plan, zone string, soldOut bool) {
	defer s.lock()()
	s.soldOut[offering{plan, zone}] = soldOut
}

// SetGPUStock says how many more servers of a GPU plan the zone can hold.
func (s *Simulator) SetGPUStock(plan, zone string, amount int) {
	defer s.lock()()
	p, _ := s.plan(plan)
	s.stock[offering{plan, zone}] = amount - baseStock(p, zone)
}

func (s *Simulator) listPlans(request) (reply, error) {
	plans := each(s.plans, func(p Plan) object {
		plan := object{
			"name": p.Name, "family": p.Family, "core_number": p.Cores, "memory_amount": p.MemoryMiB, "storage_size": p.StorageGB,
			"storage_tier": orNull(p.StorageTier), "public_traffic_out": p.TrafficGB, "current_offering": yesNo(!p.Discontinued),
		}
		if p.GPUs > 0 {
			plan["gpu_amount"], plan["gpu_model"] = p.GPUs, p.GPUModel
		}
		return plan
	})
	if s.config.Facts.ShufflePlans {
		s.random.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] })
	}
	return ok(object{"plans": object{"plan": plans}})
}

func (s *Simulator) listPrices(request) (reply, error) {
	return ok(object{"prices": object{"currency": s.config.Currency, "zone": each(s.zones, func(z Zone) object {
		items := object{"name": z.ID}
		for item := range extraPrices {
			items[item] = object{"amount": 1, "price": s.extraPrice(item, z.ID)}
		}
		items["server_memory"] = object{"amount": memoryUnit, "price": s.extraPrice("server_memory", z.ID)}
		for _, p := range s.plans {
			if price := s.planPrice(p, z.ID); price > 0 {
				items[planItem+p.Name] = object{"amount": 1, "price": price}
			}
		}
		return items
	})}})
}

func (s *Simulator) listZones(request) (reply, error) {
	return ok(object{"zones": object{"zone": each(s.zones, func(z Zone) object {
		return object{"id": z.ID, "description": z.Description, "public": yesNo(true)}
	})}})
}

func (s *Simulator) getAvailability(r request) (reply, error) {
	zones := object{}
	for _, z := range s.zones {
		plans := object{}
		for _, p := range s.plans {
			if amount := s.available(p, z.ID); p.GPUs > 0 && (amount > 0 || p.offeredIn(z.ID)) {
				plans[p.Name] = object{"amount": max(amount, 0)}
			}
		}
		if len(plans) > 0 && cmp.Or(r.query.Get("zone"), z.ID) == z.ID {
			zones[z.ID] = object{"gpu_plans": plans}
		}
	}
	return reply{status: http.StatusOK, body: zones}, oneOf("type", r.query.Get("type"), "gpu")
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
