package fate

import (
	"time"

	"github.com/samber/lo"
)

const brakeWindow = 5 * time.Minute

// limit is how many of one trouble in a window are too many: at least so many, and more than this share of the fleet.
type limit struct {
	least int
	share float64
}

var (
	tooManyStops  = limit{least: 2, share: 0.2}
	tooManyLosses = limit{least: 3}
)

// brake notices many machines with one trouble. That points to a common cause, which destroying them will not cure.
type brake struct {
	seen map[string]sighting
	// marked means that a machine with the trouble still bears the mark of an earlier braking. The marks are on NodeClaims
	// and servers, so they keep the brake on past the window and across a restart.
	marked bool
}

type sighting struct {
	at time.Time
	// fleet is how many machines there were, before any replacement was launched.
	fleet int
}

// aged returns a copy without what has left the window.
func (b brake) aged(now time.Time) brake {
	return brake{seen: lo.PickBy(b.seen, func(_ string, s sighting) bool { return now.Sub(s.at) <= brakeWindow })}
}

func (b *brake) note(uuid string, s sighting) {
	if !lo.HasKey(b.seen, uuid) {
		b.seen[uuid] = s
	}
}

// on reports whether the brake is on, or would be with that many more.
func (b brake) on(l limit, more int) bool {
	count := len(b.seen) + more
	first := lo.EarliestBy(lo.Values(b.seen), func(s sighting) time.Time { return s.at })
	return b.marked || count >= l.least && float64(count) > l.share*float64(first.fleet)
}
