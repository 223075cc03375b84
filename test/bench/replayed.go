package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// replayPool is the NodePool and the DaemonSet of the measure day.
const replayPool = `
{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: default}, spec: {zones: [fi-hel1], %s}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default},
  spec: {disruption: {consolidateAfter: 0s, budgets: [{nodes: "30%%"}]},
  template: {spec: {nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}, requirements: [
    {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
    {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [%s]}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
  spec: {template: {spec: {containers: [{name: agent, resources: {requests: {cpu: %dm, memory: %dMi}}}]}}}}
`

// measureReplays runs estimate --trace. Its cases are those of day.
func measureReplays(ctx context.Context) ([]row, error) {
	traces, err := loadTraces()
	if *tracePath != "" {
		traces, err = dayTraces()
	}
	if err != nil {
		return nil, err
	}
	days, err := pickCases(lo.CrossJoinBy2(traces, dayPolicies, func(t *namedTrace, p dayPolicy) day { return day{t, p} }), day.name)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, d := range days {
		began := time.Now()
		r, err := d.estimate(ctx)
		if err != nil {
			return rows, fmt.Errorf("%s: %w", d.name(), err)
		}
		o := &outcome{cents: 100 * r.Billed, servers: r.Launches, evictions: r.Evictions}
		o.waits = []time.Duration{time.Duration(r.P95WaitSeconds) * time.Second}
		more, err := d.atRest(r)
		if err != nil {
			return rows, err
		}
		more = append(d.rows(o, 100*r.LowerBound), more...)
		results := lo.Map(more, func(r row, _ int) string { return r.result })
		log.Printf("%s in %s: %s", d.name(), time.Since(began).Round(time.Second), strings.Join(results, "; "))
		rows = append(rows, more...)
	}
	return rows, nil
}

func (d day) estimate(ctx context.Context) (*replay.Report, error) {
	dir, err := os.MkdirTemp("", "replay")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	pool := filepath.Join(dir, "pool.yaml")
	class := strings.Join(append([]string{ubuntu}, d.policy.fields...), ", ")
	manifests := fmt.Sprintf(replayPool, class, strings.Join(production.Families, ", "),
		workloads.DaemonSet.MilliCPU, workloads.DaemonSet.MemoryMiB)
	if err := os.WriteFile(pool, []byte(manifests), 0o600); err != nil {
		return nil, err
	}
	path := lo.CoalesceOrEmpty(*tracePath, "test/bench/traces/"+d.trace.name+".csv")
	var stdout, stderr strings.Builder
	args := []string{"estimate", "--trace", path, "-f", pool, "--skip-plain", "--list-prices", "--no-cluster", "-o", "json"}
	if code := (cli.Program{Path: "controller"}).Run(ctx, args, &stdout, &stderr); code != 0 {
		return nil, fmt.Errorf("estimate failed: %s", stderr.String())
	}
	var report struct{ Replay *replay.Report }
	err = json.Unmarshal([]byte(stdout.String()), &report)
	return report.Replay, err
}

// atRest measures a trace whose load ends with 26 steady hours, and gives no rows for any other.
func (d day) atRest(r *replay.Report) ([]row, error) {
	lasting, passing := lo.FilterReject(d.trace.Pods, func(pod trace.Pod, _ int) bool { return pod.Start+pod.Length == d.trace.End() })
	ends := lo.Map(passing, func(pod trace.Pod, _ int) time.Duration { return pod.Start + pod.Length })
	lastChange := max(lo.LastOrEmpty(lasting).Start, lo.Max(ends))
	if d.trace.End()-lastChange < 25*time.Hour {
		return nil, nil
	}
	alike := lo.PartitionBy(lasting, func(pod trace.Pod) trace.Size { return pod.Size })
	groups := lo.Map(alike, func(pods []trace.Pod, _ int) workloads.Group {
		return workloads.Group{Count: len(pods), MilliCPU: pods[0].MilliCPU, MemoryMiB: pods[0].MemoryMiB}
	})
	best, err := optimum.Solve(optimum.Servers(production), groups)
	settled := r.Fleet[slices.IndexFunc(r.Fleet, func(s replay.Sample) bool { return s.Minute >= (lastChange + 2*time.Hour).Minutes() })]
	later := r.Evictions - settled.Evictions
	rows := []row{
		atMost(d.name()+": rate after two steady hours, over the best fleet", 100*settled.Hourly/best.Best, 1.10),
		{what: d.name() + ": evictions after that", result: fmt.Sprint(later), target: "0", met: later == 0},
	}
	if d.policy.target == 0 {
		rows[0].target, rows[1].target = "", ""
	}
	return rows, err
}
