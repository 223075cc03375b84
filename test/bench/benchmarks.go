package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// benchmarks holds the figures of go test -bench, by benchmark and unit.
type benchmarks map[string]map[string]float64

// benchmarkLine leaves out of the name the number of processors, which go test adds unless it is one.
var benchmarkLine = regexp.MustCompile(`(?m)^(Benchmark\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.+)$`)

func parseBenchmarks(output string) benchmarks {
	results := benchmarks{}
	for _, match := range benchmarkLine.FindAllStringSubmatch(output, -1) {
		figures := map[string]float64{}
		for fields := strings.Fields(match[2]); len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				figures[fields[1]] = value
			}
		}
		results[match[1]] = figures
	}
	return results
}

// figures fails if a unit is missing, since a zero in its place would meet every target.
func (b benchmarks) figures(name string, units ...string) (map[string]float64, error) {
	for _, unit := range units {
		if _, ok := b[name][unit]; !ok {
			return nil, fmt.Errorf("%s reported no %s", name, unit)
		}
	}
	return b[name], nil
}
