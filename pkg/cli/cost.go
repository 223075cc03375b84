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
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/cost"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

func costCommand() command {
	return command{
		name: "cost", summary: "Show what the nodes cost by NodePool, node and namespace, and what repacking would save.",
		formats: []string{formatTable, formatJSON, formatHTML}, readsSettings: true,
		details: "A namespace is charged for what its pods request. Nodes that the controller does not manage, and volumes, are not\n" +
			"counted. It also shows what UpCloud has billed, and what the recommendations of VerticalPodAutoscalers would save.\n" +
			"Without credentials, prices are those that NodeClaims recorded and those of a built-in list.",
		define: func(flags *pflag.FlagSet) runner {
			flags.String(flagByLabel, "", "Also divide the cost by this label of the pods, or else of their namespaces, such as team.")
			flags.BoolP(flagWatch, "w", false, "Keep showing the nodes, any roll, and the pods that wait.")
			return runCost
		},
	}
}

const (
	flagByLabel = "by-label"
	flagWatch   = "watch"

	recordedPricesRemark = "With no credentials, nodes have the prices that the controller last recorded. Any others, and repacking, " +
		"go by the built-in list of UpCloud's published prices of " + published.Date +
		". Set UPCLOUD_TOKEN for the account's own prices, quotas and bills."
)

func runCost(ctx context.Context, in *invocation) error {
	label := in.flagValue(flagByLabel)
	switch {
	case in.flags.Changed(flagByLabel) && len(validation.IsQualifiedName(label)) > 0:
		return usagef("--by-label is %q, and must be the key of a label, such as team", label)
	case in.isSet(flagWatch) && (in.format == formatHTML || label != ""):
		return usagef("--watch cannot go with -o html or --by-label")
	}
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
	if s.ListPrices {
		in.note("%s", recordedPricesRemark)
	}
	if in.isSet(flagWatch) {
		return watchCost(ctx, in, s)
	}
	report, err := cost.Read(ctx, s, cost.Options{Label: label, Compare: in.format == formatHTML})
	if err != nil {
		return err
	}
	return writePage(in, report, (*page).cost, costPage)
}

// costText lays out a report as text.
type costText struct{ *cost.Report }

// cost has the total, a table for each way to divide it, and what repacking would save.
func (p *page) cost(report *cost.Report) {
	r := costText{report}
	p.paragraph(r.summary())
	p.tables(r.poolTable(), r.nodeTable(), r.groupTable("NAMESPACE", r.Namespaces))
	if r.ByLabel != nil {
		p.tables(r.groupTable(strings.ToUpper(r.ByLabel.Key), r.ByLabel.Values))
	}
	if len(r.Billed) > 0 {
		p.table(r.billedTable())
		p.paragraph(r.billedLines()...)
	}
	if lines := r.hoursLines(); len(lines) > 0 {
		p.paragraph(lines...)
	}
	if r.Repacking != nil && len(r.Nodes) > 0 {
		p.paragraph(r.repackingLines()...)
		p.paragraph(r.moveLines()...)
	}
	if r.Requests != nil {
		p.lines(r.requestsLine())
		p.tables(r.requestsTable())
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
	return rate(bill.Cost{Hourly: hourly, Monthly: monthly}, r.Currency)
}

func rate(cost bill.Cost, currency string) string {
	return fmt.Sprintf("%.4f %[3]s an hour, %.2[2]f %[3]s a month", cost.Hourly, cost.Monthly, currency)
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

func (r costText) groupTable(heading string, groups []bill.Group) [][]string {
	if len(r.Nodes) == 0 {
		return nil
	}
	rows := [][]string{slices.Concat([]string{heading, "PODS"}, r.units(), []string{"SHARE"})}
	for _, n := range groups {
		rows = append(rows, slices.Concat([]string{n.Name, strconv.Itoa(n.Pods)}, costCells(n.Cost), []string{percent(n.Share)}))
	}
	rest := r.Unrequested
	return append(rows, slices.Concat([]string{"(unrequested)", "-"}, costCells(rest.Cost), []string{percent(rest.Share)}))
}

func (r costText) billedTable() [][]string {
	rows := [][]string{{"BILLED", "SERVERS", "DISKS", "ADDRESSES", "TOTAL", "PROJECTED", "WHOLE ACCOUNT"}}
	for _, m := range r.Billed {
		money := func(amount float64) string { return fmt.Sprintf("%.2f", amount) }
		name, projected := m.Month, "-"
		if m.Projected != nil {
			name, projected = m.Month+" so far", money(*m.Projected)
		}
		rows = append(rows, []string{
			name, money(m.Servers), money(m.Disks), money(m.Addresses), money(m.Total) + " " + m.Currency, projected, money(m.Account),
		})
	}
	return rows
}

func (r costText) billedLines() []string {
	return lo.FilterMap(r.Billed, func(m cost.Month, _ int) (string, bool) {
		return fmt.Sprintf("%s may have up to %.2f %s more: the bill does not say which other addresses or disks were those of "+
			"servers that are gone.", m.Month, m.Untraced, m.Currency), m.Untraced > 0
	})
}

func (r costText) requestsLine() string {
	const lead = "Once repacked, following the VerticalPodAutoscalers would "
	switch saving := lo.FromPtr(r.Requests).Saving; {
	case saving.Hourly > 0:
		return lead + "save a further " + r.rate(saving.Hourly, saving.Monthly) + "."
	case saving.Hourly < 0:
		return lead + "add " + r.rate(-saving.Hourly, -saving.Monthly) + "."
	default:
		return lead + "not change the bill."
	}
}

func (r costText) requestsTable() [][]string {
	rows := [][]string{{"WORKLOAD", "PODS", "CPU", "MEMORY", "SAVES " + r.Currency + "/MONTH"}}
	for _, w := range lo.FromPtr(r.Requests).Workloads {
		const mebibyte = 1 << 20
		rows = append(rows, []string{
			w.String(), strconv.Itoa(w.Pods), fmt.Sprintf("%dm to %dm", w.Requests.Cpu().MilliValue(),
				w.Recommended.Cpu().MilliValue()),
			fmt.Sprintf("%dMi to %dMi", w.Requests.Memory().Value()/mebibyte, w.Recommended.Memory().Value()/mebibyte),
			fmt.Sprintf("%.2f", w.Monthly),
		})
	}
	return rows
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
	if len(r.Moves) == 0 && !r.MovesKnownUntil.IsZero() {
		return []string{"No move is planned for the nodes that are due before " + r.MovesKnownUntil.Format(time.RFC3339) + "."}
	}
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
