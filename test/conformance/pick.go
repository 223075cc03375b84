package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// slow matches the specs that wait out one of core's timeouts or are large. They start first, and are dealt evenly among shards.
var slow = regexp.MustCompile(
	`registration timeout|replacement node|Chaos|DoNotDisrupt|^Expiration|^Performance|one pod per node|re-initializes`)

// pick returns the specs that match focus and belong to a shard, given as "2/4".
func pick(all []spec, focus, shard string) ([]spec, error) {
	pattern, err := regexp.Compile(focus)
	if err != nil {
		return nil, fmt.Errorf("FOCUS must be a regular expression: %w", err)
	}
	var index, count int
	if _, err := fmt.Sscanf(shard, "%d/%d", &index, &count); err != nil || index < 1 || index > count || fmt.Sprintf("%d/%d", index, count) != shard {
		return nil, fmt.Errorf("SHARD is %q, and must be like 2/4 for the second of four", shard)
	}
	matching := lo.Filter(all, func(s spec, _ int) bool { return pattern.MatchString(s.String()) })
	// Ginkgo shuffles its containers, and every shard must see the same order.
	slices.SortFunc(matching, func(a, b spec) int { return strings.Compare(a.String(), b.String()) })
	long, short := lo.FilterReject(matching, func(s spec, _ int) bool { return slow.MatchString(s.text) })
	picked := lo.Filter(append(long, short...), func(_ spec, i int) bool { return i%count == index-1 })
	if len(picked) == 0 {
		return nil, fmt.Errorf("FOCUS %q and SHARD %s pick none of the %d specs; LIST=1 prints them", focus, shard, len(all))
	}
	return picked, nil
}
