package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	noSuchPlan = "NONESUCH-1xCPU-1GB"
	// excessGB is how far the first server's disk is over its plan's bundle.
	excessGB = 10
)

var tiers = []string{upcloud.TierMaxIOPS, upcloud.TierStandard, upcloud.TierHDD}

// Quote is all that a run may create.
type Quote struct {
	// Name starts the name of each server and disk.
	Name, Zone, Currency string
	// Items say what each purchase is, and what it is for.
	Items []string
	// Hours is the longest that the run can last, rounded up.
	Hours int
	// Ceiling is the price of keeping every item for those hours.
	Ceiling float64

	prices                                                    *priceList
	first, moreUserData, unknownPlan, discontinued, unguarded *order
	clone, backup, overHour, afterHour                        *order
	families                                                  []family
}

// order is one item of the quote. It can be bought once.
type order struct {
	plan, tier          string
	diskGB              int
	public, firewallOff bool
	bought              bool
}

// family is the orders that try each tier with one plan. It has none if no plan will do.
type family struct {
	questions map[string]*question
	orders    map[string]*order
}

func (q *Quote) String() string {
	return fmt.Sprintf("This run creates at most the following in %s, named %s-*, and deletes it all again:\n  %s\n"+
		"It ends within %d hours and costs at most %.2f %s before tax, the price of keeping all of this for that long.",
		q.Zone, q.Name, strings.Join(q.Items, "\n  "), q.Hours, q.Ceiling, q.Currency)
}

// priceList is what the zone sells, in whole units of the currency for an hour.
type priceList struct {
	upcloud.ZonePrices
	currency string
	// plans are small, have a price and no GPU. The cheapest is first.
	plans              []upcloud.Plan
	firewall, backupGB float64
}

func (r *run) readPrices(ctx context.Context) (*priceList, error) {
	plans, err := r.client.ListPlans(ctx)
	if err != nil {
		return nil, err
	}
	prices, err := r.client.GetPrices(ctx)
	if err != nil {
		return nil, err
	}
	list := &priceList{ZonePrices: prices.Zones[r.Zone], currency: cmp.Or(prices.Currency, "in the account's currency")}
	// The name is checked too, in case the catalogue leaves out the number of GPUs.
	list.plans = lo.Filter(plans, func(p upcloud.Plan, _ int) bool {
		return p.GPUs == 0 && p.GPUModel == "" && !strings.Contains(strings.ToUpper(p.Name), "GPU") && p.Cores <= 2 && p.MemoryMiB <= 8<<10 && list.Plans[p.Name] > 0
	})
	slices.SortFunc(list.plans, func(a, b upcloud.Plan) int {
		return cmp.Or(cmp.Compare(list.Plans[a.Name], list.Plans[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	return list, r.readOtherPrices(ctx, list)
}

// readOtherPrices adds the items that the product does not price. One that is not listed is not charged for.
func (r *run) readOtherPrices(ctx context.Context, list *priceList) error {
	answer, err := get[struct {
		Prices struct {
			Zones []map[string]json.RawMessage `json:"zone"`
		} `json:"prices"`
	}](ctx, r.raw, "get prices", "/price")
	zone, _ := lo.Find(answer.Prices.Zones, func(items map[string]json.RawMessage) bool { return string(items["name"]) == `"`+r.Zone+`"` })
	price := func(name string) float64 {
		var item struct{ Amount, Price float64 }
		_ = json.Unmarshal(zone[name], &item)
		return item.Price / max(item.Amount, 1) / 100
	}
	list.firewall, list.backupGB = price("firewall"), price("storage_backup")
	return err
}

func (r *run) newQuote(prices *priceList) (*Quote, error) {
	base, found := lo.Find(prices.plans, func(p upcloud.Plan) bool { return !p.Discontinued && p.DiskGB > 0 })
	if !found {
		return nil, fmt.Errorf("no small plan has a price in the zone %q; choose another zone", r.Zone)
	}
	if prices.IPv4 == nil || len(prices.DiskGB) == 0 {
		return nil, fmt.Errorf("the zone %q has no price for disks or addresses, so the cost is not known; choose another zone", r.Zone)
	}
	q := &Quote{
		Name: r.name, Zone: r.Zone, Currency: prices.currency, prices: prices,
		Hours: int(math.Ceil(float64(r.timeLimit()+cleanUpLimit+5*callTimeout) / float64(time.Hour))),
	}
	small := func(p upcloud.Plan, tier string) order {
		return order{plan: p.Name, tier: tier, diskGB: max(p.DiskGB, 10)}
	}

	q.first = q.add(order{plan: base.Name, tier: base.DiskTier, diskGB: base.DiskGB + excessGB, public: true}, "with a public address, for most questions")
	q.clone = q.add(order{tier: base.DiskTier, diskGB: q.first.diskGB}, "a clone of its disk")
	q.backup = q.add(order{diskGB: q.first.diskGB}, "a backup of its disk")
	q.moreUserData = q.add(small(base, ""), "for more user data")
	q.unknownPlan = q.add(small(upcloud.Plan{Name: noSuchPlan}, ""), "which should be refused")
	if plan, found := lo.Find(prices.plans, func(p upcloud.Plan) bool { return p.Discontinued && p.Family() != "dev" }); found {
		q.discontinued = q.add(small(plan, ""), "a discontinued plan")
	}
	if r.asksHour() {
		q.overHour = q.add(small(base, ""), "kept over a full hour")
		q.afterHour = q.add(small(base, ""), "which shows when that hour has been billed")
	}
	if r.account.trial() {
		q.unguarded = q.add(order{plan: base.Name, diskGB: base.DiskGB, firewallOff: true}, "with its firewall off")
	}
	for _, f := range []lo.Tuple2[string, map[string]*question]{{A: "starter", B: qStarterTiers}, {A: "dev", B: qDeveloperTiers}, {A: "cloudnative", B: qCloudNativeTiers}} {
		orders := map[string]*order{}
		if plan, found := lo.Find(prices.plans, func(p upcloud.Plan) bool { return p.Family() == f.A }); found {
			for _, tier := range tiers {
				orders[tier] = q.add(small(plan, tier), "for the tier "+tier)
			}
		}
		q.families = append(q.families, family{questions: f.B, orders: orders})
	}
	q.Ceiling = math.Ceil(q.Ceiling*100) / 100
	return q, nil
}

// add prices an order as if nothing were bundled, and every disk were of the dearest tier.
func (q *Quote) add(o order, purpose string) *order {
	p := q.prices
	hourly := float64(o.diskGB) * max(slices.Max(slices.Collect(maps.Values(p.DiskGB))), p.backupGB)
	item := fmt.Sprintf("%d GB of storage, %s", o.diskGB, purpose)
	if o.plan != "" {
		// The plan that does not exist counts as the cheapest.
		hourly += cmp.Or(p.Plans[o.plan], p.Plans[p.plans[0].Name]) + p.firewall
		item = fmt.Sprintf("a server %s with %d GB, %s", o.plan, o.diskGB, purpose)
	}
	if o.public {
		hourly += *p.IPv4
	}
	q.Items, q.Ceiling = append(q.Items, item), q.Ceiling+hourly*float64(q.Hours)
	return &o
}
