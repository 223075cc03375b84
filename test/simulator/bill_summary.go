package simulator

import (
	"maps"
	"math"
	"slices"
	"time"
)

// billed is what one resource has cost in a month.
type billed struct {
	id     string
	hours  int
	cents  float64
	labels map[string]string
}

// billingSummary has the shape of the SDK's BillingSummary, with no more of a resource's details than its amount, hours and last labels.
//
// How soon UpCloud shows a charge is unknown. Here an hour shows once it has passed, so a test can make that early or
// late with Config.Hour.
func (s *Simulator) billingSummary(month, resource string) (reply, error) {
	if _, err := time.Parse("2006-01", month); err != nil {
		return reply{}, valid(false, "date")
	}
	summary, total := object{"currency": s.config.Currency}, 0.0
	for _, place := range []struct {
		kind            Kind
		category, group string
	}{{KindServer, "servers", "server"}, {KindDisk, "storages", "storage"}, {KindIPv4, "networks", "ipv4_address"}} {
		var resources []object
		cents := 0.0
		for _, b := range s.billedIn(month, place.kind) {
			if resource != "" && resource != b.id {
				continue
			}
			cents += b.cents
			detail := object{"amount": amount(b.cents), "hours": b.hours}
			if len(b.labels) > 0 {
				detail["labels"] = each(slices.Sorted(maps.Keys(b.labels)), func(key string) object {
					return object{"key": key, "value": b.labels[key]}
				})
			}
			resources = append(resources, object{
				"resource_id": b.id, "amount": amount(b.cents), "hours": b.hours, "details": []object{detail},
			})
		}
		if len(resources) > 0 {
			summary[place.category] = object{"total_amount": amount(cents), place.group: object{"resources": resources, "total_amount": amount(cents)}}
		}
		total += cents
	}
	summary["total_amount"] = amount(total)
	return ok(summary)
}

// billedIn adds up, for each resource, the hours that began in the month and have passed.
func (s *Simulator) billedIn(month string, kind Kind) []*billed {
	var all []*billed
	byID := map[string]*billed{}
	for _, m := range s.meters {
		if m.kind != kind {
			continue
		}
		for start, cents := range s.hours(m) {
			if cents == 0 || start.UTC().Format("2006-01") != month || start.Add(s.config.Hour).After(s.now) {
				continue
			}
			ids := m.addresses
			if kind != KindIPv4 {
				ids = []string{m.uuid}
			}
			for _, id := range ids {
				if byID[id] == nil {
					byID[id] = &billed{id: id}
					all = append(all, byID[id])
				}
				if m.labels != nil {
					byID[id].labels = m.labels()
				}
				byID[id].hours++
				byID[id].cents += cents / float64(len(ids))
			}
		}
	}
	return all
}

// amount is in whole units of the currency, to the five decimals of UpCloud's example.
func amount(cents float64) float64 { return math.Round(cents*1e3) / 1e5 }
