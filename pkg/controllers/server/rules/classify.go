package rules

import (
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// nodePatience is how long a NodeClaim may lack its Node, so that a restarted kubelet can register again.
	nodePatience = 3 * time.Minute
	// claimPatience delays the drain of a server that has lost its NodeClaim, so that a mass loss of NodeClaims is
	// detected before any of their servers is drained.
	claimPatience = 20 * time.Second
	// bootPatience is how long a parked server that was started stays protected without becoming Ready.
	bootPatience = 15 * time.Minute
)

// Classify decides when this provider destroys a server, a root disk or a Node. Otherwise a server is deleted only when
// Karpenter core or a person deletes its NodeClaim.
//
// A server is "dead" when UpCloud has reported the same fault twice and its kubelet has missed a renewal of its Lease in
// between: see doubt.
func Classify(s *Snapshot, before Memory, policy Policy) Outcome {
	memory := remember(s, before)
	j := &judge{
		Snapshot: s, Policy: policy, Outcome: Outcome{Memory: memory},
		massStop:      memory.stops.on(tooManyStops, 0),
		maybeMassStop: memory.stops.on(tooManyStops, memory.suspectedStops(s)),
		massClaimLoss: memory.lostClaims.on(tooManyLosses, 0),
		massNodeLoss:  memory.lostNodes.on(tooManyLosses, 0),
	}
	j.broke, j.sureOfCredits = outOfCredits(s, before)
	for uuid, m := range s.Machines {
		r := memory.records[uuid]
		if r.pending() && !r.due.IsZero() {
			j.recheck(r.due)
		}
		if r.wavered {
			j.recheck(s.Now.Add(secondLook))
		}
		finished, deleting := s.Deletions[uuid]
		switch {
		case m.live() && m.is(karpv1.ConditionTypeRebooting):
		case m.live() && (r.fault != "" || m.parked()):
			j.say(m, Interruption)(j.interrupted(m, r))
		case m.live():
			j.claimed(m, r)
		case s.orphan(m):
			j.say(m, Server)(j.orphaned(m, r))
		case m.Claim == nil && m.Server == nil && deleting && !finished:
			// The server has left UpCloud's list, but its root disk has yet to be deleted.
			j.say(m, Server)(j.remove(Removing))
		case s.strayNode(m) && (finished || r.dead && r.fault == ServerVanished):
			j.say(m, Node)(j.remove(Removing))
		}
	}
	j.unclaimed()
	return j.Outcome
}

type judge struct {
	*Snapshot
	Policy
	Outcome

	massStop, maybeMassStop, massClaimLoss, massNodeLoss bool
	broke, sureOfCredits                                 bool
}

// interrupted judges a NodeClaim whose server is parked, or is stopped, failed or missing according to UpCloud.
func (j *judge) interrupted(m *Machine, r record) (Action, Reason) {
	switch {
	case !r.dead && m.parked():
		return j.parked(m, r)
	case !r.dead:
		return Keep, lo.Ternary(r.outweighed(), KubeletAlive, "")
	case r.fault == ServerVanished:
		return Replace, ServerVanished
	case !j.sureOfCredits:
		j.recheck(j.Now.Add(secondLook))
		return j.stay(m, r)
	case j.broke:
		j.Parked++
		return Park, NoCredits
	case m.Spot():
		return Replace, r.fault
	case j.massStop:
		j.Parked++
		return Park, TooManyStopped
	case j.maybeMassStop:
		return j.stay(m, r)
	default:
		return Replace, r.fault
	}
}

// parked keeps a server protected until its kubelet is back. Its Node may still say Ready from before the stop.
func (j *judge) parked(m *Machine, r record) (Action, Reason) {
	if m.ready() && r.renewals > 0 && r.fault == "" || r.outweighed() && m.ready() ||
		r.fault == "" && !r.began.IsZero() && j.Now.Sub(r.began) >= bootPatience {
		return Unpark, ""
	}
	return j.stay(m, r)
}

// stay makes no change: a parked NodeClaim stays parked, and any other is kept.
func (j *judge) stay(m *Machine, r record) (Action, Reason) {
	if !m.parked() {
		return Keep, ""
	}
	if r.down() {
		j.Parked++
	}
	return Park, Reason(m.Claim.Annotations[v1alpha1.AnnotationInterruptionHeld])
}

// claimed judges a NodeClaim whose server has no fault.
func (j *judge) claimed(m *Machine, r record) {
	probe, probed := j.Probes[m.UUID]
	say := j.say(m, Claim)
	switch {
	case m.lostNode() && j.massNodeLoss:
		say(Quarantine, Quarantined)
	case m.lostNode() && j.Now.Sub(r.alone) >= nodePatience:
		say(j.remove(NodeLost))
	case m.Node == nil:
	case m.Rejoined() || m.annotated(v1alpha1.AnnotationQuarantined):
		say(Readmit, "")
	case lo.HasKey(m.Node.Annotations, v1alpha1.AnnotationInterruptionHeld) || lo.HasKey(m.Node.Annotations, v1alpha1.AnnotationParked):
		j.say(m, Interruption)(Unpark, "")
	case m.overdue(j.Now, j.InitializationTimeout) && probed && !probe.Busy:
		say(Remove, NeverInitialized)
	}
}

// orphaned judges a listed server that belongs to no NodeClaim.
func (j *judge) orphaned(m *Machine, r record) (Action, Reason) {
	working, stopped := r.working(j.Now), r.dead && j.sureOfCredits && !j.broke
	switch {
	case !j.owned(m):
		return Keep, Unidentified
	case j.DryRun:
		return Keep, DryRun
	case lo.HasKey(j.Deletions, m.UUID) || stopped:
		return Remove, Removing
	case working && (j.massClaimLoss || instance.IsQuarantined(m.Server)):
		return Quarantine, Quarantined
	case working && (r.dead || r.pending() || j.Now.Sub(r.alone) < claimPatience):
		return Keep, ""
	case instance.KubeletMayLive(m.Node):
		return Drain, Draining
	default:
		return Remove, Removing
	}
}

// unclaimed judges the servers of other clusters, and disks. Teardown reads a disk again to decide whether it is free.
// So a disk gets Remove in a dry run too, where Teardown makes that check but deletes nothing.
func (j *judge) unclaimed() {
	for _, server := range j.Inventory.Strangers {
		j.say(&Machine{UUID: server.UUID}, Server)(Keep, Stranger)
	}
	disks := func(disks []upcloud.Storage, action Action, reason Reason) {
		for _, disk := range disks {
			j.say(&Machine{UUID: disk.UUID}, Disk)(action, reason)
		}
	}
	disks(lo.FromPtr(j.Disks).Copies, Keep, Kept)
	disks(lo.FromPtr(j.Disks).Orphans, Remove, lo.Ternary(j.DryRun, DryRun, Removing))
}

func (j *judge) remove(why Reason) (Action, Reason) {
	if j.DryRun {
		return Keep, DryRun
	}
	return Remove, why
}

func (j *judge) say(m *Machine, subject Subject) func(Action, Reason) {
	return func(action Action, reason Reason) {
		if action != Keep || reason != "" {
			j.Verdicts = append(j.Verdicts, Verdict{Machine: m, Subject: subject, Action: action, Reason: reason})
		}
	}
}

func (j *judge) recheck(at time.Time) {
	if j.Recheck.IsZero() || at.Before(j.Recheck) {
		j.Recheck = at
	}
}
