package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The limits are above a month of the largest UKS cluster.
const (
	MaxPods    = 200_000
	MaxMinutes = 32 * 24 * 60
	mostSize   = 10_000_000
)

var columns = []string{"start", "minutes", "millicpu", "mebibytes", "kind", "count", "workload", "maxunavailable"}

// defaultSize is for a file that has no column for sizes.
var defaultSize = Size{MilliCPU: 500, MemoryMiB: 1024}

// comment needs its space, since a spreadsheet's errors such as #N/A begin the same way.
var comment = regexp.MustCompile(`(?m)^#([ \t].*|\r)?$`)

// Parse reads the text of a file. An error names the line, and says what to write there.
func Parse(text string) (*Trace, error) {
	reader := csv.NewReader(strings.NewReader(comment.ReplaceAllString(text, "")))
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = true
	p := &parser{Trace: &Trace{Budgets: map[string]int{}}, sizes: map[string]Size{}}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w; remove the quotes", malformed.StartLine, malformed.Err)
		}
		if err != nil {
			return nil, err
		}
		p.line, _ = reader.FieldPos(0)
		if err := p.add(lo.Map(cells, func(cell string, _ int) string { return strings.TrimSpace(cell) })); err != nil {
			return nil, fmt.Errorf("line %d: %w", p.line, err)
		}
	}
	if !slices.ContainsFunc(p.Pods, func(pod Pod) bool { return pod.Length > 0 }) {
		return nil, errors.New("there are no pods; write a header such as start,minutes,millicpu,mebibytes,kind, then a row for each pod")
	}
	for i, rollout := range p.Rollouts {
		if !lo.HasKey(p.sizes, rollout.Workload) {
			return nil, fmt.Errorf("line %d: there is a rollout of %q, but no replica has that workload; correct the name",
				p.rolloutLines[i], rollout.Workload)
		}
	}
	slices.SortStableFunc(p.Pods, func(a, b Pod) int { return cmp.Compare(a.Start, b.Start) })
	slices.SortStableFunc(p.Rollouts, func(a, b Rollout) int { return cmp.Compare(a.At, b.At) })
	return p.Trace, nil
}

type parser struct {
	*Trace
	header []string
	// sizes has that of each workload's replicas.
	sizes map[string]Size
	// line is that of the current row, and rolloutLines has that of each rollout.
	line         int
	rolloutLines []int
}

func (p *parser) add(cells []string) error {
	cells = lo.DropRightWhile(cells, lo.IsEmpty)
	switch {
	case len(cells) == 0:
		return nil
	case p.header == nil:
		return p.setHeader(cells)
	case len(cells) > len(p.header):
		return fmt.Errorf("the row has %d values and the header %d; write numbers with a decimal point and no comma",
			len(cells), len(p.header))
	}
	r := &row{header: p.header, cells: cells}
	start, workload := r.minutes("start"), r.text("workload")
	if workload != "" && len(validation.IsDNS1123Label(workload)) > 0 {
		return fmt.Errorf("workload is %.70q; write up to 63 lower-case letters, digits and hyphens", workload)
	}
	switch kind := strings.ToLower(r.text("kind")); kind {
	case "rollout":
		p.Rollouts = append(p.Rollouts, Rollout{At: start, Workload: workload})
		p.rolloutLines = append(p.rolloutLines, p.line)
		if workload == "" {
			return errors.New("a rollout has no workload; name the one to update")
		}
		return r.err
	case "job", "replica", "":
		return p.addPods(r, Pod{Start: start, Length: r.minutes("minutes"), Job: kind == "job", Workload: workload})
	default:
		return fmt.Errorf("kind is %.40q; write replica, job or rollout", kind)
	}
}

func (p *parser) setHeader(cells []string) error {
	p.header = lo.Map(cells, func(cell string, _ int) string { return strings.ToLower(cell) })
	if unknown := lo.Without(p.header, columns...); len(unknown) > 0 {
		return fmt.Errorf("%.60q is no column; the first row must name columns from %s, with commas between them",
			unknown[0], strings.Join(columns, ", "))
	}
	if twice := lo.FindDuplicates(p.header); len(twice) > 0 {
		return fmt.Errorf("the column %s is there twice; remove one", twice[0])
	}
	if missing := lo.Without(columns[:2], p.header...); len(missing) > 0 {
		return fmt.Errorf("the column %s is missing; add it", missing[0])
	}
	if !p.hasSizes() {
		p.Assumptions = append(p.Assumptions, "The trace has no millicpu or mebibytes, so each pod requests 500m and 1Gi.")
	}
	return nil
}

func (p *parser) hasSizes() bool { return lo.Some(p.header, []string{"millicpu", "mebibytes"}) }

func (p *parser) addPods(r *row, pod Pod) error {
	pod.Size = defaultSize
	if p.hasSizes() {
		pod.Size = Size{MilliCPU: r.size("millicpu"), MemoryMiB: r.size("mebibytes")}
	}
	count := 1
	if r.text("count") != "" {
		count = int(r.whole("count", MaxPods))
	}
	if r.text("maxunavailable") != "" {
		if pod.Workload == "" || pod.Job {
			return errors.New("maxunavailable is only for replicas that name a workload; add one, or leave it empty")
		}
		p.Budgets[pod.Workload] = int(r.whole("maxunavailable", MaxPods))
	}
	if r.err != nil {
		return r.err
	}
	if len(p.Pods)+count > MaxPods {
		return fmt.Errorf("the trace is over the limit of %d pods; replay a part at a time", MaxPods)
	}
	if (pod.Start + pod.Length).Minutes() > MaxMinutes {
		return fmt.Errorf("the pod ends after minute %d, which is the limit; count minutes from the start of the trace", MaxMinutes)
	}
	if pod.Workload != "" && !pod.Job {
		if size, known := p.sizes[pod.Workload]; known && size != pod.Size {
			return fmt.Errorf("the earlier replicas of %s request %dm and %dMi; give other sizes another workload",
				pod.Workload, size.MilliCPU, size.MemoryMiB)
		}
		p.sizes[pod.Workload] = pod.Size
	}
	p.Pods = append(p.Pods, slices.Repeat([]Pod{pod}, count)...)
	return nil
}

// row keeps the first error of its values.
type row struct {
	header, cells []string
	err           error
}

func (r *row) text(column string) string {
	if i := slices.Index(r.header, column); i >= 0 && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r *row) number(column string, most int, kind string, valid func(float64) bool) float64 {
	value, err := strconv.ParseFloat(r.text(column), 64)
	if inRange := value >= 0 && value <= float64(most); err == nil && inRange && valid(value) {
		return value
	}
	r.err = cmp.Or(r.err, fmt.Errorf("%s is %.40q; write %s from 0 to %d, with no unit", column, r.text(column), kind, most))
	return 0
}

func (r *row) minutes(column string) time.Duration {
	value := r.number(column, MaxMinutes, "minutes such as 12.5,", func(float64) bool { return true })
	return time.Duration(value * float64(time.Minute)).Round(time.Second)
}

func (r *row) whole(column string, most int) int64 {
	return int64(r.number(column, most, "a whole number", func(value float64) bool { return value == float64(int64(value)) }))
}

// size is 0 for a column that the file lacks.
func (r *row) size(column string) int64 {
	if !slices.Contains(r.header, column) {
		return 0
	}
	return r.whole(column, mostSize)
}
