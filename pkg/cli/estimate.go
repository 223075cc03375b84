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
		formats: []string{formatText, formatJSON, formatHTML}, readsSettings: true,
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
	pools, remarks, err := files.OwnPools()
	if err != nil {
		return err
	}
	for _, remark := range remarks {
		in.note("%s", remark)
	}
	if in.flags.Changed(flagTrace) {
		return runReplay(ctx, in, files, pools, flags)
	}
	objects := slices.Concat(files.Others, files.Foreign)
	// If the files have workloads the cluster is not read, so the result does not depend on the kubeconfig.
	live := !estimate.HasWorkloads(objects)
	s, err := in.openLoaded(ctx, live, accountIfAny)
	if err != nil {
		return err
	}
	var workloads *estimate.Workloads
	switch {
	case !live:
		workloads, err = estimate.FromFiles(ctx, s.Kube.Client, objects)
	case s.Offline == nil:
		workloads, err = estimate.FromCluster(ctx, s.Kube.Client, objects)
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
		Config: s.DryRun(), Pools: pools, Classes: files.Classes, Zones: flags.zones, ListPrices: s.ListPrices,
	})
	if err != nil {
		return s.Advised(err)
	}
	// The text has this remark at its end.
	if s.ListPrices && in.format == formatJSON {
		in.note("%s", listPricesRemark)
	}
	return writePage(in, report, (*page).estimate, estimatePage)
}

// shownSubjects limits the names listed in one line of text output. JSON output has all of an obstacle's subjects.
const shownSubjects = 8

func (p *page) estimate(r *estimate.Report) {
	unit := cmp.Or(r.Currency, "PRICE")
	if r.ZoneRemark != "" {
		p.paragraph(r.ZoneRemark)
	}
	p.tables(fleetTable(r, unit), comparisonTable(r, unit))
	if len(r.LeftOut) > 0 {
		p.lines("Not in these totals:")
		p.paragraph(lo.Map(r.LeftOut, func(what string, _ int) string { return "- " + what })...)
	}
	p.limitCost(r.LimitCost, unit)
	p.obstacles("In the way:", r.Obstacles)
	p.obstacles("Before a move:", r.BeforeMove)
	p.lines(estimateNotes(r)...)
}

func (p *page) obstacles(heading string, obstacles []estimate.Obstacle) {
	if len(obstacles) == 0 {
		return
	}
	p.lines(heading)
	for _, obstacle := range obstacles {
		p.lines("- "+obstacle.Message, "  "+pretty.Slice(obstacle.Subjects, shownSubjects), "  fix: "+obstacle.Fix)
	}
	p.lines("")
}

func estimateNotes(r *estimate.Report) (notes []string) {
	if r.ListPricesOf != "" {
		notes = append(notes, listPricesRemark)
	}
	return append(append(notes, r.Assumptions...),
		"Costs cover servers, root disks and public addresses, and not volumes, load balancers, traffic or a UKS plan.")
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

func joinRemarks(remarks ...string) string { return strings.Join(lo.Compact(remarks), ", ") }

// fleetRow is one of the fleets that an estimate compares.
type fleetRow struct {
	name, remark string
	*estimate.Fleet
}

// fleetRows has this provider's first, and plain Karpenter's last.
func fleetRows(r *estimate.Report) []fleetRow {
	var rows []fleetRow
	add := func(name string, fleet *estimate.Fleet, remark string) {
		if fleet != nil {
			rows = append(rows, fleetRow{name, joinRemarks(remark, countRemark("leaves out %s", fleet.UnplacedPods, "pod")), fleet})
		}
	}
	var cheaper string
	if plain := &r.PlainKarpenter; plain.Hourly > r.Hourly && plain.UnplacedPods == r.UnplacedPods {
		cheaper = percent(1-r.Hourly/plain.Hourly) + " less than plain Karpenter"
	}
	add(ourName, &r.Fleet, cheaper)
	if r.Autoscaled != nil {
		add("  with autoscalers at their minimum", r.Autoscaled.Minimum, "")
		add("  with autoscalers at their maximum", r.Autoscaled.Maximum, "")
	}
	add(plainName, &r.PlainKarpenter, "")
	return rows
}

func comparisonTable(r *estimate.Report, unit string) [][]string {
	rows := [][]string{{"FLEET", "NODES", unit + "/HOUR", unit + "/MONTH"}}
	add := func(name, nodes string, cost bill.Cost, remarks ...string) {
		row := append([]string{name, nodes}, costCells(cost)...)
		rows = append(rows, append(row, lo.Compact([]string{joinRemarks(remarks...)})...))
	}
	for i, fleet := range fleetRows(r) {
		add(fleet.name, strconv.Itoa(len(fleet.Nodes)), fleet.Cost, fleet.remark)
		if room := r.Headroom; room != nil && i == 0 {
			add("  of which headroom", "", room.Cost, countRemark("for %s", room.Placeholders, "pod"),
				countRemark("no room for %s", room.Unplaced, "pod"))
		}
	}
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
