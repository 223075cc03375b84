package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

var _ = Describe("The release window", func() {
	hourly := timing{hour: time.Hour, boot: 2 * time.Minute, removal: time.Minute, margin: 30 * time.Second}
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	tenPercent := func(nodes int) int { return (nodes + 9) / 10 }
	due := func(nodes int, spread time.Duration, budget func(int) int) []PaidHour {
		until := lo.SliceToMap(lo.Range(nodes), func(i int) (string, time.Time) {
			return fmt.Sprint(i), start.Add(time.Hour + spread*time.Duration(i)/time.Duration(nodes))
		})
		return slices.SortedFunc(maps.Values(hourly.schedule(until, budget)), func(a, b PaidHour) int { return a.Due.Compare(b.Due) })
	}
	window := func(l PaidHour) time.Duration { return l.Until.Sub(l.Due) }

	DescribeTable("belongs to the first hour whose end a removal can still meet", func(age time.Duration, hours int) {
		Expect(hourly.paidUntil(start, start.Add(age))).To(Equal(start.Add(time.Duration(hours) * time.Hour)))
	},
		Entry("a clock that is behind UpCloud's", -2*time.Hour, 1), Entry("a new server", time.Duration(0), 1),
		Entry("just in time", 58*time.Minute+59*time.Second, 1), Entry("too late", 59*time.Minute, 2), Entry("a day on", 24*time.Hour+time.Minute, 25),
	)

	It("opens four minutes early when no budget is in the way", func() {
		for _, l := range due(100, 0, func(nodes int) int { return nodes }) {
			Expect(window(l)).To(Equal(4 * time.Minute))
		}
	})

	It("does not grow for nodes that are due far apart", func() {
		for _, l := range due(20, 50*time.Minute, tenPercent) {
			Expect(window(l)).To(Equal(4 * time.Minute))
		}
	})

	It("leaves half the hour held under any budget", func() {
		Expect(window(due(500, 0, func(int) int { return 0 })[0])).To(Equal(30 * time.Minute))
	})

	// Core takes any of the released nodes, 25 s apart at best, and a node is billed for 50 s more.
	DescribeTable("lets idle nodes go in time under a 10% budget", func(nodes int, spread time.Duration) {
		random, waiting, late := rand.New(rand.NewPCG(1, 2)), due(nodes, spread, tenPercent), 0
		for now := start; len(waiting) > 0; now = now.Add(25*time.Second + time.Duration(random.IntN(5000))*time.Millisecond) {
			random.Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
			allowed := tenPercent(len(waiting))
			waiting = slices.DeleteFunc(waiting, func(l PaidHour) bool {
				if allowed == 0 || l.Due.After(now.Add(-15*time.Second)) {
					return false
				}
				allowed--
				late += lo.Ternary(now.Add(50*time.Second).After(l.Until), 1, 0)
				return true
			})
		}
		Expect(late).To(BeZero())
	},
		Entry("one", 1, time.Duration(0)), Entry("ten together", 10, time.Duration(0)), Entry("a hundred together", 100, time.Duration(0)),
		Entry("a hundred over two minutes", 100, 2*time.Minute), Entry("a thousand together", 1000, time.Duration(0)),
		Entry("a thousand over twenty minutes", 1000, 20*time.Minute),
	)
})
