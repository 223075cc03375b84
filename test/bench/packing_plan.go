package main

import (
	"context"
	"fmt"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// measurePlans reads the planner's own benchmarks, as only they can call it without a cluster.
func measurePlans(ctx context.Context) ([]row, error) {
	output, err := goTest(ctx, "./pkg/scheduling/packing", "-run=^$", "-bench=^Benchmark(Price|Limit|Round)$", "-benchtime=1x",
		"-timeout=0")
	if err != nil {
		return nil, err
	}
	results := parseBenchmarks(string(output))
	var rows []row
	for _, catalogue := range workloads.Catalogues {
		more, err := priceRows(results, catalogue.Name)
		if err != nil {
			return rows, fmt.Errorf("%w\n%s", err, output)
		}
		rows = append(rows, more...)
	}
	for _, round := range []struct {
		benchmark, what string
		limit           time.Duration
	}{{"100", "100 pods", 500 * time.Millisecond}, {"2000", "2,000 pods of 20 shapes", 5 * time.Second}} {
		figures, err := results.figures("BenchmarkRound/"+round.benchmark, "ns/op")
		if err != nil {
			return rows, fmt.Errorf("%w\n%s", err, output)
		}
		took := time.Duration(figures["ns/op"])
		rows = append(rows, row{"time added to a round, " + round.what, took.Round(time.Millisecond).String(), "under " + round.limit.String(), took < round.limit})
	}
	return rows, nil
}

func priceRows(results benchmarks, catalogue string) ([]row, error) {
	var rows []row
	add := func(workload, what string, limit float64) (map[string]float64, error) {
		figures, err := results.figures("BenchmarkPrice/"+catalogue+"/"+workload, "x-best", "x-best-max", "x-bound", "core-x-best")
		if err != nil {
			return nil, err
		}
		r := atMost(catalogue+"/"+workload+": "+what, figures["x-best"], limit)
		r.result += fmt.Sprintf(" (%.3f x the bound; core %.3f x the best)", figures["x-bound"], figures["core-x-best"])
		rows = append(rows, r)
		return figures, nil
	}
	reference, sum := workloads.Reference(), 0.0
	for _, workload := range reference {
		figures, err := add(workload.Name, "planned price over the best known", 1.10)
		if err != nil {
			return nil, err
		}
		sum += figures["x-best"]
	}
	rows = append(rows, atMost(catalogue+": mean of the reference workloads", sum/float64(len(reference)), 1.05))
	figures, err := add("random", "mean of the mixes", 1.05)
	if err != nil {
		return nil, err
	}
	rows = append(rows, atMost(catalogue+"/random: worst mix", figures["x-best-max"], 1.10))
	limited, err := results.figures("BenchmarkLimit/"+catalogue, "x-best", "x-best-max", "mixes")
	if err != nil {
		return nil, err
	}
	worst := atMost(catalogue+"/random: worst mix under a CPU limit, over the best known within it", limited["x-best-max"], 1.10)
	worst.result += fmt.Sprintf(" (mean %.3f x, of %.0f mixes)", limited["x-best"], limited["mixes"])
	return append(rows, worst), nil
}
