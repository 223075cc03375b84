package rules

import (
	"time"

	"github.com/samber/lo"
)

const massFailureWindow = 5 * time.Minute

// threshold says how many machines with the same problem within massFailureWindow make a mass failure: at least count,
// and more than share of the fleet.
type threshold struct {
	count int
	share float64
}

var (
	tooManyStops  = threshold{count: 2, share: 0.2}
	tooManyLosses = threshold{count: 3}
)

// failures are the machines that have lately had one kind of problem. Many at once point to a common cause, which
// destroying them would not fix, so they are kept.
type failures struct {
	byUUID map[string]failure
	// held means that a machine with the problem is still parked or quarantined. That is stored on NodeClaims and
	// servers, so a mass failure outlasts massFailureWindow and a restart.
	held bool
}

type failure struct {
	at time.Time
	// fleet is how many on-demand machines there were, before any replacement was launched.
	fleet int
}

// recent returns a copy with only the failures within massFailureWindow, and with held unset.
func (f failures) recent(now time.Time) failures {
	return failures{byUUID: lo.PickBy(f.byUUID, func(_ string, each failure) bool { return now.Sub(each.at) <= massFailureWindow })}
}

// add keeps a machine's first failure.
func (f *failures) add(uuid string, latest failure) {
	if !lo.HasKey(f.byUUID, uuid) {
		f.byUUID[uuid] = latest
	}
}

// reach reports whether there is a mass failure, or would be if that many more machines had the problem.
func (f failures) reach(t threshold, more int) bool {
	if f.held {
		return true
	}
	count := len(f.byUUID) + more
	first := lo.EarliestBy(lo.Values(f.byUUID), func(each failure) time.Time { return each.at })
	return count >= t.count && float64(count) > t.share*float64(first.fleet)
}
