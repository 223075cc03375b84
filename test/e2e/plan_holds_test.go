//go:build e2e

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// startTightRig starts a rig for tightClass.
func startTightRig() *rig {
	GinkgoHelper()
	r := startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"bootstrap.kubeadm.enabled=true"}, NodeGracePeriod: 10 * time.Minute})
	for _, zone := range workloads.Zones {
		r.sim.AddNetwork(simulator.Network{Name: "nodes", Zone: zone})
	}
	return r
}

// tightClass is a class with a generated join step. Only that makes a simulated kubelet reserve CPU and memory, and without it
// kube-scheduler would have more room than was planned.
func tightClass(name string, extra ...string) string {
	return nodeClass(name, append(extra, `bootstrap: {kubeadm: {endpoint: "https://172.16.0.2:6443"}}`,
		"network: {interfaces: [{type: public}, {type: private, networkSelectorTerms: [{name: nodes}]}]}")...)
}

// buyFor applies the workloads, oldest first, and then a pool for them all. It keeps its nodes, so consolidation repairs nothing.
func (r *rig) buyFor(poolName string, batch ...workload) {
	GinkgoHelper()
	for _, w := range batch {
		w.selector = inPool(poolName)
		r.apply(w.manifest())
		r.awaitWaiting(w.name, w.replicas)
	}
	r.apply(tightClass(poolName), pool{name: poolName, disruption: rigKeep}.manifest())
}

func requests(cpu, memory string) string {
	return fmt.Sprintf("requests: {cpu: %s, memory: %s}", cpu, memory)
}

var _ = Describe("A pod with affinity, among servers that join apart", func() {
	It("keeps its room beside the pod that it needs", func() {
		r := startTightRig()
		r.Nodes.SetJoinInterval(3 * time.Second)
		size := requests("500m", "1Gi")
		r.buyFor("default",
			workload{name: "cache", replicas: 1, resources: size},
			workload{name: "web", replicas: 8, resources: size},
			workload{name: "reader", replicas: 1, resources: size, spec: "affinity: {podAffinity: {" +
				"requiredDuringSchedulingIgnoredDuringExecution: " +
				"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}"},
		)
		r.awaitRunning("web", 8)
		r.awaitRunning("reader", 1)
		Expect(r.bought("default")).To(ConsistOf(smallPlan, smallPlan))
	})
})

var _ = Describe("A plan, among servers that join apart", Ordered, ContinueOnFailure, long, func() {
	var r *rig
	BeforeAll(func() { r = startTightRig() })
	BeforeEach(func() { r.Nodes.SetJoinInterval(3 * time.Second) })

	It("leaves a DaemonSet with no priority class its room on every node", func() {
		r.apply(agent(requests("200m", "512Mi"), "nodeSelector: {"+inPool("daemons")+"}"))
		r.buyFor("daemons", workload{name: "crowd", replicas: 40, resources: requests("250m", "512Mi")})
		first := r.awaitRunning("crowd", 40)
		Expect(len(r.bought("daemons"))).To(BeNumerically(">", 1))
		r.awaitRunning("agent", len(r.bought("daemons")))
		Expect(rigNames(r.running("crowd"))).To(ConsistOf(rigNames(first)), "a pod was evicted to make room")
	})

	It("puts no more volumes on a node than the driver allows, though it says so late", func() {
		r.Nodes.SetDriverDelay(8 * time.Second)
		DeferCleanup(r.Nodes.SetDriverDelay, time.Duration(0))
		databases := workloads.Service{
			Name: "database", Group: workloads.Group{Count: 20, MilliCPU: 100, MemoryMiB: 128}, VolumeZones: []string{"fi-hel1"},
		}
		r.create("volumes", databases)
		r.awaitWaiting("database", 20)
		r.apply(tightClass("volumes"), pool{name: "volumes", disruption: rigKeep, requirements: onlyPlans(smallPlan)}.manifest())
		// A pod over the limit would be bound, but never run.
		perNode := func() map[string]int {
			return lo.CountValuesBy(r.podsIn("volumes"), func(pod corev1.Pod) string { return pod.Spec.NodeName })
		}
		Eventually(perNode).ShouldNot(HaveKey(""))
		Expect(perNode()).To(HaveEach(BeNumerically("<=", 14)))
		r.awaitRunning("database", 20)
		Expect(r.bought("volumes")).To(HaveLen(2))
	})

	It("buys at most one small server for a small pod that comes while the fleet boots", func() {
		r.Nodes.SetJoinInterval(time.Second)
		r.Nodes.BlockJoining(true)
		DeferCleanup(r.Nodes.BlockJoining, false)
		// Some need mostly CPU and others mostly memory, so that few groupings fit the planned nodes.
		mixed := []workload{
			{name: "tiny", replicas: 20, resources: requests("250m", "1536Mi")},
			{name: "small", replicas: 20, resources: requests("750m", "512Mi")},
			{name: "medium", replicas: 14, resources: requests("1", "3Gi")},
			{name: "large", replicas: 6, resources: requests("1500m", "1Gi")},
		}
		r.buyFor("booting", mixed...)
		r.awaitPools("booting")
		r.awaitRound()
		planned := rigNames(r.claims("booting"))
		Expect(len(planned)).To(BeNumerically(">", 5))
		Eventually(r.bought).WithArguments("booting").Should(HaveLen(len(planned)))

		late := workload{name: "late", replicas: 1, selector: inPool("booting"), resources: "requests: {cpu: 10m}"}
		r.apply(late.manifest())
		r.awaitWaiting("late", 1)
		r.awaitRound()
		r.Nodes.BlockJoining(false)
		for _, w := range append(mixed, late) {
			r.awaitRunning(w.name, w.replicas)
		}
		added := lo.FilterMap(r.claims("booting"), func(claim karpv1.NodeClaim, _ int) (string, bool) {
			return claim.Labels[corev1.LabelInstanceTypeStable], !lo.Contains(planned, claim.Name)
		})
		Expect(added).To(Or(BeEmpty(), ConsistOf(HavePrefix("STARTER-1xCPU"))))
	})
})

var _ = Describe("A preference", func() {
	It("gets replicas three nodes that are all used, and never keeps a pod from a node", func() {
		r := startTightRig()
		r.Nodes.SetJoinInterval(2 * time.Second)
		r.buyFor("default", workload{name: "web", replicas: 12, resources: "requests: {cpu: 100m}", spec: "affinity: {podAntiAffinity: " +
			"{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: " +
			"{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}]}}"})
		Expect(lo.UniqBy(r.awaitRunning("web", 12), func(pod corev1.Pod) string { return pod.Spec.NodeName })).To(HaveLen(3))
		Expect(r.bought("default")).To(HaveLen(3))

		r.apply(workload{name: "shy", replicas: 1, resources: "requests: {cpu: 3}", spec: "affinity: {nodeAffinity: " +
			"{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: " +
			"{matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]}}]}}"}.manifest())
		r.awaitRunning("shy", 1)
	})
})
