package backoff_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/backoff"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func TestBackoff(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Backoff")
}

// fate is the life of a claim that was created at a given time.
type fate func(created time.Time) backoff.Life

// round is the servers that were bought together.
type round []fate

func works(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ready: t.Add(time.Minute), Registered: true, Use: backoff.Used}
}

func timesOut(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ended: t.Add(15 * time.Minute), Overdue: true}
}

func missesShortDeadline(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ended: t.Add(2 * time.Minute), Registered: true, PodsWait: true}
}

func goesUnused(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ready: t.Add(time.Minute), Ended: t.Add(2 * time.Minute), Registered: true}
}

func standsIdle(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ready: t.Add(time.Minute), Registered: true}
}

func misfits(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ready: t.Add(time.Minute), Registered: true, PodsWait: true}
}

func switchesOff(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ended: t.Add(time.Minute), Interrupted: true, PodsWait: true}
}

func isReclaimed(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ended: t.Add(time.Minute), Interrupted: true, Spot: true, PodsWait: true}
}

func isDeletedEarly(t time.Time) backoff.Life {
	return backoff.Life{Created: t, Ended: t.Add(time.Minute), PodsWait: true}
}

// at puts a server in a place.
func at(plan, zone string, f fate) fate {
	return func(t time.Time) backoff.Life {
		life := f(t)
		life.Place = backoff.Place{Plan: plan, Zone: zone}
		return life
	}
}

// player plays rounds one after another.
type player struct {
	backoff.History
	now time.Time
}

func (h *player) play(rounds ...round) *player {
	for _, fates := range rounds {
		created := h.now
		for _, fate := range fates {
			life := fate(created)
			h.now = lo.Latest(h.now, life.Ready.Add(time.Minute), life.Ended.Add(time.Second))
			h.Add(&life, h.now)
		}
	}
	return h
}

func (h *player) kind() upcloud.Kind {
	h.Forget(h.now)
	block, slowed := h.Block()
	return lo.Ternary(slowed, block.Kind, free)
}

// paused returns the places that have had a pause since their last success, as zone/plan.
func (h *player) paused() []string {
	return lo.FilterMap(append(lo.Keys(h.Places), backoff.Place{}), func(place backoff.Place, _ int) (string, bool) {
		block, _ := h.In(place).Block()
		return place.Zone + "/" + place.Plan, block.Strikes > 0
	})
}

// sitOut waits for the pause to end, and returns its length.
func (h *player) sitOut() time.Duration {
	block, _ := h.Block()
	pause := block.Until.Sub(h.now)
	h.now = block.Until
	return pause
}

const (
	free       upcloud.Kind = ""
	notJoining              = availability.KindNotJoining
	unused                  = availability.KindUnused
)

var _ = Describe("A NodePool's history", func() {
	var h *player
	BeforeEach(func() { h = &player{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)} })

	DescribeTable("judges a series of rounds", func(want upcloud.Kind, rounds ...round) {
		Expect(h.play(rounds...).kind()).To(Equal(want))
	},
		Entry("a timeout in a pool that has never worked", notJoining, round{timesOut}),
		Entry("one timeout in a pool that has", free, round{works}, round{timesOut}),
		Entry("two rounds of timeouts", notJoining, round{works}, round{timesOut}, round{timesOut}),
		Entry("three timeouts in one round", notJoining, round{works}, round{timesOut, timesOut, timesOut}),
		Entry("bad servers among good ones", free, round{works, timesOut, timesOut, timesOut}, round{works, timesOut}),
		Entry("two rounds that were never initialised", notJoining, round{missesShortDeadline}, round{missesShortDeadline}),
		Entry("one large round of unused nodes", free, round{goesUnused, goesUnused, goesUnused, goesUnused}),
		Entry("three rounds of unused nodes", unused, round{goesUnused}, round{goesUnused}, round{goesUnused}),
		Entry("unused nodes between used ones", free, round{goesUnused}, round{goesUnused}, round{works}, round{goesUnused}),
		Entry("nodes that stay while their pod still waits", unused, round{misfits}, round{misfits}, round{misfits}),
		Entry("idle nodes that no pod waits for", free, round{standsIdle}, round{standsIdle}, round{standsIdle}),
		Entry("servers that switch themselves off", unused, round{switchesOff}, round{switchesOff}, round{switchesOff}),
		Entry("a few that do among others", free, round{switchesOff}, round{switchesOff, isDeletedEarly}, round{switchesOff}),
		Entry("reclaimed spot servers", free, round{isReclaimed}, round{isReclaimed}, round{isReclaimed}),
		Entry("claims that someone deletes while they boot", free, round{isDeletedEarly}, round{isDeletedEarly}, round{isDeletedEarly}),
	)

	DescribeTable("blames the narrowest place that explains the failures", func(paused []string, rounds ...round) {
		Expect(h.play(rounds...).paused()).To(ConsistOf(paused))
	},
		Entry("one offering", []string{"a/s"}, round{at("s", "a", timesOut)}),
		Entry("a plan in two zones", []string{"a/s", "b/s", "/s"}, round{at("s", "a", timesOut)}, round{at("s", "b", timesOut)}),
		Entry("two plans in a zone", []string{"a/s", "a/m", "a/"}, round{at("s", "a", timesOut), at("m", "a", timesOut)}),
		Entry("the pool, when they share nothing", []string{"a/s", "b/m", "/"}, round{at("s", "a", timesOut), at("m", "b", timesOut)}),
		Entry("a bad zone beside a good one", []string{"b/s"}, round{at("s", "a", works), at("s", "b", timesOut)}),
		Entry("a bad zone, after a success in a good one", []string{"b/s"}, round{at("s", "b", timesOut)}, round{at("s", "a", works)}),
		Entry("nothing, once the bad zone works", []string{}, round{at("s", "b", timesOut)}, round{at("s", "b", works)}),
		Entry("nothing for one bad server among its like", []string{}, round{at("s", "a", works), at("s", "a", timesOut)}),
		Entry("two bad offerings, which do not add up to a bad pool", []string{"b/s", "a/gpu"},
			round{at("s", "a", works), at("s", "b", timesOut), at("gpu", "a", timesOut)},
			round{at("s", "b", timesOut), at("gpu", "a", timesOut)},
			round{at("s", "b", timesOut), at("gpu", "a", timesOut)}),
		Entry("a plan whose nodes go unused", []string{"/s"},
			round{at("s", "", misfits)}, round{at("s", "", misfits)}, round{at("s", "", misfits)}),
	)

	It("doubles the pause with each failed trial up to an hour, and ends it with a good one", func() {
		for _, minutes := range []int{2, 4, 8, 16, 32, 60, 60} {
			Expect(h.play(round{timesOut}).sitOut()).To(Equal(time.Duration(minutes) * time.Minute))
			Expect(h.kind()).To(Equal(notJoining))
		}
		Expect(h.play(round{works}).kind()).To(Equal(free))
	})

	It("does not lengthen a pause for servers that were bought before it", func() {
		later := h.now.Add(time.Hour)
		for i := range 8 {
			h.Add(new(misfits(h.now.Add(time.Duration(i)*2*time.Minute))), h.now.Add(20*time.Minute))
		}
		Expect(h.Unused).To(And(HaveField("Pauses", 1), HaveField("Until", BeTemporally("<", later))))
	})

	It("takes no node from before the failures for a success", func() {
		old := works(h.now.Add(-time.Hour))
		h.play(round{timesOut})
		h.Add(&old, h.now)
		Expect(h.kind()).To(Equal(notJoining))
	})

	It("forgets failures that are far apart", func() {
		for range 4 {
			Expect(h.play(round{goesUnused}).kind()).To(Equal(free))
			h.now = h.now.Add(2 * time.Hour)
		}
	})
})
