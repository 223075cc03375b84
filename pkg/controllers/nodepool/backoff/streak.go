package backoff

import (
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

const (
	// Launches are slowed down after this many failed rounds in a row.
	joiningRounds = 2
	unusedRounds  = 3
	// They are also slowed down once this many servers have timed out, even in one round, or once one has if nothing
	// has worked yet.
	overdueServers = 3

	// A streak with no new failure is forgotten after shortMemory, or after longMemory if it slowed launches down.
	shortMemory = time.Hour
	longMemory  = 6 * time.Hour
)

// Streak is the failures of one kind in one Place since the last success. The servers that were bought together are one
// round.
type Streak struct {
	// Since is the time of the last success or edit. Failures of older NodeClaims do not count, so one bad server among
	// good ones slows nothing down.
	Since time.Time `json:"since,omitzero"`
	// Worked means that there has been a success since the last edit.
	Worked bool `json:"worked,omitempty"`
	// First is when the first failed NodeClaim was created, and RoundEnd when the latest round was found to have failed.
	First    time.Time `json:"first,omitzero"`
	RoundEnd time.Time `json:"roundEnd,omitzero"`
	Rounds   int       `json:"rounds,omitempty"`
	Overdue  int       `json:"overdue,omitempty"`
	// Within is the plan and the zone that all of the failures share.
	Within Place `json:"within,omitzero"`
	// Pauses counts the pauses so far, and Until is when the latest one ends. Until is also set, with no pause, while a
	// narrower Place takes the blame.
	Pauses int       `json:"pauses,omitempty"`
	Until  time.Time `json:"until,omitzero"`
}

// failure is a server that was not worth buying.
type failure struct {
	place       Place
	created, at time.Time
	overdue     bool
}

// slowed reports whether launches are limited: to none before Until, and after that to one trial server at a time.
func (s *Streak) slowed() bool { return !s.Until.IsZero() }

func (s *Streak) succeed(ready time.Time) {
	// A node that was ready before the first failed NodeClaim was created does not show that the problem is fixed.
	if ready.After(s.Since) && !ready.Before(s.First) {
		*s = Streak{Since: ready, Worked: true}
	}
}

// fail counts a failure in the streak of a place, which is slowed down after so many rounds.
func (s *Streak) fail(place Place, f failure, rounds int, now time.Time) {
	s.forget(now)
	if f.created.Before(s.Since) || now.Sub(f.at) > shortMemory {
		return
	}
	s.count(f)
	tooManyOverdue := s.Overdue >= overdueServers || (s.Overdue > 0 && !s.Worked)
	// A server that was bought before the pause ended is not a trial, so its failure does not extend the pause.
	boughtBeforePause := s.Pauses > 0 && f.created.Before(s.Until)
	if boughtBeforePause || (s.Rounds < rounds && !tooManyOverdue) {
		return
	}
	if s.Within != place {
		// One plan or zone may be at fault, so the rest of the place gets a trial at once.
		s.Until = s.RoundEnd.Truncate(time.Second)
		return
	}
	s.Pauses++
	s.Until = now.Add(availability.Pause(availability.SourceFailedNodes, s.Pauses)).Truncate(time.Second)
}

func (s *Streak) count(f failure) {
	if s.Rounds == 0 {
		s.Within = f.place
	}
	s.Within = s.Within.sharedWith(f.place)
	if f.created.After(s.RoundEnd) {
		s.First = lo.CoalesceOrEmpty(s.First, f.created)
		s.RoundEnd = f.at
		s.Rounds++
	}
	if f.overdue {
		s.Overdue++
	}
}

func (s *Streak) forget(now time.Time) {
	memory := shortMemory
	if s.slowed() {
		memory = longMemory
	}
	if now.Sub(s.RoundEnd) > memory {
		*s = Streak{Since: lo.Latest(s.Since, s.RoundEnd), Worked: s.Worked}
	}
}

// Place is a part of a NodePool: one plan, one zone, or one plan in one zone. The zero value is the whole pool.
type Place struct{ Plan, Zone string }

var wholePool Place

// placeOf leaves out the plan or the zone if the NodePool has no other, as avoiding it would pause the whole pool.
func placeOf(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool, plan, zone string) Place {
	requirements := instancetype.PoolRequirements(pool)
	var place Place
	if requirements.Get(corev1.LabelInstanceTypeStable).Len() > 1 {
		place.Plan = plan
	}
	for _, other := range class.Status.Zones {
		if other.ID != zone && other.Usable() && requirements.Get(corev1.LabelTopologyZone).Has(other.ID) {
			place.Zone = zone
		}
	}
	return place
}

// andWider returns the place and those that contain it, from the narrowest to the whole pool.
func (p Place) andWider() []Place {
	parts := lo.Without(lo.Uniq([]Place{p, {Plan: p.Plan}, {Zone: p.Zone}}), wholePool)
	return append(parts, wholePool)
}

// sharedWith returns the narrowest place that contains both.
func (p Place) sharedWith(other Place) Place {
	if p.Plan != other.Plan {
		p.Plan = ""
	}
	if p.Zone != other.Zone {
		p.Zone = ""
	}
	return p
}

func (p Place) contains(other Place) bool { return p.sharedWith(other) == p }

// MarshalText lets a Place be the key of a JSON object.
func (p Place) MarshalText() ([]byte, error) { return []byte(p.Zone + "/" + p.Plan), nil }

// UnmarshalText undoes MarshalText.
func (p *Place) UnmarshalText(text []byte) error {
	p.Zone, p.Plan, _ = strings.Cut(string(text), "/")
	return nil
}
