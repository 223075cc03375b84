package main

import (
	"embed"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
)

const (
	// ciEnd is after the last job of ci.csv, and half an hour from the renewal of nodes bought at the start. It is when
	// the other traces of the measure bill end.
	ciEnd = 390 * time.Minute
	// planMilliCPU is about the room on the one plan of the measure bill.
	planMilliCPU = 1900
)

//go:embed traces/*.csv
var traceFiles embed.FS

type namedTrace struct {
	*trace.Trace
	name string
	// end is when the bill is read.
	end time.Duration
}

// loadTraces returns the built-in traces of those names, or all if none is named.
func loadTraces(names ...string) ([]*namedTrace, error) {
	paths := lo.Map(names, func(name string, _ int) string { return "traces/" + name + ".csv" })
	if len(names) == 0 {
		// Glob fails only on a malformed pattern.
		paths, _ = fs.Glob(traceFiles, "traces/*.csv")
	}
	var traces []*namedTrace
	for _, path := range paths {
		t, err := readTrace(traceFiles.ReadFile, path)
		if err != nil {
			return nil, err
		}
		if t.name == "ci" {
			t.end = ciEnd
		}
		traces = append(traces, t)
	}
	return traces, nil
}

func readTrace(read func(string) ([]byte, error), path string) (*namedTrace, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	t, err := trace.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return &namedTrace{Trace: t, name: strings.TrimSuffix(filepath.Base(path), ".csv"), end: t.End()}, nil
}

// fewestHours is the fewest server hours that run every pod from its arrival, were servers to start and stop at once
// and pods to move freely. It is for pods of one size on one plan. Buying an hour only when the paid ones fall short is
// then optimal, since any hour bought earlier also ends earlier.
func (t *namedTrace) fewestHours() int {
	podsPerNode := int(planMilliCPU / t.Pods[0].MilliCPU)
	var bought []time.Duration
	for now := time.Duration(0); now < t.end; now += time.Minute {
		pods := lo.CountBy(t.Pods, func(p trace.Pod) bool { return p.Start <= now && now < p.Start+p.Length })
		paid := lo.CountBy(bought, func(start time.Duration) bool { return now < start+time.Hour })
		for ; paid*podsPerNode < pods; paid++ {
			bought = append(bought, now)
		}
	}
	return len(bought)
}
