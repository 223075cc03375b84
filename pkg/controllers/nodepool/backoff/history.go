// Package backoff finds the plans, zones and NodePools whose servers do not join, never run a pod or lack GPU slices.
// History counts the failures and is pure. Controller feeds it, puts the blocks that follow from it in the availability
// record, and reports every pause of a NodePool on that pool.
package backoff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
)

// maxStoredPlaces bounds a NodePool's annotation.
const maxStoredPlaces = 32

// History holds the failures of one NodePool's servers since the NodePool or its NodeClass was last edited. Its JSON is
// stored in an annotation that earlier releases also read and write.
type History struct {
	// Version identifies the pool and class that the history is about.
	Version string    `json:"version"`
	Edited  time.Time `json:"edited,omitzero"`
	// Streaks are those of the whole pool, and Places holds those of its parts.
	Streaks
	Places map[Place]*Streaks `json:"places,omitempty"`
}

// Streaks are the failures in one Place.
type Streaks struct {
	// Joining counts servers that never became ready, and Unused those that never ran a pod.
	Joining Streak `json:"joining,omitzero"`
	Unused  Streak `json:"unused,omitzero"`
	// Slices counts nodes that reported fewer GPU slices than their class says, or never any. The device plugin is
	// configured for the whole pool, so only the whole pool has this streak.
	Slices Streak `json:"slices,omitzero"`
}

// NewHistory returns a history in which no NodeClaim from before the edit counts.
func NewHistory(version string, edited time.Time) *History {
	edited = edited.Truncate(time.Second)
	return &History{Version: version, Edited: edited, Streaks: streaksSince(edited)}
}

func streaksSince(since time.Time) Streaks {
	fresh := Streak{Since: since}
	return Streaks{Joining: fresh, Unused: fresh, Slices: fresh}
}

// In returns the streaks of a place.
func (h *History) In(place Place) *Streaks {
	if place == wholePool {
		return &h.Streaks
	}
	if h.Places == nil {
		h.Places = map[Place]*Streaks{}
	}
	if h.Places[place] == nil {
		h.Places[place] = new(streaksSince(h.Edited))
	}
	return h.Places[place]
}

func joining(s *Streaks) *Streak { return &s.Joining }
func unused(s *Streaks) *Streak  { return &s.Unused }

// Add counts a NodeClaim's outcome. The same NodeClaim may be passed many times while it exists, but only once after
// it was deleted.
func (h *History) Add(l *Life, now time.Time) {
	ready, ended := !l.Ready.IsZero(), !l.Ended.IsZero()
	if ready {
		h.succeed(joining, l.Place, l.Ready)
	}
	deleted := failure{place: l.Place, created: l.Created, at: l.Ended, overdue: l.Overdue}
	reclaimed := l.Interrupted && l.Spot && !l.Overdue
	switch {
	case ready && l.Use == Used:
		h.succeed(unused, l.Place, l.Ready)
	case l.Undecided(now), reclaimed, ready && l.Use == Unknown, l.Use == Starting && !ended:
	case ready && (l.PodsWait || l.Use == Displaced):
		// Core buys again as soon as the node is ready, and does not wait for it to go.
		h.fail(unused, failure{place: l.Place, created: l.Created, at: l.Ready}, unusedRounds, now)
	case !ended:
	case l.Overdue && l.AwaitsSlices:
		deleted.place = wholePool
		h.Slices.fail(wholePool, deleted, joiningRounds, now)
	case l.Overdue, l.Registered && l.PodsWait:
		h.fail(joining, deleted, joiningRounds, now)
	case ready, l.Interrupted:
		// One interruption means nothing, but a server may also switch itself off at every boot.
		h.fail(unused, deleted, unusedRounds, now)
	default:
		// Someone deleted a server that was still booting, so the failures before it are no longer in a row.
		for _, place := range l.Place.andWider() {
			if streak := &h.In(place).Unused; !streak.slowed() {
				streak.succeed(l.Ended)
			}
		}
	}
}

// succeed clears the streaks of the places that hold the node, and of no others.
func (h *History) succeed(kind func(*Streaks) *Streak, in Place, ready time.Time) {
	for _, place := range in.andWider() {
		kind(h.In(place)).succeed(ready)
	}
}

func (h *History) fail(kind func(*Streaks) *Streak, f failure, rounds int, now time.Time) {
	pool := kind(&h.Streaks)
	// A place that was already failing when the pool last had a success is at fault alone.
	knownBad := slices.ContainsFunc(f.place.andWider(), func(place Place) bool {
		streak := kind(h.In(place))
		return place != wholePool && streak.slowed() && pool.Worked && !pool.Since.Before(streak.First)
	})
	for _, place := range f.place.andWider() {
		if place != wholePool || !knownBad {
			kind(h.In(place)).fail(place, f, rounds, now)
		}
	}
}

// Forget drops the streaks that are too old to matter.
func (h *History) Forget(now time.Time) {
	for _, place := range h.places() {
		streaks := h.In(place)
		streaks.Joining.forget(now)
		streaks.Unused.forget(now)
		streaks.Slices.forget(now)
	}
}

// places returns the whole pool, and the parts of it that have had a server.
func (h *History) places() []Place { return append(lo.Keys(h.Places), wholePool) }

// annotation returns the JSON of the places that have failures, or "" if there are none.
func (h *History) annotation() string {
	failing := lo.Filter(lo.Keys(h.Places), func(place Place, _ int) bool { return !h.In(place).lastFailure().IsZero() })
	if len(failing) == 0 && h.lastFailure().IsZero() {
		return ""
	}
	slices.SortFunc(failing, func(a, b Place) int {
		return cmp.Or(h.In(b).lastFailure().Compare(h.In(a).lastFailure()), cmp.Compare(a.Plan, b.Plan), cmp.Compare(a.Zone, b.Zone))
	})
	stored := *h
	stored.Places = lo.PickByKeys(h.Places, lo.Slice(failing, 0, maxStoredPlaces))
	return string(lo.Must(json.Marshal(stored)))
}

func (s *Streaks) lastFailure() time.Time {
	return lo.Latest(s.Joining.RoundEnd, s.Unused.RoundEnd, s.Slices.RoundEnd)
}

// Block returns the block, without a scope, that the streaks call for. It returns false if launches are free.
func (s *Streaks) Block() (availability.Block, bool) {
	streak := &s.Joining
	block := availability.Block{Kind: availability.KindNotJoining, Cause: "the latest servers were deleted before they became ready nodes"}
	switch {
	// A node with too few slices may also go unused, and the slices are then the cause to name.
	case s.Slices.slowed() && !s.Joining.Until.After(s.Slices.Until):
		streak = &s.Slices
		block.Kind = availability.KindSlicesMissing
		block.Cause = "the latest nodes reported no nvidia.com/gpu, or fewer than spec.gpu.timeSlices promises"
	case s.Unused.Until.After(s.Joining.Until):
		streak = &s.Unused
		block.Kind = availability.KindUnused
		block.Cause = fmt.Sprintf("%d rounds of nodes in a row were bought and ran no pod", s.Unused.Rounds)
	}
	block.Strikes = streak.Pauses
	block.LastStrike = streak.RoundEnd
	block.Until = lo.Latest(streak.Until, s.Unused.Until)
	return block, streak.slowed()
}
