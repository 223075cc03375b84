// Package webpage draws a report as one HTML file, which has no script and loads nothing.
package webpage

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
)

// Page is what to draw. Any part may be left empty.
type Page struct {
	Title, Headline, Subtitle string
	// Caveats stand beside the total.
	Caveats []string
	// Unit is that of the Bills.
	Unit  string
	Bills []Bill
	// Charts share the length of their time axis.
	Charts []Chart
	Splits []Split
	Nodes  []Node
	Tables []Table
	Notes  []string
}

// Bill is one bar of the comparison. The page's own comes first.
type Bill struct {
	Name, Remark string
	Amount       float64
}

// Split divides the bill. The first one's parts give their colours to the nodes' shares of the same names.
type Split struct {
	Title string
	Parts []Bill
	// Rest is what no pod requests.
	Rest float64
}

type Node struct {
	Name, Detail string
	Amount       float64
	Shares       []bill.Share
}

// Table has its header as the first row.
type Table struct {
	Title, Remark string
	Rows          [][]string
}

// Chart has lines of values at even distances from hour 0 to Hours.
type Chart struct {
	Title string
	Hours float64
	Lines []Line
}

type Line struct {
	Name   string
	Values []float64
}

// colours is how many the style sheet has for namespaces. All further ones share the next.
const colours = 8

//go:embed page.html.tmpl
var source string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"money":   func(amount float64) string { return fmt.Sprintf("%.2f", amount) },
	"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"width": func(part, whole float64) string {
		return fmt.Sprintf("%.2f", lo.Clamp(100*part/max(whole, 1e-9), 0, 100))
	},
}).Parse(source))

// Write escapes every text of the page.
func (p *Page) Write(out io.Writer) error { return pageTemplate.Execute(out, p) }

func amountOf(b Bill, _ int) float64 { return b.Amount }

func (p *Page) LargestBill() float64 { return lo.Max(lo.Map(p.Bills, amountOf)) }

func (s Split) Largest() float64 { return max(lo.Max(lo.Map(s.Parts, amountOf)), s.Rest) }

func (p *Page) Colour(name string) int {
	for i, part := range lo.Slice(lo.FirstOrEmpty(p.Splits).Parts, 0, colours) {
		if part.Name == name {
			return i
		}
	}
	return colours
}

func (n Node) Filled() float64 {
	return lo.SumBy(n.Shares, func(share bill.Share) float64 { return share.Share })
}

// Top is a round number at or above every value.
func (c Chart) Top() float64 {
	most := lo.Max(lo.FlatMap(c.Lines, func(line Line, _ int) []float64 { return line.Values }))
	step := math.Pow(10, math.Floor(math.Log10(max(most/2, 0.01))))
	top, _ := strconv.ParseFloat(strconv.FormatFloat(max(math.Ceil(most/step/2), 1)*2*step, 'g', 3, 64), 64)
	return top
}

func (c Chart) Middle() float64 { return c.Top() / 2 }

// Ticks label the time axis at even distances.
func (c Chart) Ticks() []string {
	return lo.Times(5, func(i int) string {
		return strconv.FormatFloat(math.Round(c.Hours*float64(i)/4*10)/10, 'f', -1, 64) + " h"
	})
}

// Points places a line in a box of 1000 by 100.
func (c Chart) Points(line Line) string {
	top, last := c.Top(), float64(max(len(line.Values)-1, 1))
	return strings.Join(lo.Map(line.Values, func(value float64, i int) string {
		return fmt.Sprintf("%.1f,%.1f", 1000*float64(i)/last, 100-100*value/top)
	}), " ")
}

// Legend names what has a colour of its own, and then the rest.
func (p *Page) Legend() []string {
	names := lo.Map(lo.FirstOrEmpty(p.Splits).Parts, func(part Bill, _ int) string { return part.Name })
	if len(names) > colours+1 {
		return append(names[:colours], "other namespaces")
	}
	return names
}
