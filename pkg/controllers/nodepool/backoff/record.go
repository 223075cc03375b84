// Package backoff slows down a NodePool whose servers do not join, or whose nodes never run a pod or lack GPU slices.
// Record holds the rules and is pure. Controller feeds it, enforces its verdict, and reports every pause of a NodePool
// on that pool.
package backoff

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// overdue is over twice the longest known time from a server's creation until its user data runs.
	overdue = 5 * time.Minute
	// idleTime is how long kube-scheduler has to put a waiting pod on a new node.
	idleTime = 30 * time.Second

	// A NodePool is paused after joiningRounds or unusedRounds failed rounds in a row. It is also paused once
	// overdueServers servers have timed out, even in one round, or once one has if the NodePool has not worked yet.
	joiningRounds  = 2
	unusedRounds   = 3
	overdueServers = 3

	// The pause doubles with each failed trial, up to the hour that a server is billed for.
	firstPause   = 2 * time.Minute
	longestPause = time.Hour

	// A streak with no new failure is forgotten after shortMemory, or after longMemory if it led to a pause.
	shortMemory = time.Hour
	longMemory  = 6 * time.Hour
)

// Life is what became of one NodeClaim that got a server.
type Life struct {
	Created time.Time
	// Ready is when its node was initialised, and Ended when it was deleted. Each is zero until then.
	Ready, Ended time.Time
	// Registered means that it got a Node.
	Registered bool
	// Overdue means that it was deleted without becoming ready, though it had ample time.
	Overdue bool
	// AwaitsSlices means that its class has time slices, and that its node has not reported any GPU.
	AwaitsSlices bool
	// Used means that it ran a pod that is no daemon, or was meant to stand empty.
	Used bool
	// Interrupted means that its server stopped or vanished.
	Interrupted bool
	Spot        bool
	// PodsWait means that a pod that is older than the claim still has no node.
	PodsWait bool
}

// Record holds the failures of one NodePool's servers since the NodePool or its NodeClass was last edited.
type Record struct {
	// Version identifies the pool and class that the record is about.
	Version string `json:"version"`
	// Joining counts servers that never became ready, and Unused those that never ran a pod.
	Joining Streak `json:"joining,omitzero"`
	Unused  Streak `json:"unused,omitzero"`
	// Slices counts nodes that reported fewer GPU slices than their class says, or never any.
	Slices Streak `json:"slices,omitzero"`
}

// Streak is the failures of one kind since the last success. The servers that were bought together are one round.
type Streak struct {
	// Since is the time of the last success or edit. Failures of older NodeClaims do not count, so one bad server among
	// good ones does not pause the NodePool.
	Since time.Time `json:"since,omitzero"`
	// Worked means that there has been a success since the last edit.
	Worked bool `json:"worked,omitempty"`
	// First is when the first failed claim was created, and RoundEnd when the latest round was found to have failed.
	First    time.Time `json:"first,omitzero"`
	RoundEnd time.Time `json:"roundEnd,omitzero"`
	Rounds   int       `json:"rounds,omitempty"`
	Overdue  int       `json:"overdue,omitempty"`
	Pauses   int       `json:"pauses,omitempty"`
	Until    time.Time `json:"until,omitzero"`
}

// Verdict says why a NodePool is slowed down. It launches nothing before Until, and after that one trial server at a
// time.
type Verdict struct {
	Kind  upcloud.Kind
	Cause string
	Until time.Time
}

// Edited returns a record in which no earlier claim counts.
func Edited(version string, now time.Time) Record {
	fresh := Streak{Since: now.Truncate(time.Second)}
	return Record{Version: version, Joining: fresh, Unused: fresh, Slices: fresh}
}

// Undecided reports whether it is too early to say if the claim was worth buying.
func (l *Life) Undecided(now time.Time) bool {
	return l.Ended.IsZero() && (l.Ready.IsZero() || (!l.Used && now.Sub(l.Ready) < idleTime))
}

// With returns the record updated with a NodeClaim's outcome. The same NodeClaim may be passed many times while it
// exists, but only once after it was deleted.
func (r Record) With(l Life, now time.Time) Record {
	ended := failure{created: l.Created, at: l.Ended, overdue: l.Overdue}
	if !l.Ready.IsZero() {
		r.Joining.succeed(l.Ready)
	}
	switch {
	case l.Used && !l.Ready.IsZero():
		r.Unused.succeed(l.Ready)
	case l.Undecided(now), l.Interrupted && l.Spot && !l.Overdue:
	case !l.Ready.IsZero() && l.PodsWait:
		// Core buys again as soon as the node is ready, and does not wait for it to go.
		r.Unused.fail(failure{created: l.Created, at: l.Ready}, unusedRounds, now)
	case l.Ended.IsZero():
	case l.Overdue && l.AwaitsSlices:
		r.Slices.fail(ended, joiningRounds, now)
	case l.Overdue, l.Registered && l.PodsWait:
		r.Joining.fail(ended, joiningRounds, now)
	case !l.Ready.IsZero(), l.Interrupted:
		// One interruption means nothing, but a server may also switch itself off at every boot.
		r.Unused.fail(ended, unusedRounds, now)
	case r.Unused.Pauses == 0:
		// Someone deleted a server that was still booting, so the failures before it are no longer in a row.
		r.Unused.succeed(l.Ended)
	}
	return r
}

// At returns the record without the streaks that are too old to matter.
func (r Record) At(now time.Time) Record {
	r.Joining.forget(now)
	r.Unused.forget(now)
	r.Slices.forget(now)
	return r
}

// Verdict returns false for a pool that may launch freely.
func (r Record) Verdict() (Verdict, bool) {
	// A node with too few slices may also go unused, and the slices are then the cause to name.
	if r.Slices.Pauses > 0 && !r.Joining.Until.After(r.Slices.Until) {
		return Verdict{
			Kind: instancetype.KindSlicesMissing, Until: lo.Latest(r.Slices.Until, r.Unused.Until),
			Cause: "the latest nodes reported no nvidia.com/gpu, or fewer than spec.gpu.timeSlices promises",
		}, true
	}
	if r.Unused.Until.After(r.Joining.Until) {
		return Verdict{
			Kind: instancetype.KindUnused, Until: r.Unused.Until, Cause: fmt.Sprintf("%d rounds of nodes in a row were bought and ran no pod", r.Unused.Rounds),
		}, true
	}
	return Verdict{Kind: instancetype.KindNotJoining, Until: r.Joining.Until, Cause: "the latest servers were deleted before they became ready nodes"}, r.Joining.Pauses > 0
}

type failure struct {
	created, at time.Time
	overdue     bool
}

func (s *Streak) succeed(ready time.Time) {
	// A node that was ready before the first failed NodeClaim was created does not show that the problem is fixed.
	if ready.After(s.Since) && !ready.Before(s.First) {
		*s = Streak{Since: ready, Worked: true}
	}
}

func (s *Streak) fail(f failure, rounds int, now time.Time) {
	if s.forget(now); f.created.Before(s.Since) || now.Sub(f.at) > shortMemory {
		return
	}
	newRound := f.created.After(s.RoundEnd)
	if newRound {
		s.First, s.RoundEnd = lo.CoalesceOrEmpty(s.First, f.created), f.at
		s.Rounds++
	}
	if f.overdue {
		s.Overdue++
	}
	// A server that was bought before the pause ended is not a trial, so its failure does not extend the pause.
	if !f.created.Before(s.Until) && (s.Rounds >= rounds || s.Overdue >= lo.Ternary(s.Worked, overdueServers, 1)) {
		s.Until = now.Add(min(firstPause<<min(s.Pauses, 8), longestPause)).Truncate(time.Second)
		s.Pauses++
	}
}

func (s *Streak) forget(now time.Time) {
	if now.Sub(s.RoundEnd) > lo.Ternary(s.Pauses > 0, longMemory, shortMemory) {
		*s = Streak{Since: lo.Latest(s.Since, s.RoundEnd), Worked: s.Worked}
	}
}
