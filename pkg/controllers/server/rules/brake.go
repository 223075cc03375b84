package rules

import (
	"time"

	"github.com/samber/lo"
)

const brakeWindow = 5 * time.Minute

// limit says when a number of machines with the same problem within brakeWindow is too many: it must reach least, and
// exceed share of the fleet.
type limit struct {
	least int
	share float64
}

var (
	tooManyStops  = limit{least: 2, share: 0.2}
	tooManyLosses = limit{least: 3}
)

// brake detects that many machines have the same problem at once. That points to a common cause, which destroying them
// would not fix, so they are kept while the brake is on.
type brake struct {
	seen map[string]sighting
	// marked means that a machine with the problem is still parked or quarantined. That is stored on NodeClaims and
	// servers, so it keeps the brake on after brakeWindow and across a restart.
	marked bool
}

type sighting struct {
	at time.Time
	// fleet is how many machines there were, before any replacement was launched.
	fleet int
}

// aged returns a copy without the sightings that are older than brakeWindow.
func (b brake) aged(now time.Time) brake {
	return brake{seen: lo.PickBy(b.seen, func(_ string, s sighting) bool { return now.Sub(s.at) <= brakeWindow })}
}

func (b *brake) note(uuid string, s sighting) {
	if !lo.HasKey(b.seen, uuid) {
		b.seen[uuid] = s
	}
}

// on reports whether the brake is on, or would be if that many more machines had the problem.
func (b brake) on(l limit, more int) bool {
	count := len(b.seen) + more
	first := lo.EarliestBy(lo.Values(b.seen), func(s sighting) time.Time { return s.at })
	return b.marked || count >= l.least && float64(count) > l.share*float64(first.fleet)
}
