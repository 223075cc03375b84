package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/cost"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/webpage"
)

const (
	ourName   = "This provider"
	plainName = "Plain Karpenter"
)

// writePage is writeResult for a command that can also draw its result as a web page.
func writePage[T any](in *invocation, result T, layout func(*page, T), draw func(T) *webpage.Page) error {
	if in.format != formatHTML {
		return writeResult(in, result, layout)
	}
	var text strings.Builder
	if err := draw(result).Write(&text); err != nil {
		return err
	}
	_, err := fmt.Fprint(in.stdout, in.program.inHints(text.String()))
	return err
}

func monthlyPage(title string, total bill.Cost, nodes int, currency string) *webpage.Page {
	return &webpage.Page{
		Title: title, Unit: currency + " a month", Headline: fmt.Sprintf("%.2f %s a month", total.Monthly, currency),
		Subtitle: fmt.Sprintf("%s at %.4f %s an hour.", advice.Count(nodes, "node"), total.Hourly, currency),
	}
}

func split(title string, groups []bill.Group, rest bill.Part) webpage.Split {
	return webpage.Split{Title: title, Rest: rest.Monthly, Parts: lo.Map(groups, func(group bill.Group, _ int) webpage.Bill {
		return webpage.Bill{Name: group.Name, Amount: group.Monthly, Remark: advice.Count(group.Pods, "pod") + ", " + percent(group.Share)}
	})}
}

func costPage(report *cost.Report) *webpage.Page {
	r := costText{report}
	p := monthlyPage("What the nodes cost", r.Cost, len(r.Nodes), r.Currency)
	p.Bills = []webpage.Bill{{Name: ourName, Remark: "now", Amount: r.Monthly}}
	if r.Repacking != nil && r.Repacking.Hourly > 0 {
		p.Bills = append(p.Bills, webpage.Bill{Name: ourName, Remark: "once repacked", Amount: r.Monthly - r.Repacking.Monthly})
	}
	if c := r.Comparison; c != nil {
		p.Bills = append(p.Bills, webpage.Bill{Name: plainName, Remark: "for the same pods", Amount: c.PlainKarpenter.Monthly})
		if len(c.Others.Nodes) > 0 {
			p.Bills = append(p.Bills, todayBill("Node groups and other nodes", "billed besides, for their own pods", c.Others))
		}
	}
	p.Splits = []webpage.Split{split("By namespace", r.Namespaces, r.Unrequested)}
	if r.ByLabel != nil {
		p.Splits = append(p.Splits, split("By the label "+r.ByLabel.Key, r.ByLabel.Values, r.Unrequested))
	}
	p.Nodes = lo.Map(r.Nodes, func(node bill.Node, _ int) webpage.Node {
		return webpage.Node{Name: node.Name, Detail: node.Plan, Amount: node.Monthly, Shares: node.Namespaces}
	})
	p.Tables = []webpage.Table{
		{Title: "What UpCloud has billed", Rows: r.billedTable(), Remark: strings.Join(r.billedLines(), " ")},
		{Title: "What requests cost", Rows: r.requestsTable(), Remark: r.requestsLine()},
		{Title: "By NodePool", Rows: r.poolTable()},
	}
	p.Notes = slices.Concat(r.hoursLines(), r.Notes)
	if r.ListPricesOf != "" {
		p.Notes = append(p.Notes, recordedPricesRemark)
	}
	return p
}

func todayBill(name, remark string, today *estimate.Today) webpage.Bill {
	unpriced := lo.CountBy(today.Nodes, func(node estimate.CurrentNode) bool { return node.Cost == nil })
	return webpage.Bill{Name: name, Amount: today.Monthly, Remark: joinRemarks(
		advice.Count(len(today.Nodes), "node"), remark, countRemark("leaves out %s with no known price", unpriced, "node"))}
}

func estimatePage(r *estimate.Report) *webpage.Page {
	p := monthlyPage("Estimate for Karpenter on UpCloud", r.Cost, len(r.Nodes), r.Currency)
	p.Subtitle = strings.TrimSpace(p.Subtitle + " " + r.ZoneRemark)
	if r.Saving != nil && r.Saving.Monthly > 0 {
		p.Subtitle += fmt.Sprintf(" That saves %.2f %s a month, %s of today's bill.", r.Saving.Monthly, r.Currency, percent(r.Saving.Share))
	}
	p.Caveats = lo.Map(r.LeftOut, func(what string, _ int) string { return "Not in this total: " + what })
	for _, fleet := range fleetRows(r) {
		p.Bills = append(p.Bills, webpage.Bill{Name: fleet.name, Remark: fleet.remark, Amount: fleet.Monthly})
	}
	if r.Today != nil {
		p.Bills = append(p.Bills, todayBill("Today's nodes", "", r.Today))
	}
	p.Splits = []webpage.Split{split("By namespace", r.Namespaces, r.Unrequested)}
	p.Nodes = lo.Map(r.Nodes, func(node estimate.Node, _ int) webpage.Node {
		return webpage.Node{Name: node.Plan, Detail: node.NodePool + " in " + node.Zone, Amount: node.Monthly, Shares: node.Namespaces}
	})
	p.Tables = []webpage.Table{obstacleTable("In the way", r.Obstacles), obstacleTable("Before a move", r.BeforeMove)}
	p.Notes = estimateNotes(r)
	return p
}

func obstacleTable(title string, obstacles []estimate.Obstacle) webpage.Table {
	rows := [][]string{{"WHAT", "WHERE", "FIX"}}
	for _, obstacle := range obstacles {
		rows = append(rows, []string{obstacle.Message, strings.Join(obstacle.Subjects, ", "), obstacle.Fix})
	}
	return webpage.Table{Title: title, Rows: rows}
}

func replayPage(report *replayReport) *webpage.Page {
	r, hours := report.Replay, report.Replay.Minutes/60
	p := &webpage.Page{
		Title: "Replay for Karpenter on UpCloud", Unit: report.Currency, Notes: replayNotes(report),
		Headline: fmt.Sprintf("%.2f %s over %.1f hours", r.Billed, report.Currency, hours),
		Subtitle: advice.Count(r.Pods, "pod") + ", on a simulated cluster.",
		Caveats:  lo.Compact([]string{countRemark("Not in this total: %s that never ran", r.UnplacedPods, "pod")}),
		Bills:    []webpage.Bill{{Name: ourName, Amount: r.Billed, Remark: cheaperInReplay(r)}},
		Tables:   []webpage.Table{{Title: "Launches, evictions and waits", Rows: replayTable(report)}},
	}
	outcomes := []lo.Entry[string, *replay.Outcome]{{Key: ourName, Value: &r.Outcome}}
	if r.PlainKarpenter != nil {
		outcomes = append(outcomes, lo.Entry[string, *replay.Outcome]{Key: plainName, Value: r.PlainKarpenter})
		p.Bills = append(p.Bills, webpage.Bill{Name: plainName, Amount: r.PlainKarpenter.Billed})
	}
	peak := lo.Max(lo.Map(r.Fleet, func(sample replay.Sample, _ int) float64 { return sample.LowerBound }))
	// Near the peak, the least that the fleet cost has no overlap of old and new nodes in it.
	held := lo.Min(lo.FilterMap(r.Fleet, func(sample replay.Sample, _ int) (float64, bool) {
		return sample.Hourly, sample.LowerBound >= 0.99*peak && sample.Hourly >= sample.LowerBound
	}))
	p.Bills = append(p.Bills,
		webpage.Bill{Name: "Node groups of a fixed size", Remark: "packed as well, for the peak",
			Amount: max(held, peak) * math.Ceil(hours)},
		webpage.Bill{Name: "Lower bound", Remark: "which no autoscaler can reach", Amount: r.LowerBound})
	chart := func(title string, value func(replay.Sample, int) float64) webpage.Chart {
		lines := lo.Map(outcomes, func(outcome lo.Entry[string, *replay.Outcome], _ int) webpage.Line {
			return webpage.Line{Name: outcome.Key, Values: lo.Map(outcome.Value.Fleet, value)}
		})
		return webpage.Chart{Title: title, Hours: lo.LastOrEmpty(r.Fleet).Minute / 60, Lines: lines}
	}
	price := chart("The fleet's price, in "+report.Currency+" an hour", func(s replay.Sample, _ int) float64 { return s.Hourly })
	price.Lines = append(price.Lines,
		webpage.Line{Name: "Lower bound", Values: lo.Map(r.Fleet, func(s replay.Sample, _ int) float64 { return s.LowerBound })})
	pods := chart("Pods", func(s replay.Sample, _ int) float64 { return float64(s.Pods) })
	pods.Lines = []webpage.Line{{Name: "Running or waiting", Values: pods.Lines[0].Values}}
	p.Charts = []webpage.Chart{
		price, chart("Billed so far, in "+report.Currency, func(s replay.Sample, _ int) float64 { return s.Billed }),
		chart("Nodes", func(s replay.Sample, _ int) float64 { return float64(s.Nodes) }),
		pods,
	}
	return p
}
