package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"sync"
	"time"

	"github.com/samber/lo"

	solver "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const (
	// randomBatches are the first mixes, by seed, that have at most batchPods pods.
	randomBatches, batchPods = 5, 150
	// busyBatches is how many batches may be starting their cluster or their pods. More would slow each other on two cores.
	busyBatches = 3
	// simulatedOverhead is the share of memory that the test bed's kernels keep. It is less than the controller assumes
	// before it has seen a node, so a bill can be under the best known price.
	simulatedOverhead = 0.04
)

// batch is one case of packing-bill.
type batch struct {
	catalogue workloads.Catalogue
	workload  workloads.Workload
}

func (b batch) name() string { return b.catalogue.Name + "/" + b.workload.Name }

// batchResult is what a batch cost, beside the solver's results for the assumed and the simulated memory.
type batchResult struct {
	batch
	// started is the fleet when the last pod began to run, and settled once it had stopped changing.
	started, settled liveFleet
	// openings has each node's time from Ready until its pods were bound.
	openings           []time.Duration
	assumed, simulated solver.Result
	// estimate is what the subcommand said beforehand, in cents an hour.
	estimate float64
}

func batches() []batch {
	var mixes []workloads.Workload
	for seed := int64(1); len(mixes) < randomBatches; seed++ {
		if mix := workloads.Random(seed); mix.Pods() <= batchPods {
			mixes = append(mixes, mix)
		}
	}
	return lo.CrossJoinBy2(workloads.Catalogues, append(workloads.Reference(), mixes...), func(c workloads.Catalogue, w workloads.Workload) batch { return batch{c, w} })
}

// measureBatches gives each batch an empty cluster and account. A batch that only waits to settle makes way for the next.
func measureBatches(ctx context.Context) ([]row, error) {
	picked, err := pickCases(batches(), batch.name)
	if err != nil {
		return nil, err
	}
	results, errs := make([]*batchResult, len(picked)), make([]error, len(picked))
	busy := make(chan struct{}, busyBatches)
	var group sync.WaitGroup
	for i, b := range picked {
		busy <- struct{}{}
		makeWay := sync.OnceFunc(func() { <-busy })
		group.Go(func() {
			defer makeWay()
			if results[i], errs[i] = b.measure(ctx, makeWay); errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", b.name(), errs[i])
			}
		})
	}
	group.Wait()
	return batchRows(lo.Compact(results)), errors.Join(errs...)
}

// measure calls makeWay once every pod runs.
func (b batch) measure(ctx context.Context, makeWay func()) (_ *batchResult, err error) {
	result := &batchResult{batch: b}
	if result.assumed, err = optimum.Solve(optimum.Servers(b.catalogue), b.workload.Groups); err != nil {
		return nil, err
	}
	if result.simulated, err = optimum.Solve(optimum.ServersWithOverhead(b.catalogue, simulatedOverhead), b.workload.Groups); err != nil {
		return nil, err
	}
	options := cluster.BedOptions{Set: withKubeadm, Account: simulator.Config{Delays: simulator.RealDelays().Scaled(batchPace)}}
	result.settled, err = withRig(ctx, options, func(r rig) (liveFleet, error) {
		if err := r.addPackingPool(ctx, b.catalogue, "100%"); err != nil {
			return liveFleet{}, err
		}
		if result.estimate, err = r.estimate(ctx, b.workload); err != nil {
			return liveFleet{}, err
		}
		if result.started, result.openings, err = r.buyFor(ctx, b.workload); err != nil {
			return liveFleet{}, err
		}
		makeWay()
		return r.settle(ctx, b.workload)
	})
	if err != nil {
		return nil, err
	}
	log.Printf("%s: %d pods started on %v and settled on %v; the best known is %v",
		b.name(), b.workload.Pods(), result.started.plans, result.settled.plans, result.assumed.Fleet)
	return result, nil
}

func batchRows(results []*batchResult) []row {
	if len(results) == 0 {
		return nil
	}
	var rows []row
	for _, ofCatalogue := range lo.PartitionBy(results, func(r *batchResult) string { return r.catalogue.Name }) {
		for _, r := range ofCatalogue {
			rows = append(rows, r.billRow("last pod running", r.started), r.billRow("settled", r.settled), r.estimateRow())
		}
		rows = append(rows, meanRows(ofCatalogue[0].catalogue.Name, ofCatalogue)...)
	}
	return append(append(rows, meanRows("all", results)...), openingRow(results))
}

func (r *batchResult) billRow(stage string, fleet liveFleet) row {
	line := atMost(fmt.Sprintf("%s: %s, over the best known", r.name(), stage), fleet.cents/r.assumed.Best, 1.08)
	line.result += fmt.Sprintf(" (%.3f x the bound, %.3f x the best for the simulated memory); %.2f cents an hour, %d servers of %d launched",
		fleet.cents/r.assumed.Bound, fleet.cents/r.simulated.Best, fleet.cents, lo.Sum(lo.Values(fleet.plans)), fleet.launched)
	return line
}

func (r *batchResult) estimateRow() row {
	miss := r.estimate/r.started.cents - 1
	return row{
		what:   r.name() + ": estimate against the rate when the last pod runs",
		result: fmt.Sprintf("%+.1f%% (%+.1f%% once settled)", 100*miss, 100*(r.estimate/r.settled.cents-1)),
		target: "within 3%",
		met:    math.Abs(miss) <= 0.03,
	}
}

func meanRows(name string, results []*batchResult) []row {
	started := lo.MeanBy(results, func(r *batchResult) float64 { return r.started.cents / r.assumed.Best })
	settled := lo.MeanBy(results, func(r *batchResult) float64 { return r.settled.cents / r.assumed.Best })
	return []row{
		atMost(fmt.Sprintf("%s: last pod running, mean of %d", name, len(results)), started, 1.03),
		atMost(fmt.Sprintf("%s: settled, mean of %d", name, len(results)), settled, 1.03),
	}
}

func openingRow(results []*batchResult) row {
	waits := lo.FlatMap(results, func(r *batchResult, _ int) []time.Duration { return r.openings })
	seconds := func(p float64) float64 { return percentile(waits, p).Seconds() }
	return row{
		what:   fmt.Sprintf("all: Ready until its last pod is bound, %d nodes", len(waits)),
		result: fmt.Sprintf("p50 %.1f s, p95 %.1f s, longest %.1f s", seconds(50), seconds(95), seconds(100)),
		target: "p95 under 5 s",
		met:    seconds(95) < 5,
	}
}
