package main

import (
	"embed"
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"

	"github.com/samber/lo"
)

// horizon is the minute at which the bill is read. It is half an hour from the renewal of nodes bought at the start.
const horizon = 390

//go:embed traces/*.csv
var traceFiles embed.FS

type trace struct {
	name string
	// podsPerNode is set only if all pods have one size.
	podsPerNode int
	pods        []tracePod
}

type tracePod struct {
	start, minutes      int
	milliCPU, memoryMiB int64
	// A job runs for its time once started, and cannot be moved. Other pods are replicas, which end on time.
	job bool
}

// loadTraces returns the traces whose pods have one size.
func loadTraces() ([]trace, error) {
	ci, ciErr := readTrace("ci", tracePod{milliCPU: 1500, job: true})
	wave, waveErr := readTrace("wave", tracePod{milliCPU: 800})
	steady, steadyErr := readTrace("steady", tracePod{milliCPU: 800})
	return []trace{{"ci", 1, ci}, {"wave", 2, wave}, {"steady", 2, steady}}, errors.Join(ciErr, waveErr, steadyErr)
}

// readTrace takes from defaults whatever the file has no column for.
func readTrace(name string, defaults tracePod) ([]tracePod, error) {
	file, err := traceFiles.Open("traces/" + name + ".csv")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comment = '#'
	records, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("reading trace %s: %w", name, err)
	}
	pods := make([]tracePod, len(records)-1)
	for i, record := range records[1:] {
		pods[i] = defaults
		for column, value := range record {
			if err := pods[i].set(records[0][column], value); err != nil {
				return nil, fmt.Errorf("reading pod %d of trace %s: %w", i+1, name, err)
			}
		}
	}
	return pods, nil
}

func (p *tracePod) set(column, value string) (err error) {
	switch column {
	case "start":
		p.start, err = strconv.Atoi(value)
	case "minutes":
		p.minutes, err = strconv.Atoi(value)
	case "millicpu":
		p.milliCPU, err = strconv.ParseInt(value, 10, 64)
	case "mebibytes":
		p.memoryMiB, err = strconv.ParseInt(value, 10, 64)
	case "kind":
		if p.job = value == "job"; !p.job && value != "replica" {
			err = fmt.Errorf("the kind %q is neither job nor replica", value)
		}
	default:
		err = fmt.Errorf("unknown column %q", column)
	}
	return err
}

// optimum is the fewest server hours that run every pod from its arrival, were servers to start and stop at once and
// pods to move freely. With one plan, buying an hour only when the paid ones fall short is optimal, since any hour
// bought earlier also ends earlier.
func (t *trace) optimum() int {
	var bought []int
	for minute := range horizon {
		pods := lo.CountBy(t.pods, func(p tracePod) bool { return p.start <= minute && minute < p.start+p.minutes })
		paid := lo.CountBy(bought, func(start int) bool { return minute < start+60 })
		for ; paid*t.podsPerNode < pods; paid++ {
			bought = append(bought, minute)
		}
	}
	return len(bought)
}
