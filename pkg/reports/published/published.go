// Package published is a built-in list of UpCloud's published plans and prices, for subcommands that run with no
// account. The controller never uses it, as an account's own prices may differ.
package published

import (
	"context"
	"fmt"
	"math"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Catalogue is the list as an upcloud.Catalogue. It never fails.
type Catalogue struct{}

func (Catalogue) ListPlans(context.Context) ([]upcloud.Plan, error) {
	return lo.Map(plans(), func(p pricedPlan, _ int) upcloud.Plan { return p.Plan }), nil
}

// ListZones returns the public zones.
func (Catalogue) ListZones(context.Context) ([]upcloud.Zone, error) {
	return lo.Map(Zones, func(id string, _ int) upcloud.Zone { return upcloud.Zone{ID: id} }), nil
}

func (Catalogue) GetPrices(context.Context) (upcloud.Prices, error) {
	prices := upcloud.Prices{Currency: Currency, Zones: map[string]upcloud.ZonePrices{}}
	all := plans()
	for _, id := range Zones {
		zone := upcloud.ZonePrices{
			Plans:  map[string]float64{},
			DiskGB: map[string]float64{upcloud.TierStandard: euros(standardGBCents), upcloud.TierMaxIOPS: euros(maxIOPSGBCents)},
			IPv4:   new(euros(addressCents)),
		}
		for _, plan := range all {
			if plan.GPUs == 0 || id == GPUZone {
				zone.Plans[plan.Name] = euros(plan.cents)
			}
		}
		prices.Zones[id] = zone
	}
	return prices, nil
}

func euros(cents float64) float64 { return cents / 100 }

type pricedPlan struct {
	upcloud.Plan
	// cents is the price of an hour.
	cents float64
}

func plans() []pricedPlan {
	var all []pricedPlan
	for _, f := range families {
		for _, s := range f.sizes {
			name := fmt.Sprintf("%s-%dxCPU-%dGB", f.name, s.cores, s.memoryGB)
			plan := upcloud.Plan{Name: name, Cores: s.cores, MemoryMiB: s.memoryGB << 10, DiskGB: s.diskGB, DiskTier: f.tier}
			// The API gives a 672nd of the month's price, cut to four decimals.
			all = append(all, pricedPlan{Plan: plan, cents: math.Floor(float64(s.monthlyEUR)*1e6/672) / 1e4})
		}
	}
	for _, g := range gpuPlans {
		size := fmt.Sprintf("%dxCPU-%dGB-1x%s", g.cores, g.memoryGB, g.model)
		plan := upcloud.Plan{Name: "GPU-" + size, Cores: g.cores, MemoryMiB: g.memoryGB << 10, GPUs: 1, GPUModel: "NVIDIA " + g.model}
		all = append(all, pricedPlan{Plan: plan, cents: g.cents})
		plan.Name = "GPU-SPOT-" + size
		all = append(all, pricedPlan{Plan: plan, cents: g.spot})
	}
	return all
}
