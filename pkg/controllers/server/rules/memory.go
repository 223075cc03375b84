package rules

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// maxSuspicion is how long a stop that cannot be confirmed may delay the replacement of other servers.
const maxSuspicion = 30 * time.Second

// Memory is what earlier passes saw. A new leader starts with the zero value, and so has to confirm every fault again.
type Memory struct {
	records                      map[string]record
	stops, lostClaims, lostNodes failures
	credits                      Credits
}

// record is the memory of one machine.
type record struct {
	evidence
	// listed means that the server has appeared in UpCloud's list, so a later absence is not just the delay after its
	// creation.
	listed bool
	// worked is when the server was last known to be a working node. It is remembered because Kubernetes deletes a Node
	// whose NodeClaim is gone, so the Node may be missing by the time the server is classified.
	worked time.Time
	// lostAt is since when the server has lacked its NodeClaim, or the NodeClaim its Node.
	lostAt time.Time
	// stopRetracted means that the last pass suspected that the server had stopped, and this pass does not. Either may
	// be wrong.
	stopRetracted bool
}

func (r record) working(now time.Time) bool { return now.Sub(r.worked) < massFailureWindow }

// remember returns the memory that follows from an earlier one and a snapshot.
func remember(s *Snapshot, before Memory) Memory {
	next := Memory{
		records: make(map[string]record, len(s.Machines)), credits: s.Credits,
		stops: before.stops.recent(s.Now), lostClaims: before.lostClaims.recent(s.Now), lostNodes: before.lostNodes.recent(s.Now),
	}
	// Remember that a server was a working node even if one of UpCloud's lists omits it.
	for uuid, r := range before.records {
		if r.working(s.Now) {
			next.records[uuid] = record{worked: r.worked}
		}
	}
	now := failure{at: s.Now, fleet: lo.CountBy(lo.Values(s.Machines), (*Machine).liveOnDemand)}
	for uuid, m := range s.Machines {
		r := s.record(m, before.records[uuid])
		next.records[uuid] = r
		switch {
		case m.liveOnDemand() && r.fault.down():
			next.stops.held = next.stops.held || m.parked()
			if r.dead {
				next.stops.add(uuid, now)
			}
		case m.lostNode(), m.live() && m.Rejoined():
			next.lostNodes.held = next.lostNodes.held || m.annotated(v1alpha1.AnnotationQuarantined)
			next.lostNodes.add(uuid, now)
		case s.orphan(m) && r.working(s.Now) && !r.dead && !lo.HasKey(s.Deletions, uuid):
			next.lostClaims.held = next.lostClaims.held || instance.IsQuarantined(m.Server)
			next.lostClaims.add(uuid, now)
		}
	}
	return next
}

func (s *Snapshot) record(m *Machine, before record) record {
	r := record{listed: before.listed || m.Server != nil, worked: before.worked}
	switch probe, probed := s.Probes[m.UUID]; {
	case m.listedAs(upcloud.ServerMaintenance):
		// The evidence starts anew, as a parked server that was just started has yet to boot.
	case probed:
		r.evidence = before.with(m, probe)
	case m.parkedAndStopped():
		r.fault = ServerStopped
	}
	r.stopRetracted = before.fault.down() && before.awaitsProbe() && !r.fault.down()
	if s.works(m, before) {
		r.worked = s.Now
	}
	if s.orphan(m) || m.lostNode() {
		r.lostAt = cmp.Or(before.lostAt, s.Now)
	}
	return r
}

// works reports whether a listed server of ours is or was a working node. A server that appears after its launch was
// given up joins the cluster too, but does not count.
func (s *Snapshot) works(m *Machine, before record) bool {
	switch {
	case m.Server == nil || !s.owned(m):
		return false
	case before.working(s.Now) || instance.IsQuarantined(m.Server):
		return true
	default:
		return m.ready() && !m.unregistered() && !s.GaveUp(m.Server)
	}
}

// suspectedStops counts the on-demand servers that may be about to be confirmed as stopped.
func (m Memory) suspectedStops(s *Snapshot) int {
	return lo.CountBy(lo.Values(s.Machines), func(machine *Machine) bool {
		r := m.records[machine.UUID]
		suspected := r.fault.down() && r.unconfirmed() && s.Now.Sub(r.began) < maxSuspicion
		return machine.liveOnDemand() && !lo.HasKey(m.stops.byUUID, machine.UUID) && (suspected || r.stopRetracted)
	})
}

// outOfCredits reports whether the account is out of credits, and whether that is certain. It goes by whether any
// NodeClaim is parked for lack of credits, until two answers in a row from UpCloud say otherwise.
func outOfCredits(s *Snapshot, before Memory) (out, sure bool) {
	parked := lo.SomeBy(lo.Values(s.Machines), func(m *Machine) bool { return m.live() && m.parkedFor() == NoCredits })
	reported := s.Credits == CreditsOut
	switch {
	case !parked && !reported && before.credits == CreditsOut:
		return false, false
	case s.Credits == CreditsUnknown || parked == reported:
		return parked, true
	default:
		return reported, s.Credits == before.credits
	}
}

// NeedsCredits reports whether the balance could bear on a verdict. UpCloud stops every server when it runs out.
func NeedsCredits(s *Snapshot) bool {
	return lo.SomeBy(lo.Values(s.Probes), func(p Probe) bool { return p.Fault.down() })
}

// AwaitsProbe reports whether some server has a fault that another probe could confirm.
func (m Memory) AwaitsProbe() bool { return lo.SomeBy(lo.Values(m.records), record.awaitsProbe) }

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
