package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// daysAtOnce is how many clusters two cores can carry.
const daysAtOnce = 3

var production, _ = lo.Find(workloads.Catalogues, func(c workloads.Catalogue) bool { return c.Name == "production" })

var tracePath = flag.String("trace", "", "Path of a trace for day to play in place of those in test/bench/traces.")

type dayPolicy struct {
	name string
	// fields are added to the NodeClass.
	fields []string
	// target is the most that shift may cost over the bound. A policy that is only there for comparison has none.
	target float64
}

var dayPolicies = []dayPolicy{
	{"paid", []string{"usePaidHour: true", "packing: {split: true}"}, 1.25},
	{"default", nil, 1.40},
	{"plain", []string{"packing: {mode: FewestNodes}"}, 0},
}

// day is one case of the measure of that name.
type day struct {
	trace  *namedTrace
	policy dayPolicy
}

func (d day) name() string { return d.trace.name + "/" + d.policy.name }

// measureDays gives each case a cluster, since core disrupts for one pool at a time and a busy one would delay another.
func measureDays(ctx context.Context) ([]row, error) {
	traces, err := dayTraces()
	if err != nil {
		return nil, err
	}
	days, err := pickCases(lo.CrossJoinBy2(traces, dayPolicies, func(t *namedTrace, p dayPolicy) day { return day{t, p} }), day.name)
	if err != nil {
		return nil, err
	}
	rows, errs := make([][]row, len(days)), make([]error, len(days))
	var group errgroup.Group
	group.SetLimit(daysAtOnce)
	for i, d := range days {
		group.Go(func() error {
			if rows[i], errs[i] = d.measure(ctx); errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", d.name(), errs[i])
				log.Print(errs[i])
			}
			return nil
		})
	}
	err = group.Wait()
	return lo.Flatten(rows), errors.Join(append(errs, err)...)
}

func dayTraces() ([]*namedTrace, error) {
	switch {
	case *tracePath != "":
		t, err := readTrace(os.ReadFile, *tracePath)
		return []*namedTrace{t}, err
	case *casePattern == "":
		return loadTraces("shift", "mixed")
	default:
		return loadTraces()
	}
}

func (d day) measure(ctx context.Context) ([]row, error) {
	// Pods are created no faster in a short hour. With a shortened window, chance would cut a batch in two, and the rest
	// would wait for core's next look, 10 real seconds later.
	options := cluster.BedOptions{Set: withKubeadm, Env: map[string]string{"BATCH_IDLE_DURATION": "1s", "BATCH_MAX_DURATION": "10s"}}
	o, err := withShortHour(ctx, options, func(r rig) (*outcome, error) {
		if err := r.addPackingPool(ctx, production, "30%", d.policy.fields...); err != nil {
			return nil, err
		}
		outcomes, err := r.replay(ctx, d.trace, packingPool)
		return outcomes[packingPool], err
	})
	if err != nil {
		return nil, err
	}
	rows := d.rows(o, replay.LowerBound(d.trace.Trace, optimum.Servers(production)))
	log.Printf("%s: %s; %s; %s", d.name(), rows[0].result, rows[1].result, rows[2].result)
	return rows, nil
}

func (d day) rows(o *outcome, bound float64) []row {
	bill := atMost(d.name()+": bill over the bound", o.cents/bound, d.policy.target)
	bill.result += fmt.Sprintf(" (%.1f cents over %.1f)", o.cents, bound)
	each := float64(o.evictions) / float64(len(d.trace.Pods))
	evictions := row{
		what:   d.name() + ": evictions for each pod",
		result: fmt.Sprintf("%.2f (%d for %d pods)", each, o.evictions, len(d.trace.Pods)),
		target: "1.0 at most",
		met:    each <= 1,
	}
	if d.trace.name != "shift" || d.policy.target == 0 {
		bill.target, evictions.target = "", ""
	}
	launches := row{what: d.name() + ": launches and waits", result: fmt.Sprintf("%d launches, wait p95 %s", o.servers, o.wait(95))}
	return []row{bill, evictions, launches}
}
