package rules_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func TestRules(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Server rules")
}

var (
	cluster = instance.Cluster{Name: "test", ID: "test-id"}
	epoch   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// absent is the state of a server that UpCloud does not find.
const absent upcloud.ServerState = ""

// machine is a server with its claim and Node, of which a test takes away or spoils whatever it likes.
type machine struct {
	server upcloud.Server
	claim  *karpv1.NodeClaim
	node   *corev1.Node
	// lookup is what a lookup says, if that differs from the list.
	lookup                               *upcloud.ServerState
	lookupFails, leaseFails, busy, given bool
	// died is when the kubelet stopped, or zero.
	died time.Time
	skew time.Duration
}

func newMachine(i int) *machine {
	name, uuid := fmt.Sprintf("m%d", i), fmt.Sprintf("00000000-0000-4000-8000-%012d", i)
	m := &machine{
		server: upcloud.Server{UUID: uuid, Hostname: name, State: upcloud.ServerStarted, Labels: upcloud.Labels{
			v1alpha1.ServerLabelManagedBy: cluster.Name, v1alpha1.ServerLabelClusterID: cluster.ID,
			v1alpha1.ServerLabelNodeClaim: name, v1alpha1.ServerLabelNodeClaimUID: name + "-uid",
		}},
		claim: &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name + "-uid"), Labels: map[string]string{}, Annotations: map[string]string{}},
			Spec:       karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: "default"}},
			Status:     karpv1.NodeClaimStatus{ProviderID: upcloud.ProviderID(uuid), NodeName: name},
		},
		node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{v1alpha1.LabelNodeClass: "default", karpv1.NodeRegisteredLabelKey: "true"}, Annotations: map[string]string{},
			},
			Spec:   corev1.NodeSpec{ProviderID: upcloud.ProviderID(uuid)},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		},
	}
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
		m.set(condition, metav1.ConditionTrue, epoch)
	}
	return m
}

func (m *machine) set(condition string, value metav1.ConditionStatus, at time.Time) {
	m.claim.Status.Conditions = append(slices.DeleteFunc(m.claim.Status.Conditions, func(c status.Condition) bool { return c.Type == condition }),
		status.Condition{Type: condition, Status: value, LastTransitionTime: metav1.NewTime(at)})
}

// world polls as the lifecycle controller does, with kubelets that renew every 10 s and Nodes that turn Unknown after 50 s.
type world struct {
	now, due  time.Time
	m         []*machine
	memory    rules.Memory
	policy    rules.Policy
	credits   rules.Credits
	deletions map[string]bool
	disks     *instance.LooseDisks
	outcome   rules.Outcome
	// destroyed has every verdict so far that destroys.
	destroyed []string
}

func newWorld(machines int) *world {
	w := &world{now: epoch, m: lo.Times(machines, newMachine), credits: rules.CreditsLeft, policy: rules.Policy{InitializationTimeout: 30 * time.Minute}}
	w.pass()
	return w
}

func (w *world) sources() rules.Sources {
	s := rules.Sources{
		Now: w.now, Cluster: cluster, Inventory: &instance.Inventory{Servers: map[string]upcloud.Server{}, Taken: w.now}, Deletions: w.deletions, Disks: w.disks,
		GaveUp: func(server *upcloud.Server) bool { return w.m[0].given && server.UUID == w.m[0].server.UUID },
	}
	for _, m := range w.m {
		switch {
		case m.server.State == absent:
		case cluster.Ownership(m.server.Labels) == instance.Stranger:
			s.Inventory.Strangers = append(s.Inventory.Strangers, m.server)
		default:
			s.Inventory.Servers[m.server.UUID] = m.server
		}
		if m.claim != nil {
			s.Claims = append(s.Claims, *m.claim)
		}
		if m.node != nil {
			if !m.died.IsZero() && w.now.Sub(m.died) > 50*time.Second {
				m.node.Status.Conditions[0].Status = corev1.ConditionUnknown
			}
			s.Nodes = append(s.Nodes, *m.node)
		}
	}
	return s
}

func (w *world) probe(m *machine) rules.Probe {
	state := lo.FromPtrOr(m.lookup, m.server.State)
	probe := rules.Probe{At: w.now, Failed: m.lookupFails, Fault: lo.Ternary(state == absent, rules.ServerVanished, rules.FaultOf(state)), Busy: m.busy, LeaseUnknown: m.leaseFails}
	if m.node != nil && !m.leaseFails {
		probe.Renewed, probe.LeaseDuration = lo.CoalesceOrEmpty(m.died, w.now).Truncate(10*time.Second).Add(m.skew), 40*time.Second
	}
	return probe
}

func (w *world) pass() {
	byUUID := lo.KeyBy(w.m, func(m *machine) string { return m.server.UUID })
	s := rules.NewSnapshot(w.sources())
	s.Probes = lo.SliceToMap(rules.Suspects(s, w.memory, w.policy), func(m *rules.Machine) (string, rules.Probe) { return m.UUID, w.probe(byUUID[m.UUID]) })
	if rules.NeedsCredits(s) {
		s.Credits = w.credits
	}
	w.outcome = rules.Classify(s, w.memory, w.policy)
	w.memory, w.due = w.outcome.Memory, w.now.Add(instance.PollInterval)
	if !w.outcome.Recheck.IsZero() {
		w.due = lo.Earliest(w.due, w.outcome.Recheck)
	}
	for _, v := range w.outcome.Verdicts {
		if v.MustBeConfirmed() && v.Action != rules.Readmit {
			w.destroyed = lo.Union(w.destroyed, []string{w.describe(v)})
		}
		w.execute(byUUID[v.UUID], v)
	}
}

// execute applies the annotations and labels that verdicts leave, which later passes read.
func (w *world) execute(m *machine, v rules.Verdict) {
	switch {
	case v.Action == rules.Park:
		m.claim.Annotations[v1alpha1.AnnotationInterruptionHeld] = string(v.Reason)
	case v.Action == rules.Unpark:
		delete(m.claim.Annotations, v1alpha1.AnnotationInterruptionHeld)
	case v.Action == rules.Quarantine && v.Subject == rules.Server:
		m.server.Labels[v1alpha1.ServerLabelHeld] = "true"
	case v.Action == rules.Quarantine:
		m.claim.Annotations[v1alpha1.AnnotationQuarantined] = "true"
	case v.Action == rules.Readmit:
		delete(m.claim.Annotations, v1alpha1.AnnotationQuarantined)
	case v.Action == rules.Replace || v.Action == rules.Remove && v.Subject == rules.Claim:
		m.claim.DeletionTimestamp = new(metav1.NewTime(w.now))
	}
}

func (w *world) describe(v rules.Verdict) string {
	name := v.UUID
	if m, found := lo.Find(w.m, func(m *machine) bool { return m.server.UUID == v.UUID }); found {
		name = m.server.Hostname
	}
	return fmt.Sprintf("%s %s %s: %s", v.Action, v.Subject, name, v.Reason)
}

// run lets time pass.
func (w *world) run(d time.Duration) {
	for range d / time.Second {
		if w.now = w.now.Add(time.Second); !w.now.Before(w.due) {
			w.pass()
		}
	}
}

// verdicts returns the destructive verdicts of any pass, and all those of the last pass.
func (w *world) verdicts() []string {
	return lo.Union(w.destroyed, lo.Map(w.outcome.Verdicts, func(v rules.Verdict, _ int) string { return w.describe(v) }))
}

// halt puts servers in a state, and ends their kubelets.
func (w *world) halt(state upcloud.ServerState, machines ...int) {
	for _, i := range machines {
		w.m[i].server.State, w.m[i].died = state, w.now
	}
}

func (w *world) revive(i int) {
	w.m[i].server.State, w.m[i].died, w.m[i].node.Status.Conditions[0].Status = upcloud.ServerStarted, time.Time{}, corev1.ConditionTrue
}

func (w *world) restart() { w.memory = rules.Memory{} }
