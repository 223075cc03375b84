package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// write prints the total, a table for each way to divide it, and what repacking would save.
func (r *costReport) write(out io.Writer) error {
	var text strings.Builder
	lines := func(all ...string) {
		for _, line := range all {
			fmt.Fprintln(&text, printable(line))
		}
		fmt.Fprintln(&text)
	}
	lines(r.summary())
	for _, table := range [][][]string{r.poolTable(), r.nodeTable(), r.namespaceTable()} {
		if len(table) > 1 {
			if err := writeTable(&text, table); err != nil {
				return err
			}
			lines()
		}
	}
	if r.Repacking != nil && len(r.Nodes) > 0 {
		lines(r.repackingLines()...)
	}
	for _, pool := range r.NodePools {
		if pool.CapError != "" {
			lines(fmt.Sprintf("NodePool %s cannot grow: %s.", pool.Name, pool.CapError))
		}
	}
	lines(r.Notes...)
	_, err := io.WriteString(out, strings.TrimSuffix(text.String(), "\n"))
	return err
}

func (r *costReport) summary() string {
	summary := fmt.Sprintf("%s: %s.", count(len(r.Nodes), "node"), r.rate(r.HourlyCost, r.MonthlyCost))
	if r.HourlyCost > 0 {
		summary += fmt.Sprintf(" No pod requests %s of that.", costPercent(r.Unrequested.Share))
	}
	if r.MaxHourlyCost != nil {
		summary += fmt.Sprintf(" The cluster's cap is %s %s an hour.", r.cell(), r.Currency)
	}
	return summary
}

func (r *costReport) rate(hourly, monthly float64) string {
	return fmt.Sprintf("%.4f %[3]s an hour, %.2[2]f %[3]s a month", hourly, monthly, r.Currency)
}

func (r *costReport) units() []string { return []string{r.Currency + "/HOUR", r.Currency + "/MONTH"} }

func (a costAmount) cells() []string {
	return []string{fmt.Sprintf("%.4f", a.HourlyCost), fmt.Sprintf("%.2f", a.MonthlyCost)}
}

func (c costCap) cell() string {
	if c.MaxHourlyCost == nil {
		return lo.Ternary(c.CapError == "", "-", "unreadable")
	}
	return fmt.Sprintf("%.4f", *c.MaxHourlyCost)
}

func costPercent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func (r *costReport) poolTable() [][]string {
	rows := [][]string{slices.Concat([]string{"NODEPOOL", "NODES"}, r.units(), []string{"UNREQUESTED", "CAP/HOUR"})}
	for _, p := range r.NodePools {
		rows = append(rows, slices.Concat([]string{cmp.Or(p.Name, "(none)"), strconv.Itoa(p.Nodes)}, p.cells(), []string{costPercent(p.UnrequestedShare), p.cell()}))
	}
	return rows
}

func (r *costReport) nodeTable() [][]string {
	rows := [][]string{slices.Concat([]string{"NODE", "NODEPOOL", "PLAN", "ZONE", "STATE", "PODS"}, r.units(), []string{"UNREQUESTED"})}
	for _, n := range r.Nodes {
		figures := lo.Ternary(n.HourlyCost > 0, append(n.cells(), costPercent(n.UnrequestedShare)), []string{"-", "-", "-"})
		rows = append(rows, append([]string{n.Name, cmp.Or(n.NodePool, "(none)"), n.Plan, n.Zone, string(n.State), strconv.Itoa(n.Pods)}, figures...))
	}
	return rows
}

func (r *costReport) namespaceTable() [][]string {
	if len(r.Nodes) == 0 {
		return nil
	}
	rows := [][]string{slices.Concat([]string{"NAMESPACE", "PODS"}, r.units(), []string{"SHARE"})}
	for _, n := range r.Namespaces {
		rows = append(rows, slices.Concat([]string{n.Name, strconv.Itoa(n.Pods)}, n.cells(), []string{costPercent(n.Share)}))
	}
	return append(rows, slices.Concat([]string{"(unrequested)", "-"}, r.Unrequested.cells(), []string{costPercent(r.Unrequested.Share)}))
}

func (r *costReport) repackingLines() []string {
	lines := []string{"Repacking found nothing to save."}
	if slices.ContainsFunc(r.Repacking.NodePools, func(pool costPoolSaving) bool { return pool.Error != "" }) {
		lines[0] = "Repacking could not be worked out for every NodePool."
	}
	if r.Repacking.HourlySaving > 0 {
		lines[0] = fmt.Sprintf("Repacking would save %s (%s).", r.rate(r.Repacking.HourlySaving, r.Repacking.MonthlySaving), costPercent(r.Repacking.Share))
	}
	fleet := func(plans map[string]int) string {
		parts := lo.Map(slices.Sorted(maps.Keys(plans)), func(plan string, _ int) string { return fmt.Sprintf("%d x %s", plans[plan], plan) })
		return cmp.Or(strings.Join(parts, ", "), "no new node")
	}
	for _, pool := range r.Repacking.NodePools {
		if pool.Error != "" {
			lines = append(lines, fmt.Sprintf("  %s: unknown: %s", pool.Name, pool.Error))
		}
		if pool.HourlySaving > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %.2f %s a month, with %s in place of %s. To get there:", pool.Name, pool.MonthlySaving, r.Currency, fleet(pool.To), fleet(pool.From)))
			lines = append(lines, lo.Map(pool.Steps, func(step string, _ int) string { return "    - " + step })...)
		}
		if pool.NodesStaying > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s left as now, for do-not-disrupt, a PodDisruptionBudget, an unknown price or a pod that fits nowhere else.",
				pool.Name, count(pool.NodesStaying, "node")))
		}
	}
	return lines
}
