package rules

import (
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// silenceShare is the share of its Lease's duration after which a kubelet has missed a renewal. A kubelet renews
	// four times per duration, by default every 10 s, and this allows 12 s.
	silenceShare = 0.3
	minSilence   = 8 * time.Second
	// confirmationDelay is the least time between two answers from UpCloud for the second to confirm the first.
	confirmationDelay = 3 * time.Second
	// convincingRenewals is how many Lease renewals prove that a kubelet is alive. One is not enough, as it may have
	// been under way when the server died.
	convincingRenewals = 2
)

// Probe is a direct check of one suspect server: its own record at UpCloud, and its kubelet's Lease.
type Probe struct {
	At time.Time
	// Failed means that UpCloud gave no answer.
	Failed bool
	// Fault is ServerStopped, ServerFailed, ServerVanished, or empty for a server that is well or not ours.
	Fault Reason
	// Renewed is when the Lease last changed, by the later of the node's and the API server's clocks. It is zero with no Lease.
	Renewed       time.Time
	LeaseDuration time.Duration
	LeaseUnknown  bool
	// Busy means that the node runs pods other than those of DaemonSets and the kubelet's own.
	Busy bool
}

// Credits is one answer about the account's balance.
type Credits int

const (
	CreditsUnknown Credits = iota
	CreditsLeft
	CreditsOut
)

// FaultOf returns what is wrong with a server in a state, if anything.
func FaultOf(state upcloud.ServerState) Reason {
	switch state {
	case upcloud.ServerStopped:
		return ServerStopped
	case upcloud.ServerError:
		return ServerFailed
	case upcloud.ServerPendingDelete:
		return ServerVanished
	default:
		return ""
	}
}

// Suspects returns the machines that Classify needs a Probe of. UpCloud's list of servers is never enough to establish
// a fault.
func Suspects(s *Snapshot, before Memory, policy Policy) []*Machine {
	var suspects []*Machine
	for _, m := range s.Machines {
		if s.suspect(m, before.records[m.UUID], policy) {
			suspects = append(suspects, m)
		}
	}
	return suspects
}

func (s *Snapshot) suspect(m *Machine, before record, policy Policy) bool {
	switch {
	case s.orphan(m):
		return m.listedAs(upcloud.ServerStopped) && s.owned(m)
	case !m.live():
		return s.orphanNode(m) && !s.Deletions[m.UUID]
	case m.is(karpv1.ConditionTypeRebooting) || m.parkedAndStopped():
		return false
	case m.Server == nil:
		return before.listed || m.Claim.Status.NodeName != "" || !instance.MayBeUnlisted(m.Claim, s.Inventory)
	default:
		return FaultOf(m.Server.State) != "" || m.parked() || m.initializationOverdue(s.Now, policy.InitializationTimeout)
	}
}

// parkedAndStopped reports whether an on-demand server is parked and still listed as stopped. No probe could change its
// verdict, so none is made.
func (m *Machine) parkedAndStopped() bool {
	return m.parked() && !m.Spot() && m.listedAs(upcloud.ServerStopped)
}

// evidence is a fault that UpCloud reports for a server, and the renewals of the kubelet's Lease that contradict it.
type evidence struct {
	fault Reason
	// began is when this fault, or the lack of one, was first probed.
	began time.Time
	// lastAlive is when the kubelet last showed life since then, by our clock.
	lastAlive time.Time
	// renewed is the Lease's time at the last probe, and renewals counts its changes.
	renewed  time.Time
	renewals int
	// due is when a further probe could show the server dead.
	due time.Time
	// dead means that this pass's probe repeated the fault, and that the kubelet has missed a renewal in between.
	dead bool
}

// with returns the evidence after a probe. It looks for a change in the Lease's renewal time rather than at its age, so
// that a wrong clock on the node cannot make a running server look dead.
func (d evidence) with(m *Machine, probe Probe) evidence {
	switch {
	case probe.Failed:
		d.dead = false
		d.due = probe.At.Add(minSilence)
		return d
	case d.began.IsZero() || d.fault != probe.Fault:
		d = evidence{fault: probe.Fault, began: probe.At, lastAlive: probe.At, renewed: probe.Renewed}
	case probe.LeaseUnknown:
		if instance.KubeletMayLive(m.Node) {
			d.lastAlive = probe.At
		}
	case !probe.Renewed.Equal(d.renewed):
		d.lastAlive = probe.At
		d.renewed = probe.Renewed
		d.renewals++
	}
	silence := max(minSilence, time.Duration(silenceShare*float64(probe.LeaseDuration)))
	renewalOverdue := d.renewals == 0 && !probe.LeaseUnknown && probe.At.Sub(probe.Renewed) > silence
	switch {
	case d.kubeletAlive():
		silence *= 2
	case d.fault == ServerStopped && renewalOverdue:
		// A reclaimed spot server should not wait for another missed renewal.
		silence = confirmationDelay
	}
	d.due = d.lastAlive.Add(silence)
	d.dead = d.fault != "" && !probe.At.Before(d.due)
	return d
}

func (d evidence) kubeletAlive() bool { return d.renewals >= convincingRenewals }

// unconfirmed reports whether there is a fault that has been neither confirmed nor contradicted by the kubelet.
func (d evidence) unconfirmed() bool { return d.fault != "" && !d.dead && !d.kubeletAlive() }

// awaitsProbe reports whether a probe at the due time could confirm the fault.
func (d evidence) awaitsProbe() bool { return d.unconfirmed() && !d.due.IsZero() }

// down reports whether a fault means that UpCloud has the server, but that it is not running.
func (r Reason) down() bool { return r == ServerStopped || r == ServerFailed }
