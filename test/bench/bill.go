package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	lop "github.com/samber/lo/parallel"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type policy struct {
	name             string
	paidHour         bool
	consolidateAfter int
}

var policies = []policy{{"paid-hour", true, 0}, {"after-0", false, 0}, {"after-5", false, 5}, {"after-15", false, 15}, {"after-30", false, 30}, {"after-55", false, 55}}

// measureBills gives each trace a cluster, and each policy a pool in it.
func measureBills(ctx context.Context) ([]row, error) {
	traces, err := loadTraces("ci", "wave", "steady")
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(traces))
	rows := lop.Map(traces, func(t *namedTrace, i int) (rows []row) {
		rows, errs[i] = withShortHour(ctx, cluster.BedOptions{}, func(r rig) ([]row, error) { return r.bill(ctx, t) })
		return rows
	})
	return lo.Flatten(rows), errors.Join(errs...)
}

func (r rig) bill(ctx context.Context, t *namedTrace) ([]row, error) {
	for _, p := range policies {
		if err := r.addClass(ctx, p.name, fmt.Sprintf("%s, usePaidHour: %t", ubuntu, p.paidHour)); err != nil {
			return nil, err
		}
		// Karpenter core's disruption rounds cannot be shortened, so a tight budget would slow removals far more in the
		// shortened hour than in a real one.
		disruption := fmt.Sprintf(`consolidateAfter: %ds, budgets: [{nodes: "100%%"}]`, int(minutes(p.consolidateAfter).Round(time.Second).Seconds()))
		if err := r.addPool(ctx, p.name, onePlan, disruption); err != nil {
			return nil, err
		}
	}
	outcomes, err := r.replay(ctx, t, lo.Map(policies, func(p policy, _ int) string { return p.name })...)
	if err != nil {
		return nil, err
	}
	return billRows(t, outcomes, r.hourlyCents()), nil
}

// hourlyCents is what the ledger charges for an hour of one server with its disk and address.
func (r rig) hourlyCents() float64 {
	return lo.SumBy(lo.UniqBy(r.Simulator.Bill(), func(c simulator.Charge) simulator.Kind { return c.Kind }), func(c simulator.Charge) float64 {
		return c.Cents / float64(c.Hours)
	})
}

func billRows(t *namedTrace, outcomes map[string]*outcome, hourlyCents float64) []row {
	optimum := float64(t.fewestHours()) * hourlyCents
	rows := []row{{what: t.name + ": offline optimum", result: fmt.Sprintf("%.1f cents, %d server hours", optimum, t.fewestHours())}}
	for _, p := range policies {
		o := outcomes[p.name]
		rows = append(rows, row{what: t.name + ": " + p.name, result: fmt.Sprintf("%.1f cents (%.2f x optimum), %d servers, %d server hours, wait p50 %s p95 %s",
			o.cents, o.cents/optimum, o.servers, o.hours, o.wait(50), o.wait(95))})
	}
	on, off := outcomes["paid-hour"], outcomes["after-0"]
	against := func(cents float64) float64 { return 100 * (on.cents/cents - 1) }
	best := lo.Min(lo.Map(policies[1:], func(p policy, _ int) float64 { return outcomes[p.name].cents }))
	rows = append(rows, row{t.name + ": against the best fixed delay", fmt.Sprintf("%+.1f%%", against(best)), "at most +3%", against(best) <= 3})
	saving := against(off.cents)
	switch t.name {
	case "ci":
		rows = append(rows,
			row{"ci: against after-0", fmt.Sprintf("%+.1f%%", saving), "-40% or better", saving <= -40},
			row{"ci: p95 wait against after-0", fmt.Sprintf("%s against %s", on.wait(95), off.wait(95)), "no worse", on.wait(95) <= off.wait(95)})
	case "steady":
		rows = append(rows, row{"steady: against after-0", fmt.Sprintf("%+.1f%%", saving), "within 2%", saving >= -2 && saving <= 2})
	}
	return rows
}
