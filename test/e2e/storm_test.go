//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Random faults", long, func() {
	It("touch nothing foreign, and leave nothing behind", func() {
		runStorm(stormSize{launches: 30, faults: 20, kills: 2, poolSize: 12})
	})
})

// stormSize says how much must have happened before the faults stop.
type stormSize struct {
	launches, faults, kills int
	// poolSize is the most nodes that a changing workload needs.
	poolSize int
}

// storm is one randomised run. The seed fixes the order of its steps; what each step meets depends on timing too.
type storm struct {
	*rig
	stormSize
	random *rand.Rand
	// replicas holds the size of each workload.
	replicas map[string]int
	// foreign holds the servers and disks that are not the controller's.
	foreign sets.Set[string]
	// steady are nodes that no step gives a reason to replace.
	steady []rigNode
	done   map[string]int
	// needed counts the servers that the steps gave a reason to buy.
	needed int
	// checked is how many of the simulator's changes expectDrained has seen.
	checked int
	calm    atomic.Bool
	joined  atomic.Int64
}

// stormWaste is how many servers may be bought for each that is needed. A creation whose answer is lost may cost two.
const stormWaste = 2

// stormIdleSteps is how many steps may pass without a launch. It ends a run whose controller is stuck, but not a slow one.
const stormIdleSteps = 600

// stormTrials is how many servers may be bought for a pod that none can run. The pauses between them double.
const stormTrials = 10

var (
	stormPools = []string{"a", "b", "c"}
	stormPlans = []string{"STARTER-2xCPU-4GB", "STARTER-2xCPU-8GB", "STARTER-2xCPU-16GB", "PREMIUM-2xCPU-4GB"}
	stormZones = []string{"fi-hel1", "fi-hel2"}
	// stormHopeless are pools with a pod that they can never run.
	stormHopeless = []pool{
		{name: "stalled", template: "startupTaints: [{key: driver, effect: NoSchedule}]"}, {name: "lacking", class: "templated"}, {name: "runaway", class: "runaway"},
	}
)

func runStorm(size stormSize) {
	seed := envSeed()
	AddReportEntry(fmt.Sprintf("replay with SEED=%d", seed))
	began := time.Now()
	s := startStorm(size, seed)
	launched, lastLaunch := 0, 0
	for step := 0; len(s.sim.Launched()) < s.launches || s.sim.FaultsInjected() < s.faults || s.done["kills"] < s.kills; step++ {
		if count := len(s.sim.Launched()); count > launched {
			launched, lastLaunch = count, step
		}
		Expect(step-lastLaunch).To(BeNumerically("<", stormIdleSteps), "launches have stopped: %s", s.tally())
		s.step(step)
		s.expectSafe()
		time.Sleep(time.Second)
	}
	calm := time.Now()
	s.settle()
	settled := time.Since(calm)
	s.scaleDown()
	AddReportEntry(fmt.Sprintf("%s; settled in %s; %s in all", s.tally(), settled.Round(time.Second), time.Since(began).Round(time.Second)))
}

func startStorm(size stormSize, seed int64) *storm {
	s := &storm{stormSize: size, random: rand.New(rand.NewPCG(uint64(seed), 0)), replicas: map[string]int{}, foreign: sets.New[string](), done: map[string]int{}}
	s.rig = startRig(cluster.BedOptions{
		Env: lo.Assign(rigAlone(), map[string]string{"UPCLOUD_CLIENT_TIMEOUT": "10s"}),
		Set: []string{"settings.initializationTimeout=1m"},
		Account: simulator.Config{
			Seed:   seed,
			Delays: simulator.Delays{Create: time.Second, Boot: 2 * time.Second, SoftStop: 2 * time.Second, PendingDelete: time.Second, DiskBusy: time.Second},
			Facts:  simulator.Facts{StartedWhileStopping: s.random.IntN(2) == 0, ModifyInMaintenance: s.random.IntN(2) == 0},
			Quotas: simulator.Quotas{simulator.QuotaCores: simulator.Unlimited, simulator.QuotaPublicIPv4: simulator.Unlimited},
		},
	})
	s.Nodes.SetFilter(s.joins)
	s.seedForeign()
	s.apply(nodeClass("default", "zones: [fi-hel1, fi-hel2]"))
	const whenEmpty = `consolidationPolicy: WhenEmpty, consolidateAfter: 0s, budgets: [{nodes: "100%"}]`
	plans := fmt.Sprintf("{key: %s, operator: In, values: [%s, %s, %s, %s]}", corev1.LabelInstanceTypeStable, stormPlans[0], stormPlans[1], stormPlans[2], stormPlans[3])
	add := func(name, requirements string, w workload) {
		s.replicas[name] = w.replicas
		s.needed += w.replicas
		s.scenario(pool{name: name, requirements: requirements, disruption: whenEmpty}, w)
	}
	add("steady", plans, workload{replicas: 2})
	add("spot", rigSpot, workload{replicas: 2})
	for _, name := range []string{"data-1", "data-2"} {
		w, disk := s.withVolume(name)
		w.replicas = 1
		s.foreign.Insert(disk)
		add(name, plans, w)
	}
	for _, name := range stormPools {
		s.apply(pool{name: name, class: "default", requirements: plans, disruption: whenEmpty}.manifest())
	}
	s.steady = s.awaitNodes("steady", 2)
	s.apply(nodeClass("templated", `userData: "#!/bin/sh\necho {{ .NodeLabels.team }}"`), nodeClass("runaway", `userData: "{{range 99999999999}}{{end}}"`))
	for _, p := range stormHopeless {
		s.scenario(p, workload{})
	}
	return s
}

// joins gives two of the changing pools a real server's boot time while the faults last, so that many of their NodeClaims
// are deleted before they have a Node.
func (s *storm) joins(server simulator.Server) bool {
	slow := !s.calm.Load() && slices.Contains(stormPools[1:], server.Labels[v1alpha1.ServerLabelNodePool])
	// A server whose labels were wiped may have to register again.
	ours := server.Labels[v1alpha1.ServerLabelClusterID] == s.clusterID || server.Labels["team"] == "tagger"
	joins := ours && (!slow || time.Since(server.Created) > 2*time.Minute)
	if joins {
		s.joined.Add(1)
	}
	return joins
}

func (s *storm) seedForeign() {
	s.seed("same-name", "another-cluster", "another-claim")
	Expect(s.sim.DeleteServer(s.seed("same-name-gone", "another-cluster", "gone-claim").UUID)).To(Succeed())
	s.sim.SeedServer(simulator.Server{Hostname: "no-identity", Labels: map[string]string{v1alpha1.ServerLabelManagedBy: s.Name}})
	s.sim.SeedServer(simulator.Server{Hostname: "database", State: simulator.StateStopped})
	for _, server := range s.sim.Servers() {
		s.foreign.Insert(server.UUID)
	}
	for _, disk := range s.sim.Disks() {
		s.foreign.Insert(disk.UUID)
	}
}

// expectSafe checks what must hold at every moment.
func (s *storm) expectSafe() {
	GinkgoHelper()
	Expect(lo.Filter(s.sim.Changes(), func(change simulator.Change, _ int) bool { return s.foreign.Has(change.UUID) })).To(BeEmpty(), "something foreign was touched")
	s.expectOneServerPerClaim()
	s.expectDrained()
	Expect(len(s.sim.Launched())).To(BeNumerically("<=", stormWaste*s.needed), "too many servers were bought")
	for _, p := range stormHopeless {
		Expect(len(s.launchedFor(p.name))).To(BeNumerically("<=", stormTrials), "servers bought for %s", p.name)
	}
	Expect(s.Controller.Running()).To(BeTrue(), "the controller exited")
}

// expectDrained checks that no node whose kubelet is alive is taken out of service, or stopped under its pods. Here a
// kubelet lives for as long as its server runs.
func (s *storm) expectDrained() {
	GinkgoHelper()
	changes := s.sim.Changes()[s.checked:]
	s.checked += len(changes)
	nodes, pods := &corev1.NodeList{}, &corev1.PodList{}
	Expect(s.Client.List(s.ctx, nodes)).To(Succeed())
	stops := map[string]time.Time{}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		server, _ := s.sim.Server(strings.TrimPrefix(node.Spec.ProviderID, "upcloud:////"))
		if server.State == simulator.StateStarted {
			Expect(node.Spec.Taints).NotTo(ContainElement(HaveField("Key", corev1.TaintNodeOutOfService)), "%s is running, and was taken out of service", node.Name)
		}
		if stop, found := lo.Find(changes, func(c simulator.Change) bool { return c.Action == simulator.Stopped && c.UUID == server.UUID }); found {
			stops[node.Name] = stop.Time
		}
	}
	if len(stops) == 0 {
		return
	}
	Expect(s.Client.List(s.ctx, pods)).To(Succeed())
	// The scheduler may bind a pod in the moment between a Node's registration and its claim's deletion.
	Expect(rigNames(lo.Filter(pods.Items, func(pod corev1.Pod, _ int) bool {
		return pod.DeletionTimestamp.IsZero() && pod.Status.StartTime != nil && pod.Status.StartTime.Add(10*time.Second).Before(stops[pod.Spec.NodeName])
	}))).To(BeEmpty(), "a running server was stopped with no drain")
}

// settle stops the faults, and waits for every pod to run and for servers, root disks and Nodes to match the NodeClaims.
func (s *storm) settle() {
	s.calm.Store(true)
	for _, p := range stormHopeless {
		s.delete(workload{name: p.name}.manifest())
		s.remove(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: p.name}})
	}
	s.sim.ClearFaults()
	s.sim.SetSoldOut("", "", false)
	s.sim.Configure(func(c *simulator.Config) { c.Delays.Listing = 0 })
	s.eventually(func(g Gomega) {
		pods := &corev1.PodList{}
		g.Expect(s.Client.List(s.ctx, pods)).To(Succeed())
		g.Expect(lo.FilterMap(pods.Items, func(pod corev1.Pod, _ int) (string, bool) {
			return fmt.Sprintf("%s on %q: %v", pod.Name, pod.Spec.NodeName, pod.Status.Conditions), pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp.IsZero()
		})).To(BeEmpty(), "pending pods")
		for name, replicas := range s.replicas {
			g.Expect(rigNames(s.running(name))).To(HaveLen(replicas), "running pods of %s", name)
		}
		claims := s.claims("")
		g.Expect(rigNames(claims)).To(HaveLen(lo.Sum(lo.Values(s.replicas))), "NodeClaims")
		ids := sets.New(lo.Map(claims, func(claim karpv1.NodeClaim, _ int) string { return claim.Status.ProviderID })...)
		g.Expect(ids.Len()).To(Equal(len(claims)), "distinct provider IDs")
		servers, disks, nodes := s.ours()
		g.Expect(ids.SymmetricDifference(servers)).To(BeEmpty(), "servers against NodeClaims")
		g.Expect(ids.SymmetricDifference(nodes)).To(BeEmpty(), "Nodes against NodeClaims")
		g.Expect(disks.Len()).To(Equal(len(claims)), "root disks")
	})
	for _, node := range s.steady {
		Expect(s.live(node)).To(BeTrue(), "%s was replaced needlessly", node.name())
	}
}

func (s *storm) scaleDown() {
	for name := range s.replicas {
		s.delete(workload{name: name}.manifest())
	}
	s.eventually(func(g Gomega) {
		servers, disks, nodes := s.ours()
		g.Expect(rigNames(s.claims(""))).To(BeEmpty(), "NodeClaims")
		g.Expect(slices.Concat(sets.List(servers), sets.List(disks), sets.List(nodes))).To(BeEmpty(), "servers, disks and Nodes left behind")
	})
	s.expectUntouched(sets.List(s.foreign)...)
}

// eventually allows the five minutes within which an orphan must go.
func (s *storm) eventually(check func(Gomega)) {
	GinkgoHelper()
	Eventually(check).WithTimeout(5 * time.Minute).WithPolling(2 * time.Second).Should(Succeed())
	s.expectSafe()
}

// ours returns the provider IDs of the servers, the disks, and the provider IDs of the Nodes.
func (s *storm) ours() (servers, disks, nodes sets.Set[string]) {
	servers, disks, nodes = sets.New[string](), sets.New[string](), sets.New[string]()
	for _, server := range s.sim.Servers() {
		if !s.foreign.Has(server.UUID) {
			servers.Insert("upcloud:////" + server.UUID)
		}
	}
	for _, disk := range s.sim.Disks() {
		disks.Insert(disk.UUID)
	}
	list := &corev1.NodeList{}
	Expect(s.Client.List(s.ctx, list)).To(Succeed())
	for i := range list.Items {
		nodes.Insert(list.Items[i].Spec.ProviderID)
	}
	return servers, disks.Difference(s.foreign), nodes
}

func (s *storm) tally() string {
	spoiled := lo.CountBy(s.sim.CallsTo(http.MethodPost, "/server"), func(call simulator.Call) bool { return call.Faulted })
	return fmt.Sprintf("%d launches (%d joined, %d needed), %d injected faults (%d on creations), %d foreign servers and disks, %v",
		len(s.sim.Launched()), s.joined.Load(), s.needed, s.sim.FaultsInjected(), spoiled, s.foreign.Len(), s.done)
}
