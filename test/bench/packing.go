package main

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const packingPool = "default"

var casePattern = flag.String("case", "", "Regular expression for cases: catalogue/workload of packing-bill, trace/policy of day.")

// withKubeadm is for helm. Simulated kubelets reserve CPU and memory only if a generated join step tells them to, and
// otherwise kube-scheduler would have more room than on a real node.
var withKubeadm = []string{"bootstrap.kubeadm.enabled=true"}

// pickCases keeps the cases whose name matches the flag.
func pickCases[T any](cases []T, name func(T) string) ([]T, error) {
	pattern, err := regexp.Compile(*casePattern)
	if err != nil {
		return nil, fmt.Errorf("CASE must be a regular expression: %w", err)
	}
	picked := lo.Filter(cases, func(c T, _ int) bool { return pattern.MatchString(name(c)) })
	if len(picked) == 0 {
		return nil, fmt.Errorf("CASE matches none of %s", strings.Join(lo.Map(cases, func(c T, _ int) string { return name(c) }), ", "))
	}
	return picked, nil
}

// addPackingPool applies the DaemonSet, a class with the given fields added, and a pool of the catalogue's plans with
// that disruption budget.
func (r rig) addPackingPool(ctx context.Context, catalogue workloads.Catalogue, budget string, fields ...string) error {
	if err := r.Apply(ctx, fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {tolerations: [{operator: Exists}], priorityClassName: system-node-critical,
  containers: [{name: agent, image: pause, resources: {requests: {cpu: %dm, memory: %dMi}}}]}}}}`,
		workloads.DaemonSet.MilliCPU, workloads.DaemonSet.MemoryMiB)); err != nil {
		return err
	}
	network := r.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel1"})
	spec := append([]string{
		ubuntu, fmt.Sprintf("network: {interfaces: [{type: public}, {type: private, network: %s}]}", network),
		fmt.Sprintf("bootstrap: {kubeadm: {endpoint: %q}}", endpoint),
	}, fields...)
	if err := r.addClass(ctx, packingPool, strings.Join(spec, ", ")); err != nil {
		return err
	}
	// Core replaces several nodes with one in a single step only in a pool that rules out spot.
	requirements := fmt.Sprintf("{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, "+
		"{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [%s]}", strings.Join(catalogue.Families, ", "))
	return r.addPool(ctx, packingPool, requirements, fmt.Sprintf("consolidateAfter: 0s, budgets: [{nodes: %q}]", budget))
}

// atMost is a row for a ratio with a limit.
func atMost(what string, ratio, limit float64) row {
	return row{what, fmt.Sprintf("%.3f x", ratio), fmt.Sprintf("%.2f x or less", limit), ratio <= limit}
}
