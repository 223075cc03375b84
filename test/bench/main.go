// Command bench measures the controller's cost, speed and scale on a simulated account, and prints the results beside
// their targets. A missed target is a result; only a measure that could not be taken is a failure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/samber/lo"
)

type measure struct {
	name string
	run  func(context.Context) ([]row, error)
}

var measures = []measure{
	{"cheapest", measureCheapest},
	{"instance-types", measureInstanceTypes},
	{"latency", measureLatency},
	{"sold-out", measureSoldOut},
	{"throughput", measureThroughput},
	{"fleet-100", fleet{nodes: 100}.measure},
	{"lean-100", fleet{nodes: 100, lean: true}.measure},
	{"fleet-300", fleet{nodes: 300}.measure},
	{"fleet-1000", fleet{nodes: 1000}.measure},
	{"firewall", measureFirewall},
	{"idle", measureIdle},
	{"commands", measureCommands},
	{"bill", measureBills},
	{"packing-plan", measurePlans},
	{"packing-bill", measureBatches},
	{"replay", measureReplays},
	{"day", measureDays},
}

// row is one line of the results. A figure that is only reported has no target.
type row struct {
	what, result, target string
	met                  bool
}

func (r row) verdict() string {
	if r.target == "" {
		return ""
	}
	return lo.Ternary(r.met, "met", "MISSED")
}

func main() {
	focus := flag.String("focus", "", "Regular expression that picks measures by name.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *focus)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, focus string) error {
	pattern, err := regexp.Compile(focus)
	if err != nil {
		return fmt.Errorf("FOCUS must be a regular expression: %w", err)
	}
	picked := lo.Filter(measures, func(m measure, _ int) bool { return pattern.MatchString(m.name) })
	if len(picked) == 0 {
		return fmt.Errorf("FOCUS matches none of %s", strings.Join(lo.Map(measures, func(m measure, _ int) string { return m.name }), ", "))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FOCUS\tMEASURE\tRESULT\tTARGET\t")
	var errs []error
	for _, m := range picked {
		if ctx.Err() != nil {
			break
		}
		log.Printf("%s: starting on %d cores, load average %s", m.name, runtime.NumCPU(), loadAverage())
		rows, err := m.run(ctx)
		log.Printf("%s: finished, load average %s", m.name, loadAverage())
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.name, err))
		}
		for _, r := range rows {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", m.name, r.what, r.result, r.target, r.verdict())
		}
	}
	return errors.Join(append(errs, table.Flush(), ctx.Err())...)
}

func loadAverage() string {
	text, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	return strings.Join(lo.Subset(strings.Fields(string(text)), 0, 3), " ")
}
