package replay

import (
	"slices"
	"sort"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

// start is a Monday's midnight in UTC, which matters to the schedules of disruption budgets.
var start = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// timeline is a clock that runs events. While the controller waits on it, the rest of the cluster goes on.
type timeline struct {
	*clocktesting.FakeClock
	// events has the next one last.
	events []event
	// settle is called after the events of each moment.
	settle func()
}

type event struct {
	at  time.Time
	run func()
}

func (t *timeline) elapsed() time.Duration { return t.Since(start) }

// in adds an event, behind any others of the same moment.
func (t *timeline) in(delay time.Duration, run func()) {
	at := t.Now().Add(delay)
	place := sort.Search(len(t.events), func(i int) bool { return !t.events[i].at.After(at) })
	t.events = slices.Insert(t.events, place, event{at: at, run: run})
}

func (t *timeline) every(interval time.Duration, run func()) {
	t.in(0, func() {
		run()
		t.in(interval, func() { t.every(interval, run) })
	})
}

func (t *timeline) advance(delay time.Duration) {
	end := t.Now().Add(delay)
	isDue := func(by time.Time) bool { return len(t.events) > 0 && !t.events[len(t.events)-1].at.After(by) }
	for isDue(end) {
		t.SetTime(t.events[len(t.events)-1].at)
		for isDue(t.Now()) {
			next := t.events[len(t.events)-1]
			t.events = t.events[:len(t.events)-1]
			next.run()
		}
		t.settle()
	}
	t.SetTime(end)
}

func (t *timeline) After(delay time.Duration) <-chan time.Time {
	t.advance(delay)
	passed := make(chan time.Time, 1)
	passed <- t.Now()
	return passed
}
