package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/diff"
)

// errDiffers ends diff with exitFailure, and no message.
var errDiffers = errors.New("nodes would be replaced")

func diffCommand() command {
	return command{
		name: "diff", summary: "Show what applying NodeClasses and NodePools would do to nodes, workloads and the bill.",
		formats: []string{formatText, formatJSON}, readsSettings: true, failure: exitDiffError,
		details: "It compares the files with the cluster, and changes nothing. It needs credentials. The exit code is 0 if no node " +
			"would\n" +
			"be replaced or removed, 1 if any would, and 2 on an error.",
		files:  "Files or folders with NodeClasses, NodePools and the Secrets of their user data.",
		define: func(*pflag.FlagSet) runner { return runDiff },
	}
}

func runDiff(ctx context.Context, in *invocation) error {
	if !in.hasFiles() {
		return usagef("give the files to compare with -f")
	}
	files, err := in.loadFiles(ctx)
	if err != nil {
		return err
	}
	if err := in.reportFlaws(files.Flaws); err != nil {
		return err
	}
	if files.Documents == 0 {
		return fmt.Errorf("there is no object in %s", files.Source)
	}
	s, err := in.open(ctx, true)
	if err != nil {
		return err
	}
	if s.Offline != nil {
		return fmt.Errorf("reaching the cluster: %w; give --kubeconfig, or check the files alone with `controller check -f`", s.Offline)
	}
	if err := in.load(ctx, s, needsAccount); err != nil {
		return err
	}
	report, err := diff.Read(ctx, s, files)
	if err != nil {
		return err
	}
	if len(files.Classes)+len(files.Pools) == 0 {
		in.note("There is no NodeClass or NodePool in %s. Give -R for folders within folders.", files.Source)
	}
	if err := writeResult(in, report, (*page).diff); err != nil || len(report.Nodes) == 0 {
		return err
	}
	return errDiffers
}

func (p *page) diff(r *diff.Report) {
	if len(r.Changes) == 0 {
		p.lines("No NodeClass or NodePool would change.")
		p.lines(r.Notes...)
		return
	}
	p.paragraph(diffSummary(r))
	p.paragraph(lo.Map(r.Changes, func(change diff.Change, _ int) string {
		if change.New {
			return fmt.Sprintf("+ %s %s", change.Kind, change.Name)
		}
		return fmt.Sprintf("~ %s %s: %s", change.Kind, change.Name, strings.Join(change.Fields, ", "))
	})...)
	p.tables(leaverTable(r.Nodes), effectTable(r.Workloads))
	if len(r.Obstacles) > 0 {
		p.lines("In the way:")
		for _, obstacle := range r.Obstacles {
			p.lines("- " + obstacle.Message)
			if len(obstacle.Nodes) > 0 {
				p.lines("  It holds back " + pretty.Slice(obstacle.Nodes, shownSubjects))
			}
			p.lines("  fix: " + obstacle.Fix)
		}
		p.lines("")
	}
	if len(r.Nodes) > 0 && !slices.ContainsFunc(r.Obstacles, func(obstacle diff.Obstacle) bool { return obstacle.Room }) {
		p.paragraph("Quotas, limits and caps leave room for it.")
	}
	rows := [][]string{
		{"BILL", r.Currency + "/HOUR", r.Currency + "/MONTH", "CHANGE"},
		slices.Concat([]string{"Before"}, costCells(r.Before), []string{"-"}),
	}
	add := func(name string, cost bill.Cost) {
		rows = append(rows, slices.Concat([]string{name}, costCells(cost), []string{fmt.Sprintf("%+.2f", cost.Monthly-r.Before.Monthly)}))
	}
	add("After", r.After)
	if r.AtMost != nil {
		add("  or at most, node for node", *r.AtMost)
	}
	p.tables(rows)
	p.lines(r.Notes...)
}

func diffSummary(r *diff.Report) string {
	if len(r.Nodes) == 0 {
		return "No node would be replaced."
	}
	removed := lo.CountBy(r.Nodes, func(node diff.Node) bool { return node.Action == diff.Remove })
	summary := strings.Join(lo.Compact([]string{
		countRemark("%s would be replaced", len(r.Nodes)-removed, "node"), countRemark("%s would be removed", removed, "node"),
	}), " and ")
	switch held := lo.CountBy(r.Nodes, func(node diff.Node) bool { return node.Held }); held {
	case len(r.Nodes):
		summary += ", once what is in the way is cleared"
	case 0:
		summary += ", in about " + advice.Count(r.Minutes, "minute")
	default:
		summary += fmt.Sprintf(": %d in about %s, and %d once what is in the way is cleared",
			len(r.Nodes)-held, advice.Count(r.Minutes, "minute"), held)
	}
	effects := lo.CountValuesBy(r.Workloads, func(w diff.Workload) diff.Effect { return w.Effect })
	summary += fmt.Sprintf(". %s would restart", advice.Count(len(r.Workloads), "workload"))
	var worse []string
	for _, each := range []lo.Entry[diff.Effect, string]{
		{Key: diff.Lost, Value: "would lose a pod or its data"}, {Key: diff.Down, Value: "would be down"},
		{Key: diff.MayBeDown, Value: "may be down"},
	} {
		if effects[each.Key] > 0 {
			worse = append(worse, fmt.Sprint(effects[each.Key], " ", each.Value))
		}
	}
	if len(worse) > 0 {
		summary += ", of which " + strings.Join(worse, " and ")
	}
	return summary + "."
}

func leaverTable(nodes []diff.Node) [][]string {
	rows := [][]string{{"NODE", "NODEPOOL", "PLAN", "PODS", "ACTION", "NEW NODES", "FOR"}}
	for _, node := range nodes {
		fields, buys := strings.Join(node.Fields, ", "), "-"
		if node.Drifted {
			fields += " (it has drifted already)"
		}
		if len(node.Buys) > 0 {
			buys = planCounts(lo.CountValues(node.Buys))
		}
		rows = append(rows, []string{node.Name, node.NodePool, node.Plan, strconv.Itoa(node.Pods), string(node.Action), buys, fields})
	}
	return rows
}

func effectTable(workloads []diff.Workload) [][]string {
	rows := [][]string{{"WORKLOAD", "PODS", "EFFECT"}}
	for _, w := range workloads {
		effect := strings.Join(lo.Compact([]string{string(w.Effect), w.Message}), ": ")
		rows = append(rows, []string{w.String(), fmt.Sprintf("%d of %d", w.Pods, w.Replicas), effect})
	}
	return rows
}
