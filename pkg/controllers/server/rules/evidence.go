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
	leastSilence = 8 * time.Second
	// secondLook is the least time between two answers from UpCloud for the second to confirm the first.
	secondLook = 3 * time.Second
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

// The answers.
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
	case !m.live():
		return s.orphan(m) && m.listedAs(upcloud.ServerStopped) && s.owned(m) || s.strayNode(m) && !s.Deletions[m.UUID]
	case m.is(karpv1.ConditionTypeRebooting) || m.resting():
		return false
	case m.Server == nil:
		return before.listed || m.Claim.Status.NodeName != "" || !instance.MayBeUnlisted(m.Claim, s.Inventory)
	default:
		return FaultOf(m.Server.State) != "" || m.parked() || m.overdue(s.Now, policy.InitializationTimeout)
	}
}

// resting reports whether an on-demand server is parked and still listed as stopped. No probe could change its verdict,
// so none is made.
func (m *Machine) resting() bool { return m.parked() && !m.Spot() && m.listedAs(upcloud.ServerStopped) }

// doubt tracks a fault that UpCloud reports for a server, and whether the server's kubelet contradicts it by renewing
// its Lease.
type doubt struct {
	fault Reason
	// began is when this fault, or the lack of one, was first probed. heard is when the kubelet last showed life since.
	began, heard time.Time
	renewed      time.Time
	renewals     int
	// due is when a further probe could show the server dead.
	due time.Time
	// dead means that this pass's probe repeated the fault, and that the kubelet has missed a renewal in between.
	dead bool
}

// weigh returns the doubt updated with a probe. It looks for a change in the Lease's renewal time rather than at its
// age, so that a wrong clock on the node cannot make a running server look dead.
func (d doubt) weigh(m *Machine, probe Probe) doubt {
	switch {
	case probe.Failed:
		d.dead, d.due = false, probe.At.Add(leastSilence)
		return d
	case d.began.IsZero() || d.fault != probe.Fault:
		d = doubt{fault: probe.Fault, began: probe.At, heard: probe.At, renewed: probe.Renewed}
	case probe.LeaseUnknown:
		if instance.KubeletMayLive(m.Node) {
			d.heard = probe.At
		}
	case !probe.Renewed.Equal(d.renewed):
		d.heard, d.renewed, d.renewals = probe.At, probe.Renewed, d.renewals+1
	}
	silence := max(leastSilence, time.Duration(silenceShare*float64(probe.LeaseDuration)))
	switch {
	case d.outweighed():
		silence *= 2
	case d.fault == ServerStopped && d.renewals == 0 && !probe.LeaseUnknown && probe.At.Sub(probe.Renewed) > silence:
		// The renewal is overdue already, and a reclaimed spot server should not wait for another.
		silence = secondLook
	}
	d.due = d.heard.Add(silence)
	d.dead = d.fault != "" && !probe.At.Before(d.due)
	return d
}

func (d doubt) outweighed() bool { return d.renewals >= convincingRenewals }

// pending reports whether there is a fault that has been neither confirmed nor contradicted by the kubelet.
func (d doubt) pending() bool { return d.fault != "" && !d.dead && !d.outweighed() }

// down reports whether UpCloud has the server but says that it is not running.
func (d doubt) down() bool { return d.fault == ServerStopped || d.fault == ServerFailed }
