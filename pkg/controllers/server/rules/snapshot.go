// Package rules decides what becomes of each server, root disk, NodeClaim and Node. It makes no call and reads no clock.
// The rules are in classify.go, and package lifecycle carries them out.
package rules

import (
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Sources are what one pass has read. They must be read in the order UpCloud, NodeClaims, Nodes, so that a server that
// is launched meanwhile is not seen without its NodeClaim. This package does not change them.
type Sources struct {
	Now       time.Time
	Cluster   instance.Cluster
	Inventory *instance.Inventory
	// Disks is nil in a pass that did not list them.
	Disks  *instance.LooseDisks
	Claims []karpv1.NodeClaim
	Nodes  []corev1.Node
	// Deletions has the servers that this process is deleting, and is true for those it has finished.
	Deletions map[string]bool
	// GaveUp reports whether a server is the late result of a launch that was given up.
	GaveUp func(*upcloud.Server) bool
	// Probes has a Probe of each of the Suspects, by server UUID.
	Probes  map[string]Probe
	Credits Credits
}

// Snapshot joins the sources by server UUID.
type Snapshot struct {
	Sources
	Machines map[string]*Machine
	// unlaunched holds the UIDs and the names of the NodeClaims that have no server yet.
	unlaunched sets.Set[string]
}

// Machine is the server, NodeClaim and Node that share one server UUID. Any of the three may be nil.
type Machine struct {
	UUID string
	// Server is nil if UpCloud's list left it out.
	Server *upcloud.Server
	Claim  *karpv1.NodeClaim
	Node   *corev1.Node
}

// NewSnapshot takes time and memory in proportion to the fleet.
func NewSnapshot(sources Sources) *Snapshot {
	s := &Snapshot{Sources: sources, Machines: make(map[string]*Machine, len(sources.Claims)), unlaunched: sets.New[string]()}
	for uuid, server := range s.Inventory.Servers {
		s.machine(uuid).Server = &server
	}
	for uuid := range s.Deletions {
		s.machine(uuid)
	}
	for i := range s.Claims {
		claim := &s.Claims[i]
		if uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID); ok && !s.machine(uuid).live() {
			s.machine(uuid).Claim = claim
		} else if claim.Status.ProviderID == "" {
			s.unlaunched.Insert(string(claim.UID), claim.Name)
		}
	}
	for i := range s.Nodes {
		// Of two Nodes with one provider ID, one whose kubelet may be alive wins.
		if uuid, ok := upcloud.ParseProviderID(s.Nodes[i].Spec.ProviderID); ok && !instance.KubeletMayLive(s.machine(uuid).Node) {
			s.machine(uuid).Node = &s.Nodes[i]
		}
	}
	s.unlaunched.Delete("")
	return s
}

func (s *Snapshot) machine(uuid string) *Machine {
	if s.Machines[uuid] == nil {
		s.Machines[uuid] = &Machine{UUID: uuid}
	}
	return s.Machines[uuid]
}

// orphan reports whether a listed server belongs to no NodeClaim, and no unlaunched NodeClaim could still adopt it. A
// duplicate server that is labelled with the UID of a launched NodeClaim is an orphan too.
func (s *Snapshot) orphan(m *Machine) bool {
	return m.Claim == nil && m.Server != nil && !s.Deletions[m.UUID] &&
		!s.unlaunched.HasAny(m.Server.Labels[v1alpha1.ServerLabelNodeClaimUID], m.Server.Labels[v1alpha1.ServerLabelNodeClaim])
}

func (s *Snapshot) owned(m *Machine) bool {
	return s.Cluster.Ownership(m.Server.Labels) == instance.Owned
}

// orphanNode reports whether a Node of ours has neither a NodeClaim nor a listed server.
func (s *Snapshot) orphanNode(m *Machine) bool {
	if m.Claim != nil || m.Node == nil || !m.Node.DeletionTimestamp.IsZero() {
		return false
	}
	// UKS's and static Nodes have UpCloud provider IDs too.
	ours := lo.HasKey(m.Node.Labels, v1alpha1.LabelNodeClass) || m.unregistered()
	return s.Deletions[m.UUID] || (m.Server == nil && ours)
}

func (m *Machine) live() bool { return m.Claim != nil && v1alpha1.IsLive(m.Claim) }

func (m *Machine) liveOnDemand() bool { return m.live() && !m.Spot() }

// Spot reports whether the NodeClaim's server may be reclaimed.
func (m *Machine) Spot() bool {
	return m.Claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
}

func (m *Machine) parked() bool { return m.annotated(v1alpha1.AnnotationInterruptionHeld) }

func (m *Machine) parkedFor() Reason {
	return Reason(m.Claim.Annotations[v1alpha1.AnnotationInterruptionHeld])
}

func (m *Machine) annotated(key string) bool {
	return m.Claim != nil && lo.HasKey(m.Claim.Annotations, key)
}

func (m *Machine) condition(name string) status.Condition {
	found, _ := lo.Find(m.Claim.Status.Conditions, func(c status.Condition) bool { return c.Type == name })
	return found
}

func (m *Machine) is(name string) bool { return new(m.condition(name)).IsTrue() }

func (m *Machine) listedAs(state upcloud.ServerState) bool {
	return m.Server != nil && m.Server.State == state
}

func (m *Machine) ready() bool {
	return m.Node != nil && nodeutils.GetCondition(m.Node, corev1.NodeReady).Status == corev1.ConditionTrue
}

func (m *Machine) unregistered() bool {
	return slices.ContainsFunc(m.Node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.UnregisteredNoExecuteTaint) })
}

func (m *Machine) lostNode() bool {
	return m.live() && m.Node == nil && !m.parked() && m.is(karpv1.ConditionTypeRegistered)
}

// Rejoined reports whether the kubelet made a new Node for a registered NodeClaim. Core would leave that Node tainted.
func (m *Machine) Rejoined() bool {
	return m.Node != nil && m.is(karpv1.ConditionTypeRegistered) && m.Node.DeletionTimestamp.IsZero() &&
		!lo.HasKey(m.Node.Labels, karpv1.NodeRegisteredLabelKey) && !slices.Contains(m.Node.Finalizers, karpv1.TerminationFinalizer)
}

// initializationOverdue reports whether a node that has never initialised is past its deadline.
func (m *Machine) initializationOverdue(now time.Time, timeout time.Duration) bool {
	if timeout == 0 || m.Node == nil || !m.annotated(v1alpha1.AnnotationAwaitsInitialization) {
		return false
	}
	if m.Node.Annotations[karpv1.DoNotRepairAnnotationKey] == "true" {
		return false
	}
	began := lo.Latest(
		m.condition(karpv1.ConditionTypeRegistered).LastTransitionTime.Time,
		m.condition(karpv1.ConditionTypeInitialized).LastTransitionTime.Time,
		m.condition(karpv1.ConditionTypeRebooting).LastTransitionTime.Time,
	)
	return m.is(karpv1.ConditionTypeRegistered) && !m.is(karpv1.ConditionTypeInitialized) && now.Sub(began) >= timeout
}
