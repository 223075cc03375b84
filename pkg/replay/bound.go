package replay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
)

// bounds has the least hourly price of a trace's pods after each change, in order of time.
type bounds []bound

type bound struct {
	from   time.Duration
	hourly float64
}

// LowerBound is the bill for a trace if servers were sold in fractions and by the second, and pods moved freely.
func LowerBound(t *trace.Trace, servers []optimum.Server) float64 {
	return lowerBounds(t, servers).total()
}

func lowerBounds(t *trace.Trace, servers []optimum.Server) bounds {
	changes := map[time.Duration][]optimum.Group{}
	for _, pod := range t.Pods {
		for at, count := range map[time.Duration]int{pod.Start: 1, pod.Start + pod.Length: -1} {
			if pod.Length > 0 {
				changes[at] = append(changes[at], optimum.Group{Count: count, MilliCPU: pod.MilliCPU, MemoryMiB: pod.MemoryMiB})
			}
		}
	}
	solver := optimum.NewBounder(servers)
	running := map[trace.Size]int{}
	return lo.Map(slices.Sorted(maps.Keys(changes)), func(at time.Duration, _ int) bound {
		for _, change := range changes[at] {
			running[trace.Size{MilliCPU: change.MilliCPU, MemoryMiB: change.MemoryMiB}] += change.Count
		}
		maps.DeleteFunc(running, func(_ trace.Size, count int) bool { return count == 0 })
		return bound{from: at, hourly: solver.Bound(lo.MapToSlice(running, func(size trace.Size, count int) optimum.Group {
			return optimum.Group{Count: count, MilliCPU: size.MilliCPU, MemoryMiB: size.MemoryMiB}
		}))}
	})
}

func (all bounds) total() float64 {
	var total float64
	for i := 1; i < len(all); i++ {
		total += all[i-1].hourly * (all[i].from - all[i-1].from).Hours()
	}
	return total
}

// at gives the end of the trace the price of just before, as the pods that last are still there.
func (all bounds) at(moment time.Duration) float64 {
	moment = min(moment, all[len(all)-1].from-1)
	after, _ := slices.BinarySearchFunc(all, moment+1, func(b bound, t time.Duration) int { return cmp.Compare(b.from, t) })
	if after == 0 {
		return 0
	}
	return all[after-1].hourly
}
