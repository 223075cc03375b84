package pricing

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// MonthHours is the length of an average month.
	MonthHours = 730
	// cappedHours is the most that UpCloud bills for a plan without GPUs in a month. Disks and addresses have no cap.
	cappedHours = 672
)

// Node is what a server is billed for.
type Node struct {
	Plan       *upcloud.Plan
	Zone       string
	DiskGB     int
	DiskTier   string
	PublicIPv4 int
}

// Price is the price of an hour, and of a whole month on one server.
type Price struct{ Hourly, Monthly float64 }

// PlanPrice returns the price of a plan alone.
func PlanPrice(hourly float64, gpus int) Price {
	if gpus > 0 {
		return Price{Hourly: hourly, Monthly: hourly * MonthHours}
	}
	return Price{Hourly: hourly, Monthly: hourly * cappedHours}
}

// Further returns what a server costs for some more hours of a month in which it has been billed for some already. One that
// costs less in a month than its plan's cap runs on a timetable, and so only for a part of those hours.
func (p Price) Further(billed, hours float64) float64 {
	const rounding = 0.01
	if p.Monthly+rounding < p.Hourly*cappedHours {
		return p.Monthly * hours / MonthHours
	}
	capped := (p.Hourly*MonthHours - p.Monthly) / (MonthHours - cappedHours)
	return p.Hourly*hours - capped*min(max(billed+hours-cappedHours, 0), hours)
}

// WithSize returns the node with the root disk and the addresses that UpCloud reports for its server. An answer that
// lists no disk changes nothing.
func (n Node) WithSize(size upcloud.ServerSize) Node {
	if size.DiskGB > 0 {
		n.DiskGB = size.DiskGB
		n.DiskTier = cmp.Or(size.DiskTier, n.DiskTier)
		n.PublicIPv4 = size.PublicIPv4
	}
	return n
}

// OutgrowsBundle reports whether the root disk has the tier that the plan bundles, but is larger.
func (n Node) OutgrowsBundle() bool {
	return n.Plan.DiskGB > 0 && n.DiskTier == n.Plan.DiskTier && n.DiskGB > n.Plan.DiskGB
}

// Price adds up a node's plan, root disk and public addresses. A plan that bundles a disk covers one address, and a root
// disk of its tier that is no larger. UpCloud bills any other disk in full. It is false when any part has no price.
func (l *List) Price(node Node) (Price, bool) {
	zone := l.prices.Zones[node.Zone]
	plan, ok := planPrice(zone, node.Plan)
	if !ok {
		return Price{}, false
	}
	var extras float64
	covered := node.DiskTier == node.Plan.DiskTier && node.DiskGB <= node.Plan.DiskGB
	if node.DiskGB > 0 && !covered {
		perGB, ok := diskPrice(zone, node.DiskTier)
		if !ok {
			return Price{}, false
		}
		extras += perGB * float64(node.DiskGB)
	}
	addresses := node.PublicIPv4
	if node.Plan.DiskGB > 0 {
		addresses--
	}
	if addresses > 0 {
		if zone.IPv4 == nil {
			return Price{}, false
		}
		extras += *zone.IPv4 * float64(addresses)
	}
	return Price{Hourly: plan + extras, Monthly: PlanPrice(plan, node.Plan.GPUs).Monthly + extras*MonthHours}, true
}

func planPrice(zone upcloud.ZonePrices, plan *upcloud.Plan) (float64, bool) {
	if plan.Name == upcloud.CustomPlan && zone.Core != nil && zone.MemoryMiB != nil {
		return *zone.Core*float64(plan.Cores) + *zone.MemoryMiB*float64(plan.MemoryMiB), true
	}
	price, ok := zone.Plans[plan.Name]
	return price, ok
}

// diskPrice returns a tier's price per GB. A slower tier that the list leaves out is given the highest listed price,
// which is an upper bound.
func diskPrice(zone upcloud.ZonePrices, tier string) (float64, bool) {
	if price, ok := zone.DiskGB[tier]; ok || tier == upcloud.TierMaxIOPS || len(zone.DiskGB) == 0 {
		return price, ok
	}
	return slices.Max(slices.Collect(maps.Values(zone.DiskGB))), true
}

var decimal = regexp.MustCompile(`^([0-9]{1,12}(\.[0-9]{1,18})?|\.[0-9]{1,18})$`)

// ParseAmount reads an amount of money that has only digits and a decimal point. It returns 0 and false for any other text.
func ParseAmount(text string) (float64, bool) {
	if !decimal.MatchString(text) {
		return 0, false
	}
	amount, err := strconv.ParseFloat(text, 64)
	return amount, err == nil
}
