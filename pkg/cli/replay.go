package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
)

const (
	flagTrace = "trace"
	// progressInterval keeps a quick replay silent, and a slow one from filling a log.
	progressInterval = 2 * time.Second
)

// replayReport is the output of estimate with a trace.
type replayReport struct {
	Currency     string         `json:"currency"`
	ListPricesOf string         `json:"listPricesOf,omitempty"`
	Replay       *replay.Report `json:"replay"`
	Assumptions  []string       `json:"assumptions"`
}

func runReplay(ctx context.Context, in *invocation, files *manifests.Set, pools []*karpv1.NodePool, flags *estimateFlags) error {
	path := flags.trace
	if path == "" || (path == "-" && slices.Contains(in.filenames, "-")) {
		return usagef("--trace needs a CSV file, a URL, or - for standard input unless -f reads that")
	}
	pods, err := manifests.ParseFile(ctx, path, trace.Parse)
	if err != nil {
		return err
	}
	s, err := in.openLoaded(ctx, false, accountIfAny)
	if err != nil {
		return err
	}
	workloads, err := estimate.FromFiles(ctx, s.Kube.Client, files.Others)
	if err != nil {
		return err
	}
	objects, assumptions, err := estimate.EmptyCluster(ctx, workloads, estimate.Config{
		Config: s.DryRun(), Pools: pools, Classes: files.Classes, Zones: flags.zones, ListPrices: s.ListPrices,
	})
	if err != nil {
		return s.Advised(err)
	}
	report := &replayReport{Currency: s.InstanceTypes.Currency(), Assumptions: slices.Concat(pods.Assumptions, assumptions)}
	report.Replay, err = replay.Run(ctx, replay.Config{
		Config: s.DryRun(), Objects: objects, Trace: pods, SkipPlain: flags.skipPlain, Progress: in.progress(),
	})
	if err != nil {
		return err
	}
	if s.ListPrices {
		report.ListPricesOf = published.Date
	}
	return writePage(in, report, (*page).replay, replayPage)
}

// progress returns a function that notes a share of the work from time to time.
func (in *invocation) progress() func(float64) {
	var mu sync.Mutex
	last, noted := time.Now(), 0.0
	return func(share float64) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last) > progressInterval && share-noted >= 0.05 {
			last, noted = time.Now(), share
			in.note("Replayed %s of the trace.", percent(share))
		}
	}
}

func (p *page) replay(report *replayReport) {
	r := report.Replay
	p.paragraph(fmt.Sprintf("%s over %.1f hours, on a simulated cluster.", advice.Count(r.Pods, "pod"), r.Minutes/60))
	p.tables(replayTable(report))
	p.lines(replayNotes(report)...)
}

func cheaperInReplay(r *replay.Report) string {
	if plain := r.PlainKarpenter; plain != nil && plain.Billed > r.Billed && plain.UnplacedPods == r.UnplacedPods {
		return percent(1-r.Billed/plain.Billed) + " less than plain Karpenter"
	}
	return ""
}

func replayTable(report *replayReport) [][]string {
	r := report.Replay
	row := func(name string, outcome *replay.Outcome, remark string) []string {
		ratio := "-"
		// The bound pays for pods that never ran, too.
		if r.LowerBound > 0 && outcome.UnplacedPods == 0 {
			ratio = fmt.Sprintf("%.2f", outcome.Billed/r.LowerBound)
		}
		cells := []string{
			name, fmt.Sprintf("%.2f", outcome.Billed), ratio, strconv.Itoa(outcome.Launches), strconv.Itoa(outcome.Evictions),
			(time.Duration(outcome.P95WaitSeconds) * time.Second).String(),
		}
		return append(cells, lo.Compact([]string{cmp.Or(countRemark("%s never ran", outcome.UnplacedPods, "pod"), remark)})...)
	}
	rows := [][]string{
		{"FLEET", cmp.Or(report.Currency, "PRICE"), "OVER BOUND", "LAUNCHES", "EVICTIONS", "P95 WAIT"},
		row(ourName, &r.Outcome, cheaperInReplay(r)),
	}
	if r.PlainKarpenter != nil {
		rows = append(rows, row(plainName, r.PlainKarpenter, ""))
	}
	return append(rows, []string{"Lower bound", fmt.Sprintf("%.2f", r.LowerBound)})
}

func replayNotes(report *replayReport) (notes []string) {
	if report.Replay.UnplacedPods > 0 {
		notes = append(notes, "A pod never runs if no plan of a NodePool holds it, or if limits, taints or caps keep it out.")
	}
	if report.ListPricesOf != "" {
		notes = append(notes, listPricesRemark)
	}
	return append(append(notes, report.Assumptions...),
		"Every launch succeeds and takes two minutes. Each started hour is billed, for servers, root disks and public addresses.")
}
