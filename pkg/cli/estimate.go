package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
)

type estimateFlags struct {
	zones     []string
	trace     string
	skipPlain bool
}

func estimateCommand() command {
	return command{
		name: "estimate", summary: "Work out the fleet that would be bought for some workloads, and its cost.",
		formats: []string{formatText, formatJSON}, readsSettings: true,
		details: "" +
			"The workloads are those in the files given with -f, or else those of the cluster, where nothing need be installed. For a\n" +
			"cluster it also gives today's bill, the saving and what stands in the way. NodePools and NodeClasses come from the files\n" +
			"or the cluster, or are defaults. With no credentials it uses a built-in list of published prices.\n\n" +
			"With --trace it replays pods over time, and gives the whole bill beside plain Karpenter's. The trace has a header, and\n" +
			"a row for each pod: start,minutes,millicpu,mebibytes,kind. No cluster is read.",
		files: "Files or folders with workloads, NodePools and NodeClasses.",
		define: func(flags *pflag.FlagSet) runner {
			given := &estimateFlags{}
			flags.StringSliceVar(&given.zones, "zone", nil, "Zones for a NodeClass that names none. The default is the cluster's.")
			flags.Bool(flagListPrices, false, "Use the built-in list of published prices even if there are credentials.")
			flags.Bool(flagNoCluster, false, "Do not look at any cluster.")
			flags.BoolVar(&given.skipPlain, "skip-plain", false, "With --trace, leave out plain Karpenter, which is slow for many nodes.")
			flags.StringVar(&given.trace, flagTrace, "", "A CSV file of pods over time, to replay in place of workloads.")
			return func(ctx context.Context, in *invocation) error { return runEstimate(ctx, in, given) }
		},
	}
}

func runEstimate(ctx context.Context, in *invocation, flags *estimateFlags) error {
	files, err := in.loadFiles(ctx)
	if err != nil {
		return err
	}
	if err := in.reportFlaws(files.Flaws); err != nil {
		return err
	}
	if in.flags.Changed(flagTrace) {
		return runReplay(ctx, in, files, flags)
	}
	// If the files have workloads the cluster is not read, so the result does not depend on the kubeconfig.
	live := !estimate.HasWorkloads(files.Others)
	s, err := in.openLoaded(ctx, live, accountIfAny)
	if err != nil {
		return err
	}
	var workloads *estimate.Workloads
	switch {
	case !live:
		workloads, err = estimate.FromFiles(ctx, s.Kube.Client, files.Others)
	case s.Offline == nil:
		workloads, err = estimate.FromCluster(ctx, s.Kube.Client, files.Others)
	case in.hasFiles():
		err = fmt.Errorf("the files have no Deployment, StatefulSet, DaemonSet, Job or Pod, "+
			"and there is no cluster to take them from: %w", s.Offline)
	default:
		err = fmt.Errorf("there is no cluster to read: %w\ngive workloads with -f, or a cluster with --kubeconfig", s.Offline)
	}
	if err != nil {
		return err
	}
	report, err := estimate.Run(ctx, workloads, estimate.Config{
		Config: s.DryRun(), Pools: files.Pools, Classes: files.Classes, Zones: flags.zones, ListPrices: s.ListPrices,
	})
	if err != nil {
		return s.Advised(err)
	}
	if !live && len(files.Foreign) > 0 {
		kinds := pretty.Slice(slices.Compact(slices.Sorted(slices.Values(files.Foreign))), shownSubjects)
		report.Assumptions = append(report.Assumptions, "Any pods that other projects' kinds make are not counted: "+kinds+".")
	}
	// The text has this remark at its end.
	if s.ListPrices && in.format == formatJSON {
		in.note("%s", listPricesRemark)
	}
	return writeResult(in, report, (*page).estimate)
}

// shownSubjects limits the names listed in one line of text output. JSON output has all of an obstacle's subjects.
const shownSubjects = 8

func (p *page) estimate(r *estimate.Report) {
	unit := cmp.Or(r.Currency, "PRICE")
	p.tables(fleetTable(r, unit), comparisonTable(r, unit))
	p.limitCost(r.LimitCost, unit)
	if len(r.Obstacles) > 0 {
		p.lines("In the way:")
		for _, obstacle := range r.Obstacles {
			p.lines("- "+obstacle.Message, "  "+pretty.Slice(obstacle.Subjects, shownSubjects), "  fix: "+obstacle.Fix)
		}
		p.lines("")
	}
	if r.ListPricesOf != "" {
		p.lines(listPricesRemark)
	}
	p.lines(r.Assumptions...)
	p.lines("Costs cover servers, root disks and public addresses, and not volumes, load balancers, traffic or a UKS plan.")
}

func costCells(cost bill.Cost) []string { return priceCells(cost.Hourly, cost.Monthly) }

// countRemark puts a count into a format, and is empty for a count of 0.
func countRemark(format string, n int, noun string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, advice.Count(n, noun))
}

func fleetTable(r *estimate.Report, unit string) [][]string {
	rows := [][]string{{"NODEPOOL", "PLAN", "ZONE", "NODES", "PODS", unit + "/HOUR", unit + "/MONTH"}}
	rowKey := func(node estimate.Node) [3]string { return [3]string{node.NodePool, node.Plan, node.Zone} }
	for _, alike := range lo.PartitionBy(r.Nodes, rowKey) {
		pods := lo.SumBy(alike, func(node estimate.Node) int { return node.Pods })
		row := []string{alike[0].NodePool, alike[0].Plan, alike[0].Zone, strconv.Itoa(len(alike)), strconv.Itoa(pods)}
		rows = append(rows, append(row, costCells(estimate.Total(alike))...))
	}
	return rows
}

func comparisonTable(r *estimate.Report, unit string) [][]string {
	rows := [][]string{{"FLEET", "NODES", unit + "/HOUR", unit + "/MONTH"}}
	add := func(name, nodes string, cost bill.Cost, remarks ...string) {
		row := append([]string{name, nodes}, costCells(cost)...)
		rows = append(rows, append(row, lo.Compact([]string{strings.Join(lo.Compact(remarks), ", ")})...))
	}
	without := func(fleet *estimate.Fleet) string { return countRemark("leaves out %s", fleet.UnplacedPods, "pod") }
	var cheaper string
	if plain := &r.PlainKarpenter; plain.Hourly > r.Hourly && plain.UnplacedPods == r.UnplacedPods {
		cheaper = percent(1-r.Hourly/plain.Hourly) + " less than plain Karpenter"
	}
	add("This provider", strconv.Itoa(len(r.Nodes)), r.Cost, cheaper, without(&r.Fleet))
	if room := r.Headroom; room != nil {
		add("  of which headroom", "", room.Cost, countRemark("for %s", room.Placeholders, "pod"),
			countRemark("no room for %s", room.Unplaced, "pod"))
	}
	add("Plain Karpenter", strconv.Itoa(len(r.PlainKarpenter.Nodes)), r.PlainKarpenter.Cost, without(&r.PlainKarpenter))
	if r.Today == nil {
		return rows
	}
	unpriced := lo.CountBy(r.Today.Nodes, func(node estimate.CurrentNode) bool { return node.Cost == nil })
	add("Today", strconv.Itoa(len(r.Today.Nodes)), r.Today.Cost, countRemark("leaves out %s with no known price", unpriced, "node"))
	if r.Saving != nil {
		staying := lo.CountBy(r.Today.Nodes, func(node estimate.CurrentNode) bool { return node.Stays != "" })
		add("Saving", "", r.Saving.Cost, percent(r.Saving.Share)+" of today's bill", countRemark("keeping %s", staying, "node"))
	}
	return rows
}
