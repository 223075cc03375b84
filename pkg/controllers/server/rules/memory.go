package rules

import (
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// suspectFor is how long a stop that cannot be confirmed may delay the replacement of other servers.
const suspectFor = 30 * time.Second

// Memory is what earlier passes saw. A new leader starts with the zero value, and so has to confirm every fault again.
type Memory struct {
	records                      map[string]record
	stops, lostClaims, lostNodes brake
	credits                      Credits
}

type record struct {
	doubt
	// listed means that the server has appeared in UpCloud's list, so a later absence is not just the delay after its
	// creation.
	listed bool
	// worked is when the server was last known to be a working node. It is remembered because Kubernetes deletes a Node
	// whose NodeClaim is gone, so the Node may be missing by the time the server is judged.
	worked time.Time
	// alone is since when the server has lacked its claim, or the claim its Node.
	alone time.Time
	// wavered means that the last pass suspected that the server had stopped, and this pass does not. Either may be
	// wrong.
	wavered bool
}

func (r record) working(now time.Time) bool { return now.Sub(r.worked) < brakeWindow }

// remember returns the memory that follows from an earlier one and a snapshot.
func remember(s *Snapshot, before Memory) Memory {
	next := Memory{
		records: make(map[string]record, len(s.Machines)), credits: s.Credits,
		stops: before.stops.aged(s.Now), lostClaims: before.lostClaims.aged(s.Now), lostNodes: before.lostNodes.aged(s.Now),
	}
	// Remember that a server was a working node even if one of UpCloud's lists omits it.
	for uuid, r := range before.records {
		if r.working(s.Now) {
			next.records[uuid] = record{worked: r.worked}
		}
	}
	now := sighting{at: s.Now, fleet: lo.CountBy(lo.Values(s.Machines), func(m *Machine) bool { return m.live() && !m.Spot() })}
	for uuid, m := range s.Machines {
		r := s.record(m, before.records[uuid])
		next.records[uuid] = r
		switch {
		case m.live() && !m.Spot() && r.down():
			next.stops.marked = next.stops.marked || m.parked()
			if r.dead {
				next.stops.note(uuid, now)
			}
		case m.lostNode() || m.live() && m.Rejoined():
			next.lostNodes.marked = next.lostNodes.marked || m.annotated(v1alpha1.AnnotationQuarantined)
			next.lostNodes.note(uuid, now)
		case s.orphan(m) && r.working(s.Now) && !r.dead && !lo.HasKey(s.Deletions, uuid):
			next.lostClaims.marked = next.lostClaims.marked || instance.IsQuarantined(m.Server)
			next.lostClaims.note(uuid, now)
		}
	}
	return next
}

func (s *Snapshot) record(m *Machine, before record) record {
	r := record{listed: before.listed || m.Server != nil, worked: before.worked}
	if probe, probed := s.Probes[m.UUID]; probed {
		r.doubt = before.weigh(m, probe)
	} else if m.resting() {
		r.fault = ServerStopped
	}
	if m.listedAs(upcloud.ServerMaintenance) {
		// A parked server has yet to boot.
		r.doubt = doubt{}
	}
	r.wavered = before.down() && before.pending() && !before.due.IsZero() && !r.down()
	// A server that appears after its launch was given up joins the cluster too, but does not count as a working node.
	if m.Server != nil && s.owned(m) && (before.working(s.Now) || instance.IsQuarantined(m.Server) || m.ready() && !m.unregistered() && !s.GaveUp(m.Server)) {
		r.worked = s.Now
	}
	if s.orphan(m) || m.lostNode() {
		r.alone = lo.CoalesceOrEmpty(before.alone, s.Now)
	}
	return r
}

// suspectedStops counts the on-demand servers that may be about to be confirmed as stopped.
func (m Memory) suspectedStops(s *Snapshot) int {
	return lo.CountBy(lo.Values(s.Machines), func(machine *Machine) bool {
		r := m.records[machine.UUID]
		return machine.live() && !machine.Spot() && !lo.HasKey(m.stops.seen, machine.UUID) && (r.wavered || r.down() && r.pending() && s.Now.Sub(r.began) < suspectFor)
	})
}

// outOfCredits reports whether the account is out of credits, and whether that is certain. It goes by whether any
// NodeClaim is parked for lack of credits, until two answers in a row from UpCloud say otherwise.
func outOfCredits(s *Snapshot, before Memory) (out, sure bool) {
	out = lo.SomeBy(lo.Values(s.Machines), func(m *Machine) bool {
		return m.live() && Reason(m.Claim.Annotations[v1alpha1.AnnotationInterruptionHeld]) == NoCredits
	})
	if !out && before.credits == CreditsOut && s.Credits != CreditsOut {
		return false, false
	}
	if s.Credits == CreditsUnknown || out == (s.Credits == CreditsOut) {
		return out, true
	}
	return s.Credits == CreditsOut, s.Credits == before.credits
}

// NeedsCredits reports whether the balance could bear on a verdict. UpCloud stops every server when it runs out.
func NeedsCredits(s *Snapshot) bool {
	return lo.SomeBy(lo.Values(s.Probes), func(p Probe) bool { return doubt{fault: p.Fault}.down() })
}

// Doubts reports whether some server has a fault that another probe could confirm.
func (m Memory) Doubts() bool {
	return lo.SomeBy(lo.Values(m.records), func(r record) bool { return r.pending() && !r.due.IsZero() })
}
