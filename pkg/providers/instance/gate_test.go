package instance

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// launchThrough plays launches of 12 s against a limit, which counts each one for the given time. It returns how long
// they took, and how many calls were refused.
func launchThrough(launches, limit int, counted time.Duration) (took time.Duration, refusals int) {
	const post, refusal = 12 * time.Second, 200 * time.Millisecond
	type call struct {
		ends    time.Time
		refused bool
	}
	var calls []call
	var counting []time.Time
	g, start := newGate(), time.Now()
	random := rand.New(rand.NewPCG(1, 2))
	g.jitter = func(base time.Duration, maxFactor float64) time.Duration {
		return base + time.Duration(random.Float64()*maxFactor*float64(base))
	}
	now := start
	for ; launches > 0 || len(calls) > 0; now = now.Add(gatePoll) {
		counting = slices.DeleteFunc(counting, func(until time.Time) bool { return !until.After(now) })
		calls = slices.DeleteFunc(calls, func(c call) bool {
			if c.ends.After(now) {
				return false
			}
			if g.leave(); c.refused {
				g.throttled(now, 0)
				launches++
			}
			return true
		})
		for ; launches > 0 && g.admit(now); launches-- {
			if len(counting) >= limit {
				refusals++
				calls = append(calls, call{now.Add(refusal), true})
			} else {
				counting = append(counting, now.Add(counted))
				calls = append(calls, call{now.Add(post), false})
			}
		}
	}
	return now.Sub(start), refusals
}

var _ = Describe("The cap on creations", func() {
	DescribeTable("stays close to a limit that it is not told", func(limit int, counted time.Duration, mostRefusals int) {
		took, refusals := launchThrough(100, limit, counted)
		least := time.Duration(99/limit)*counted + 12*time.Second
		Expect(took).To(BeNumerically("<=", least*115/100+2*time.Second))
		Expect(refusals).To(BeNumerically("<=", mostRefusals))
	},
		Entry("none", 1000, 12*time.Second, 0),
		Entry("2 for each POST", 2, 12*time.Second, 100),
		Entry("10 for each POST", 10, 12*time.Second, 30),
		Entry("35 for each POST", 35, 12*time.Second, 25),
		Entry("10 until started", 10, 89*time.Second, 320),
	)

	It("admits nothing for as long as UpCloud asks", func() {
		g, now := newGate(), time.Now()
		g.throttled(now, time.Minute)
		g.throttled(now, time.Second)
		Expect(g.admit(now.Add(59 * time.Second))).To(BeFalse())
		Expect(g.admit(now.Add(time.Minute))).To(BeTrue())
	})

	It("takes no place for a launch that gives up, and lets the next one in", func(ctx context.Context) {
		g := newGate()
		g.throttled(time.Now(), 200*time.Millisecond)
		impatient, cancel := context.WithTimeout(ctx, 0)
		defer cancel()
		Expect(g.enter(impatient)).To(MatchError(context.DeadlineExceeded))
		Expect(g.enter(ctx)).To(Succeed())
		Expect(g.inFlight).To(Equal(1))
	})
})
