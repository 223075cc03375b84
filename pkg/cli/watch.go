package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/samber/lo"
	"golang.org/x/term"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/cost"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
)

const (
	// The pause after a look is at least leastPause, and pauseFactor times as long as the look took, to spare the API server.
	leastPause  = 2 * time.Second
	pauseFactor = 5
	barWidth    = 10
)

// watchCost runs until it is interrupted. It draws a terminal's screen again, and to anything else it prints each change.
func watchCost(ctx context.Context, in *invocation, s *session.Session) error {
	first, err := cost.Look(ctx, s)
	if err != nil {
		return err
	}
	if file, isFile := in.stdout.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) || in.format == formatJSON {
		return printChanges(ctx, in, s, first)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := tea.NewProgram(screen{view: viewport.New()}, tea.WithContext(ctx), tea.WithOutput(in.stdout))
	go func() {
		_ = follow(ctx, s, first, func(moment *cost.Moment, failure error) error {
			var p, nodes page
			if failure != nil {
				p.paragraph("This is out of date: " + failure.Error())
			}
			p.lines(moment.At.Format(time.TimeOnly) + " UTC. The arrow keys scroll, and q quits.")
			p.news(moment)
			nodes.tables(liveTable(moment))
			program.Send(frame{news: in.program.inHints(p.text.String()), nodes: nodes.text.String()})
			return nil
		})
	}()
	if _, err := program.Run(); !errors.Is(err, tea.ErrInterrupted) && ctx.Err() == nil {
		return err
	}
	return nil
}

// follow shows one moment after another. After a failure it shows the last again, with the failure.
func follow(ctx context.Context, s *session.Session, moment *cost.Moment, show func(*cost.Moment, error) error) error {
	var failure error
	for pause := leastPause; ctx.Err() == nil; {
		if err := show(moment, failure); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
			began := time.Now()
			var next *cost.Moment
			if next, failure = cost.Look(ctx, s); failure == nil {
				moment = next
			}
			pause = max(leastPause, min(pauseFactor*time.Since(began), requestTimeout))
		}
	}
	return nil
}

func printChanges(ctx context.Context, in *invocation, s *session.Session, first *cost.Moment) error {
	var last string
	return follow(ctx, s, first, func(moment *cost.Moment, failure error) error {
		var p page
		p.news(moment)
		p.tables(liveTable(moment))
		switch {
		case failure != nil:
			in.note("Reading the cluster failed, and is tried again: %v.", failure)
			return nil
		case p.text.String() == last:
			return nil
		}
		last = p.text.String()
		if in.format == formatJSON {
			return writeJSON(in.stdout, moment)
		}
		_, err := io.WriteString(in.stdout, moment.At.Format(time.RFC3339)+"\n"+in.program.inHints(last))
		return err
	})
}

// frame is the text of the screen. The nodes come last, since there may be more than it holds, and their lines are not wrapped.
type frame struct{ news, nodes string }

// screen shows the latest frame, and lets the user scroll it.
type screen struct {
	frame
	view viewport.Model
}

func (screen) Init() tea.Cmd { return nil }

func (s screen) Update(message tea.Msg) (_ tea.Model, command tea.Cmd) {
	switch message := message.(type) {
	case frame:
		s.frame = message
	case tea.WindowSizeMsg:
		s.view.SetWidth(message.Width)
		s.view.SetHeight(message.Height)
	case tea.KeyPressMsg:
		if key := message.String(); key == "q" || key == "ctrl+c" || key == "esc" {
			return s, tea.Quit
		}
	}
	s.view.SetContent(ansi.Wordwrap(s.news, s.view.Width(), "") + s.nodes)
	s.view, command = s.view.Update(message)
	return s, command
}

func (s screen) View() tea.View {
	view := tea.NewView(s.view.View())
	view.AltScreen = true
	return view
}

// news has the total, the rolls and the pods that wait.
func (p *page) news(m *cost.Moment) {
	p.paragraph(fmt.Sprintf("%s: %s.", advice.Count(len(m.Nodes), "node"), rate(m.Cost, m.Currency)))
	if len(m.Rolls) > 0 {
		p.paragraph(lo.FlatMap(m.Rolls, func(roll why.Roll, _ int) []string {
			return []string{
				fmt.Sprintf("Roll of NodePool %s: %s %s", roll.NodePool, bar(float64(roll.Current)/float64(roll.Current+roll.Drifted)),
					roll.Progress()),
				"  " + roll.Cause,
			}
		})...)
	}
	p.waiting(m.Waiting)
	if len(m.Waiting) > 0 {
		p.lines("")
	}
}

func liveTable(m *cost.Moment) [][]string {
	rows := [][]string{{"NODE", "PLAN", "STATE", "PODS", "CPU", "MEMORY", m.Currency + "/HOUR", "PAID UNTIL"}}
	for _, node := range m.Nodes {
		paid := "-"
		if !node.PaidUntil.IsZero() {
			paid = node.PaidUntil.UTC().Format("15:04 UTC")
		}
		rows = append(rows, []string{
			node.Name, node.Plan, stateOf(&node), strconv.Itoa(node.Pods), bar(node.CPUShare) + " " + percent(node.CPUShare),
			bar(node.MemoryShare) + " " + percent(node.MemoryShare), costCells(node.Cost)[0], paid,
		})
	}
	return rows
}

func stateOf(node *bill.Node) string {
	switch {
	case node.State != bill.Running:
		return string(node.State)
	case node.Leaving:
		return "Leaving"
	case node.Drift != "":
		return "Drifted"
	default:
		return string(node.State)
	}
}

func bar(share float64) string {
	filled := lo.Clamp(int(math.Round(share*barWidth)), 0, barWidth)
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
}
