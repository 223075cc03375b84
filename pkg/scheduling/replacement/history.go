package replacement

import (
	"time"
)

// A failed split leaves servers that are billed for an hour, so the pause after one is long, and doubles.
const (
	firstPause   = 10 * time.Minute
	longestPause = 4 * time.Hour
)

// history records a NodePool's recent splits and failures. It is kept in memory only.
type history struct {
	// rest is how long a node that was created during or soon after a split may not itself be split.
	rest time.Duration
	// first and last are when the latest run of splits began, and when its last split did.
	first, last time.Time
	pause       time.Duration
	pausedUntil time.Time
}

func (h *history) began(now time.Time) {
	if now.Sub(h.last) > h.rest {
		h.first = now
	}
	h.last = now
}

func (h *history) succeeded() { h.pause = 0 }

func (h *history) failed(now time.Time) {
	h.pause = min(max(2*h.pause, firstPause), longestPause)
	h.pausedUntil = now.Add(h.pause)
}

// allows reports whether a node may be split now. kube-scheduler does not follow the plan, so a split can end in nodes
// that look worth splitting again, and each such round would move the same pods and pay for new hours.
func (h *history) allows(created, now time.Time) bool {
	// A creation time has whole seconds only.
	followsSplit := !h.last.IsZero() && !created.Before(h.first.Truncate(time.Second)) && created.Sub(h.last) < h.rest
	return !now.Before(h.pausedUntil) && (!followsSplit || now.Sub(created) >= h.rest)
}
