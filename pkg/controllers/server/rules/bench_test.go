package rules_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
)

func eachFleet(b *testing.B, prepare func(w *world) func()) {
	for _, nodes := range []int{100, 1000, 10000} {
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			w := newWorld(nodes)
			// One in a hundred has stopped, and as many have lost their claims and their Nodes.
			for i := 0; i < nodes; i += 100 {
				w.halt(stopped, i)
				w.m[i+1].claim, w.m[i+2].node = nil, nil
			}
			run := prepare(w)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				run()
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*nodes), "ns/node")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*nodes), "B/node")
		})
	}
}

func BenchmarkSnapshot(b *testing.B) {
	eachFleet(b, func(w *world) func() {
		sources := w.sources()
		return func() { rules.NewSnapshot(sources) }
	})
}

func BenchmarkClassify(b *testing.B) {
	eachFleet(b, func(w *world) func() {
		s := rules.NewSnapshot(w.sources())
		return func() {
			s.Probes = map[string]rules.Probe{}
			for _, m := range rules.Suspects(s, w.memory, w.policy) {
				s.Probes[m.UUID] = rules.Probe{At: w.now, Fault: rules.ServerStopped}
			}
			rules.Classify(s, w.memory, w.policy)
		}
	})
}
