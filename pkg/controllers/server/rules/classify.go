package rules

import (
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

const (
	// lostNodeGrace is how long a NodeClaim may lack its Node, so that a restarted kubelet can register again.
	lostNodeGrace = 3 * time.Minute
	// lostClaimGrace delays the drain of a server that has lost its NodeClaim, so that a mass loss of NodeClaims is
	// detected before any of their servers is drained.
	lostClaimGrace = 20 * time.Second
	// bootTimeout is how long a parked server that was started stays protected without becoming Ready.
	bootTimeout = 15 * time.Minute
)

// Classify decides when this provider destroys a server, a root disk or a Node. Otherwise a server is deleted only when
// Karpenter core or a person deletes its NodeClaim.
//
// A server is "dead" when UpCloud has reported the same fault twice and its kubelet has missed a renewal of its Lease in
// between: see evidence.
func Classify(s *Snapshot, before Memory, policy Policy) Outcome {
	memory := remember(s, before)
	c := &classifier{
		Snapshot: s, Policy: policy, Outcome: Outcome{Memory: memory},
		massStop:      memory.stops.reach(tooManyStops, 0),
		maybeMassStop: memory.stops.reach(tooManyStops, memory.suspectedStops(s)),
		massClaimLoss: memory.lostClaims.reach(tooManyLosses, 0),
		massNodeLoss:  memory.lostNodes.reach(tooManyLosses, 0),
	}
	c.noCredits, c.sureOfCredits = outOfCredits(s, before)
	for uuid, m := range s.Machines {
		r := memory.records[uuid]
		if r.awaitsProbe() {
			c.recheck(r.due)
		}
		if r.stopRetracted {
			c.recheck(s.Now.Add(confirmationDelay))
		}
		if v := c.machine(m, r); v.Action != Keep || v.Reason != "" {
			v.Machine = m
			c.Verdicts = append(c.Verdicts, v)
		}
	}
	c.strangersAndDisks()
	return c.Outcome
}

type classifier struct {
	*Snapshot
	Policy
	Outcome

	massStop, maybeMassStop, massClaimLoss, massNodeLoss bool
	noCredits, sureOfCredits                             bool
}

// machine returns a machine's verdict, without its Machine field.
func (c *classifier) machine(m *Machine, r record) Verdict {
	v := Verdict{Action: Keep}
	deleted, deleting := c.Deletions[m.UUID]
	vanished := r.dead && r.fault == ServerVanished
	switch {
	case m.live() && m.is(karpv1.ConditionTypeRebooting):
	case m.live() && (r.fault != "" || m.parked()):
		v.Subject = Interruption
		v.Action, v.Reason = c.interrupted(m, r)
	case m.live():
		return c.running(m, r)
	case c.orphan(m):
		v.Subject = Server
		v.Action, v.Reason = c.orphaned(m, r)
	case m.Claim == nil && m.Server == nil && deleting && !deleted:
		// The server has left UpCloud's list, but its root disk has yet to be deleted.
		return c.remove(Server, Removing)
	case c.orphanNode(m) && (deleted || vanished):
		return c.remove(Node, Removing)
	}
	return v
}

// interrupted is for a NodeClaim whose server is parked, or is stopped, failed or missing according to UpCloud.
func (c *classifier) interrupted(m *Machine, r record) (Action, Reason) {
	switch {
	case !r.dead && m.parked():
		return c.parked(m, r)
	case !r.dead && r.kubeletAlive():
		return Keep, KubeletAlive
	case !r.dead:
		return Keep, ""
	case r.fault == ServerVanished:
		return Replace, ServerVanished
	case !c.sureOfCredits:
		c.recheck(c.Now.Add(confirmationDelay))
		return c.unchanged(m, r)
	case c.noCredits:
		c.Parked++
		return Park, NoCredits
	case m.Spot():
		return Replace, r.fault
	case c.massStop:
		c.Parked++
		return Park, TooManyStopped
	case c.maybeMassStop:
		return c.unchanged(m, r)
	default:
		return Replace, r.fault
	}
}

// parked keeps a server protected until its kubelet is back. Its Node may still say Ready from before the stop.
func (c *classifier) parked(m *Machine, r record) (Action, Reason) {
	started := r.fault == ""
	kubeletBack := m.ready() && (r.kubeletAlive() || (started && r.renewals > 0))
	bootTimedOut := started && !r.began.IsZero() && c.Now.Sub(r.began) >= bootTimeout
	if kubeletBack || bootTimedOut {
		return Unpark, ""
	}
	return c.unchanged(m, r)
}

// unchanged leaves a parked NodeClaim parked, and keeps any other.
func (c *classifier) unchanged(m *Machine, r record) (Action, Reason) {
	if !m.parked() {
		return Keep, ""
	}
	if r.fault.down() {
		c.Parked++
	}
	return Park, m.parkedFor()
}

// running is for a NodeClaim whose server has no fault.
func (c *classifier) running(m *Machine, r record) Verdict {
	probe, probed := c.Probes[m.UUID]
	switch {
	case m.lostNode() && c.massNodeLoss:
		return Verdict{Subject: Claim, Action: Quarantine, Reason: Quarantined}
	case m.lostNode() && c.Now.Sub(r.lostAt) >= lostNodeGrace:
		return c.remove(Claim, NodeLost)
	case m.Node == nil:
	case m.Rejoined() || m.annotated(v1alpha1.AnnotationQuarantined):
		return Verdict{Subject: Claim, Action: Readmit}
	case lo.HasKey(m.Node.Annotations, v1alpha1.AnnotationInterruptionHeld), lo.HasKey(m.Node.Annotations, v1alpha1.AnnotationParked):
		return Verdict{Subject: Interruption, Action: Unpark}
	case m.initializationOverdue(c.Now, c.InitializationTimeout) && probed && !probe.Busy:
		return Verdict{Subject: Claim, Action: Remove, Reason: NeverInitialized}
	}
	return Verdict{Action: Keep}
}

// orphaned is for a listed server that belongs to no NodeClaim.
func (c *classifier) orphaned(m *Machine, r record) (Action, Reason) {
	working := r.working(c.Now)
	// An empty balance stops working servers too, so it must be ruled out.
	stopped := r.dead && c.sureOfCredits && !c.noCredits
	switch {
	case !c.owned(m):
		return Keep, Unidentified
	case c.DryRun:
		return Keep, DryRun
	case lo.HasKey(c.Deletions, m.UUID) || stopped:
		return Remove, Removing
	case working && (c.massClaimLoss || instance.IsQuarantined(m.Server)):
		return Quarantine, Quarantined
	case working && (r.dead || r.unconfirmed() || c.Now.Sub(r.lostAt) < lostClaimGrace):
		return Keep, ""
	case instance.KubeletMayLive(m.Node):
		return Drain, Draining
	default:
		return Remove, Removing
	}
}

// strangersAndDisks adds the verdicts on other clusters' servers, and on disks. Only instance.Deleter learns whether a
// disk is free, so a disk gets Remove in a dry run too, where the Deleter makes that check but deletes nothing.
func (c *classifier) strangersAndDisks() {
	add := func(subject Subject, uuid string, action Action, reason Reason) {
		c.Verdicts = append(c.Verdicts, Verdict{Machine: &Machine{UUID: uuid}, Subject: subject, Action: action, Reason: reason})
	}
	for _, server := range c.Inventory.Strangers {
		add(Server, server.UUID, Keep, Stranger)
	}
	disks := lo.FromPtr(c.Disks)
	for _, disk := range disks.Copies {
		add(Disk, disk.UUID, Keep, Kept)
	}
	for _, disk := range disks.Orphans {
		add(Disk, disk.UUID, Remove, c.remove(Disk, Removing).Reason)
	}
}

// remove only reports in a dry run.
func (c *classifier) remove(subject Subject, why Reason) Verdict {
	if c.DryRun {
		return Verdict{Subject: subject, Action: Keep, Reason: DryRun}
	}
	return Verdict{Subject: subject, Action: Remove, Reason: why}
}

func (c *classifier) recheck(at time.Time) {
	if c.Recheck.IsZero() || at.Before(c.Recheck) {
		c.Recheck = at
	}
}
