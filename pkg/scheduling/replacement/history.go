package replacement

import "time"

// history records a NodePool's recent splits.
type history struct {
	// rest is how long a node that was created during or soon after a split may not itself be split.
	rest time.Duration
	// first and last are when the latest run of splits began, and when its last split did.
	first, last time.Time
}

func (h *history) began(now time.Time) {
	if now.Sub(h.last) > h.rest {
		h.first = now
	}
	h.last = now
}

// allows reports whether a node may be split now. kube-scheduler does not follow the plan, so a split can end in nodes
// that look worth splitting again, and each such round would move the same pods and pay for new hours.
func (h *history) allows(created, now time.Time) bool {
	// A creation time has whole seconds only.
	followsSplit := !h.last.IsZero() && !created.Before(h.first.Truncate(time.Second)) && created.Sub(h.last) < h.rest
	return !followsSplit || now.Sub(created) >= h.rest
}
