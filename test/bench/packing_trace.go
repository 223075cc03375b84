package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// measureMixedTrace takes one catalogue at a time, as four clusters at once would overload a small machine.
func measureMixedTrace(ctx context.Context) ([]row, error) {
	catalogues, err := pickCases(workloads.Catalogues, func(c workloads.Catalogue) string { return c.Name + "/mixed" })
	if err != nil {
		return nil, err
	}
	pods, err := readTrace("mixed", tracePod{})
	if err != nil {
		return nil, err
	}
	var rows []row
	var errs []error
	for _, catalogue := range catalogues {
		more, err := compareOn(ctx, &trace{name: "mixed", pods: pods}, catalogue)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", catalogue.Name, err))
		}
		rows = append(rows, more...)
	}
	return rows, errors.Join(errs...)
}

// compareOn gives each policy a cluster, since core disrupts for one pool at a time and the busier would delay the
// other. Both run at once, so that they meet the same load on the machine.
func compareOn(ctx context.Context, t *trace, catalogue workloads.Catalogue) ([]row, error) {
	group, ctx := errgroup.WithContext(ctx)
	// Pods are created no faster in a short hour. With a shortened window, chance would cut a batch in two, and the rest
	// would wait for core's next look, 10 real seconds later.
	options := cluster.BedOptions{Set: withKubeadm, Env: map[string]string{"BATCH_IDLE_DURATION": "1s", "BATCH_MAX_DURATION": "10s"}}
	play := func(fields ...string) (*outcome, error) {
		return withShortHour(ctx, options, func(r rig) (*outcome, error) {
			if err := r.addPackingPool(ctx, catalogue, fields...); err != nil {
				return nil, err
			}
			outcomes, err := r.replay(ctx, t, packingPool)
			return outcomes[packingPool], err
		})
	}
	var ours, plain *outcome
	group.Go(func() (err error) {
		ours, err = play("usePaidHour: true", "packing: {mode: Cheapest, split: true}")
		return err
	})
	group.Go(func() (err error) {
		plain, err = play("usePaidHour: false", "packing: {mode: FewestNodes}")
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	name := catalogue.Name + "/" + t.name + ": "
	describe := func(policy string, o *outcome) row {
		return row{what: name + policy, result: fmt.Sprintf("%.1f cents, %d servers, %d server hours, wait p50 %s p95 %s", o.cents, o.servers, o.hours, o.wait(50), o.wait(95))}
	}
	change := 100 * (ours.cents/plain.cents - 1)
	return []row{
		describe("Cheapest, paid hour and splitting", ours),
		describe("FewestNodes, after 0s", plain),
		{name + "bill against FewestNodes", fmt.Sprintf("%+.1f%%", change), "-35% or better", change <= -35},
		{name + "p95 wait against FewestNodes", fmt.Sprintf("%s against %s", ours.wait(95), plain.wait(95)), "no worse", ours.wait(95) <= plain.wait(95)},
	}, nil
}
