package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/cost"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

func costCommand() command {
	return command{
		name: "cost", summary: "Show what the nodes cost by NodePool, node and namespace, and what repacking would save.",
		formats: []string{formatTable, formatJSON}, readsSettings: true,
		details: "A namespace is charged for what its pods request. Nodes that the controller does not manage, and volumes, are not\n" +
			"counted. Without credentials, prices are those that NodeClaims recorded and those of a built-in list.",
		define: func(*pflag.FlagSet) runner { return runCost },
	}
}

func runCost(ctx context.Context, in *invocation) error {
	s, err := in.open(ctx, true)
	if err != nil {
		return err
	}
	if s.Offline != nil {
		return fmt.Errorf("reaching the cluster: %w; give --kubeconfig, or price manifests with `estimate -f`", s.Offline)
	}
	if err := in.load(ctx, s, accountIfAny); err != nil {
		return err
	}
	report, err := cost.Read(ctx, s)
	if err != nil {
		return err
	}
	if s.ListPrices {
		in.note("With no credentials, nodes have the prices that the controller last recorded. Any others, and repacking, go by the "+
			"built-in list of UpCloud's published prices of %s. Set UPCLOUD_TOKEN for the account's own prices and quotas.", published.Date)
	}
	return writeResult(in, report, (*page).cost)
}

// costText lays out a report as text.
type costText struct{ *cost.Report }

// cost has the total, a table for each way to divide it, and what repacking would save.
func (p *page) cost(report *cost.Report) {
	r := costText{report}
	p.paragraph(r.summary())
	p.tables(r.poolTable(), r.nodeTable(), r.namespaceTable())
	if lines := r.hoursLines(); len(lines) > 0 {
		p.paragraph(lines...)
	}
	if r.Repacking != nil && len(r.Nodes) > 0 {
		p.paragraph(r.repackingLines()...)
		p.paragraph(r.moveLines()...)
	}
	p.limitCost(r.LimitCost, r.Currency)
	for _, pool := range r.NodePools {
		if pool.CapError != "" {
			p.paragraph(fmt.Sprintf("NodePool %s cannot grow: %s.", pool.Name, pool.CapError))
		}
	}
	p.lines(r.Notes...)
}

// limitCost says what some limits cost, and how to raise them. It writes nothing for nil.
func (p *page) limitCost(extra *bill.LimitCost, currency string) {
	if extra == nil {
		return
	}
	lines := []string{fmt.Sprintf("Limits cost %.4f %[3]s an hour, %.2[2]f %[3]s a month. A cheaper fleet is ruled out by:",
		extra.Hourly, extra.Monthly, currency)}
	for _, limit := range extra.Limits {
		line := "- " + limit.Description
		if limit.Kind != packing.NodePoolLimit {
			line += ", of which a quarter is kept free"
		}
		lines = append(lines, line, "  fix: "+limit.Fix)
	}
	p.paragraph(lines...)
}

func (r costText) summary() string {
	summary := fmt.Sprintf("%s: %s.", advice.Count(len(r.Nodes), "node"), r.rate(r.Hourly, r.Monthly))
	if r.Hourly > 0 {
		summary += fmt.Sprintf(" No pod requests %s of that.", percent(r.Unrequested.Share))
	}
	if r.MaxHourlyCost != nil {
		summary += fmt.Sprintf(" The cluster's cap is %s %s an hour.", capCell(r.Cap), r.Currency)
	}
	return summary
}

func (r costText) rate(hourly, monthly float64) string {
	return fmt.Sprintf("%.4f %[3]s an hour, %.2[2]f %[3]s a month", hourly, monthly, r.Currency)
}

func (r costText) units() []string { return []string{r.Currency + "/HOUR", r.Currency + "/MONTH"} }

func capCell(c bill.Cap) string {
	switch {
	case c.MaxHourlyCost != nil:
		return fmt.Sprintf("%.4f", *c.MaxHourlyCost)
	case c.CapError != "":
		return "unreadable"
	default:
		return "-"
	}
}

func (r costText) poolTable() [][]string {
	rows := [][]string{slices.Concat([]string{"NODEPOOL", "NODES"}, r.units(), []string{"UNREQUESTED", "CAP/HOUR"})}
	for _, p := range r.NodePools {
		pool := []string{cmp.Or(p.Name, "(none)"), strconv.Itoa(p.Nodes)}
		rows = append(rows, slices.Concat(pool, costCells(p.Cost), []string{percent(p.UnrequestedShare), capCell(p.Cap)}))
	}
	return rows
}

func (r costText) nodeTable() [][]string {
	rows := [][]string{slices.Concat([]string{"NODE", "NODEPOOL", "PLAN", "ZONE", "STATE", "PODS"}, r.units(), []string{"UNREQUESTED"})}
	for _, n := range r.Nodes {
		node := []string{n.Name, cmp.Or(n.Pool, "(none)"), n.Plan, n.Zone, string(n.State), strconv.Itoa(n.Pods)}
		figures := []string{"-", "-", "-"}
		if n.Hourly > 0 {
			figures = append(costCells(n.Cost), percent(n.UnrequestedShare))
		}
		rows = append(rows, append(node, figures...))
	}
	return rows
}

func (r costText) namespaceTable() [][]string {
	if len(r.Nodes) == 0 {
		return nil
	}
	rows := [][]string{slices.Concat([]string{"NAMESPACE", "PODS"}, r.units(), []string{"SHARE"})}
	for _, n := range r.Namespaces {
		rows = append(rows, slices.Concat([]string{n.Name, strconv.Itoa(n.Pods)}, costCells(n.Cost), []string{percent(n.Share)}))
	}
	rest := r.Unrequested
	return append(rows, slices.Concat([]string{"(unrequested)", "-"}, costCells(rest.Cost), []string{percent(rest.Share)}))
}

func (r costText) hoursLines() []string {
	var lines []string
	for _, t := range r.Timetables {
		lines = append(lines, fmt.Sprintf("NodePool %s is awake %s, so its month counts %.0f billed hours a week.", t.NodePool, t.Awake,
			t.BilledHours))
		if !t.AsleepUntil.IsZero() {
			lines = append(lines, "  It is asleep until "+t.AsleepUntil.Format(time.RFC3339)+". The total has only what runs now.")
		}
		if t.WhenAwake != nil {
			lines = append(lines, "  Nodes for its waiting pods will add "+r.rate(t.WhenAwake.Hourly, t.WhenAwake.Monthly)+".")
		}
	}
	for _, b := range r.Buffers {
		lines = append(lines, fmt.Sprintf("CapacityBuffer %s keeps room for %s: %s of what no pod requests.",
			b.Name, advice.Count(b.Pods, "pod"), r.rate(b.Hourly, b.Monthly)))
	}
	return lines
}

func planCounts(plans map[string]int) string {
	var parts []string
	for _, plan := range slices.Sorted(maps.Keys(plans)) {
		parts = append(parts, fmt.Sprintf("%d x %s", plans[plan], plan))
	}
	return cmp.Or(strings.Join(parts, ", "), "no new node")
}

func (r costText) moveLines() []string {
	if len(r.Moves) == 0 {
		return []string{"No move is planned."}
	}
	lines := []string{"Planned next, if the load stays as it is:"}
	for _, move := range r.Moves {
		lines = append(lines, fmt.Sprintf("  %s: at %s, %s in place of %s, which saves %.4f %s an hour.", move.NodePool,
			move.At.Format(time.RFC3339), planCounts(move.Buys), advice.Count(len(move.Nodes), "node"), move.HourlySaving, r.Currency))
		for _, node := range move.Nodes {
			lines = append(lines, fmt.Sprintf("    - %s (%s, %s) goes at %s",
				node.Name, node.Plan, advice.Count(node.Pods, "pod"), node.At.Format(time.RFC3339)))
		}
	}
	return lines
}

func (r costText) repackingLines() []string {
	lines := []string{"Repacking found nothing to save."}
	if slices.ContainsFunc(r.Repacking.NodePools, func(pool cost.PoolSaving) bool { return pool.Error != "" }) {
		lines[0] = "Repacking could not be worked out for every NodePool."
	}
	if r.Repacking.Hourly > 0 {
		lines[0] = fmt.Sprintf("Repacking would save %s (%s).",
			r.rate(r.Repacking.Hourly, r.Repacking.Monthly), percent(r.Repacking.Share))
	}
	for _, pool := range r.Repacking.NodePools {
		if pool.Error != "" {
			lines = append(lines, fmt.Sprintf("  %s: unknown: %s", pool.Name, pool.Error))
		}
		if pool.Hourly > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %.2f %s a month, with %s in place of %s. To get there:",
				pool.Name, pool.Monthly, r.Currency, planCounts(pool.To), planCounts(pool.From)))
			lines = append(lines, lo.Map(pool.Steps, func(step string, _ int) string { return "    - " + step })...)
		}
		if pool.NodesStaying > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s left as now, for do-not-disrupt, a PodDisruptionBudget, "+
				"an unknown price or a pod that fits nowhere else.", pool.Name, advice.Count(pool.NodesStaying, "node")))
		}
	}
	return lines
}
