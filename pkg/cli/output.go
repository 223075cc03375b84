package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
)

const (
	formatTable = "table"
	formatText  = "text"
	formatJSON  = "json"
	formatHTML  = "html"
)

func writeJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeResult prints a result as JSON if that was asked for, and otherwise as layout sets it out.
func writeResult[T any](in *invocation, result T, layout func(*page, T)) error {
	if in.format == formatJSON {
		return writeJSON(in.stdout, result)
	}
	var p page
	layout(&p, result)
	_, err := io.WriteString(in.stdout, in.program.inHints(p.text.String()))
	return err
}

// page collects text for a terminal, and makes all of it printable.
type page struct{ text strings.Builder }

func (p *page) lines(lines ...string) {
	for _, line := range lines {
		p.text.WriteString(advice.Printable(line) + "\n")
	}
}

// paragraph adds lines, and an empty one after them.
func (p *page) paragraph(lines ...string) {
	p.lines(lines...)
	p.lines("")
}

func (p *page) table(rows [][]string) {
	table := tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := lo.Map(row, func(cell string, _ int) string { return advice.Printable(cell) })
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	// Writing to a strings.Builder cannot fail.
	_ = table.Flush()
}

// tables adds each table that has more than its header, and an empty line after it.
func (p *page) tables(tables ...[][]string) {
	for _, rows := range tables {
		if len(rows) > 1 {
			p.table(rows)
			p.lines("")
		}
	}
}

func priceCells(hourly, monthly float64) []string {
	return []string{fmt.Sprintf("%.4f", hourly), fmt.Sprintf("%.2f", monthly)}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// note writes a remark that is no part of the result.
func (in *invocation) note(format string, args ...any) {
	fmt.Fprintln(in.stderr, in.program.inHints(advice.Printable(fmt.Sprintf(format, args...))))
}
