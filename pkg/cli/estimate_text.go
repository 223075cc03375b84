package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
)

// shownSubjects limits the names listed in one line of text output. JSON output has all of an obstacle's subjects.
const shownSubjects = 8

func writeEstimate(out io.Writer, r *estimate.Report) error {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(printable(fmt.Sprintf(format, args...)) + "\n") }
	unit := lo.CoalesceOrEmpty(r.Currency, "PRICE")
	for _, table := range [][][]string{fleetTable(r, unit), comparisonTable(r, unit)} {
		if len(table) > 1 {
			if err := writeTable(&text, table); err != nil {
				return err
			}
			line("")
		}
	}
	if len(r.Obstacles) > 0 {
		line("In the way:")
		for _, obstacle := range r.Obstacles {
			line("- %s", obstacle.Message)
			line("  %s", pretty.Slice(obstacle.Subjects, shownSubjects))
			line("  fix: %s", obstacle.Fix)
		}
		line("")
	}
	if r.ListPricesOf != "" {
		line("%s", listPricesRemark)
	}
	for _, assumption := range r.Assumptions {
		line("%s", assumption)
	}
	line("Costs cover servers, root disks and public addresses, and not volumes, load balancers, traffic or a UKS plan.")
	_, err := io.WriteString(out, text.String())
	return err
}

func costCells(cost estimate.Cost) []string {
	return []string{fmt.Sprintf("%.4f", cost.Hourly), fmt.Sprintf("%.2f", cost.Monthly)}
}

func fleetTable(r *estimate.Report, unit string) [][]string {
	rows := [][]string{{"NODEPOOL", "PLAN", "ZONE", "NODES", "PODS", unit + "/HOUR", unit + "/MONTH"}}
	for _, alike := range lo.PartitionBy(r.Nodes, func(node estimate.Node) [3]string { return [3]string{node.NodePool, node.Plan, node.Zone} }) {
		pods := lo.SumBy(alike, func(node estimate.Node) int { return node.Pods })
		rows = append(rows, append([]string{alike[0].NodePool, alike[0].Plan, alike[0].Zone, strconv.Itoa(len(alike)), strconv.Itoa(pods)}, costCells(estimate.Total(alike))...))
	}
	if r.Allowance.Hourly > 0 {
		rows = append(rows, append([]string{"", "(for pods left over)", "", "", ""}, costCells(r.Allowance)...))
	}
	return rows
}

func comparisonTable(r *estimate.Report, unit string) [][]string {
	rows := [][]string{{"FLEET", "NODES", unit + "/HOUR", unit + "/MONTH"}}
	add := func(name, nodes string, cost estimate.Cost, remarks ...string) {
		row := append([]string{name, nodes}, costCells(cost)...)
		rows = append(rows, append(row, lo.Compact([]string{strings.Join(lo.Compact(remarks), ", ")})...))
	}
	without := func(fleet *estimate.Fleet) string {
		return lo.Ternary(fleet.UnplacedPods > 0, "leaves out "+count(fleet.UnplacedPods, "pod"), "")
	}
	var dearer string
	if plain := &r.PlainKarpenter; plain.Hourly > r.Hourly && plain.UnplacedPods == r.UnplacedPods {
		dearer = fmt.Sprintf("%.0f%% less than plain Karpenter", 100*(1-r.Hourly/plain.Hourly))
	}
	add("This provider", strconv.Itoa(len(r.Nodes)), r.Cost, dearer, without(&r.Fleet))
	add("Plain Karpenter", strconv.Itoa(len(r.PlainKarpenter.Nodes)), r.PlainKarpenter.Cost, without(&r.PlainKarpenter))
	if r.Today == nil {
		return rows
	}
	unpriced := lo.CountBy(r.Today.Nodes, func(node estimate.CurrentNode) bool { return node.Cost == nil })
	add("Today", strconv.Itoa(len(r.Today.Nodes)), r.Today.Cost, lo.Ternary(unpriced > 0, "leaves out "+count(unpriced, "node")+" with no known price", ""))
	if r.Saving != nil {
		staying := lo.CountBy(r.Today.Nodes, func(node estimate.CurrentNode) bool { return node.Stays != "" })
		add("Saving", "", r.Saving.Cost, fmt.Sprintf("%.0f%% of today's bill", 100*r.Saving.Share), lo.Ternary(staying > 0, "keeping "+count(staying, "node"), ""))
	}
	return rows
}
