//go:build e2e

package e2e

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Interruption", Ordered, long, func() {
	var r *rig
	var fleet, spots []rigNode
	nodes, volumes := map[string]rigNode{}, map[string]string{}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone()})
		r.Nodes.SetFilter(func(s simulator.Server) bool {
			return s.Labels[v1alpha1.ServerLabelNodePool] != "early" || s.UUID != r.launchedFor("early")[0].UUID
		})
		r.apply(nodeClass("default", "zones: [fi-hel1, fi-hel2]"))
		for _, name := range []string{"stopped", "vanished"} {
			var w workload
			w, volumes[name] = r.withVolume(name)
			r.scenario(pool{name: name}, w)
		}
		for _, name := range []string{"failed", "maintenance", "early"} {
			r.scenario(pool{name: name}, workload{})
		}
		// With these, the three on-demand servers that stop first are under a fifth of all.
		r.scenario(pool{name: "fleet"}, workload{replicas: 11})
		r.scenario(pool{name: "spot", requirements: rigSpot}, workload{replicas: 2})
		for _, name := range []string{"stopped", "failed", "vanished", "maintenance"} {
			nodes[name] = r.awaitNode(name)
		}
		fleet, spots = r.awaitNodes("fleet", 11), r.awaitNodes("spot", 2)
		early := r.claims("early")[0]
		nodes["early"] = rigNode{claim: early, server: r.serverOf(&early)}
	})

	It("notices a server that stops, fails, vanishes or is reclaimed", func() {
		r.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: stopped, namespace: default}, ` +
			`spec: {maxUnavailable: 0, selector: {matchLabels: {app: stopped}}}}`)
		Expect([]error{
			r.sim.StopServer(nodes["stopped"].server.UUID),
			r.sim.StopServer(nodes["early"].server.UUID),
			r.sim.SetServerState(nodes["failed"].server.UUID, simulator.StateError),
			r.sim.SetServerState(nodes["maintenance"].server.UUID, simulator.StateMaintenance),
			r.sim.DeleteServer(nodes["vanished"].server.UUID),
			r.sim.ReclaimServer(spots[0].server.UUID),
		}).To(HaveEach(Succeed()))
		Eventually(func() bool {
			return slices.ContainsFunc([]rigNode{nodes["stopped"], nodes["early"], nodes["failed"], nodes["vanished"], spots[0]}, r.live)
		}).Should(BeFalse())
		for reason, name := range map[string]string{"ServerStopped": "stopped", "ServerFailed": "failed", "ServerVanished": "vanished"} {
			r.awaitEvent(reason, nodes[name].claim.Name)
			Expect(r.metric("interruptions_total", "reason", reason, "capacity_type", "on-demand")()).To(BeNumerically(">", 0))
		}
	})

	It("moves a pod and its volume off a dead kubelet, past its disruption budget", func() {
		for name, volume := range volumes {
			Expect(r.awaitReplaced(nodes[name]).server.Disks).To(ContainElement(HaveField("UUID", volume)), name)
		}
	})

	It("replaces a server that stopped before it joined", func() {
		r.awaitReplaced(nodes["early"])
	})

	It("does not buy a reclaimed spot plan again at once", func() {
		Eventually(r.claimOf).WithArguments(spots[0]).Should(BeNil())
		r.awaitNodes("spot", 2)
		Expect(r.launchedFor("spot")[2].Plan).To(Equal("GPU-8xCPU-64GB-1xL4"))
	})

	It("replaces a server that cannot be deleted, and keeps its finalizer until it can", func() {
		failed := nodes["failed"]
		Eventually(r.running).WithArguments("failed").Should(ConsistOf(HaveField("Spec.NodeName", Not(Equal(failed.name())))))
		r.awaitEvent("DeletionStuck", failed.claim.Name)
		Expect(r.metric("stuck_deletions")()).To(BeEquivalentTo(1))
		Expect(r.claimOf(failed)).To(HaveField("Finalizers", ContainElement(karpv1.TerminationFinalizer)))

		Expect(r.sim.SetServerState(failed.server.UUID, simulator.StateStopped)).To(Succeed())
		r.awaitReplaced(failed)
		Expect(r.metric("stuck_deletions")()).To(BeZero())
	})

	It("leaves a server in maintenance alone", func() {
		Expect(r.live(nodes["maintenance"])).To(BeTrue())
		Expect(r.sim.SetServerState(nodes["maintenance"].server.UUID, simulator.StateStarted)).To(Succeed())
	})

	It("destroys no more once over a fifth have stopped, even after a restart", func() {
		Expect(r.sim.StopServer(fleet[0].server.UUID)).To(Succeed())
		r.awaitEvent("InterruptionHeld", fleet[0].claim.Name+".*too many servers stopped")
		Eventually(r.claimOf).WithArguments(fleet[0]).Should(HaveField("Annotations", HaveKey(v1alpha1.AnnotationInterruptionHeld)))
		r.restart()
		Eventually(r.metric("interruptions_held")).Should(BeEquivalentTo(1))
		Expect(r.live(fleet[0])).To(BeTrue())
		Expect(r.node(fleet[0].claim.Name).Annotations).To(HaveKey("karpenter.sh/do-not-repair"))
	})

	It("destroys nothing, not even a spot server, and says why when the credits run out", func() {
		servers := r.sim.Servers()
		r.sim.SetCredits(0)
		r.awaitEvent("InterruptionHeld", spots[1].claim.Name+".*no credits")
		Eventually(r.metric("interruptions_held")).Should(BeEquivalentTo(len(servers)))

		r.scenario(pool{name: "unpaid"}, workload{})
		r.awaitEvent("InsufficientCredits", "add credits")
		r.awaitCondition("default", v1alpha1.ConditionLaunchesHealthy, "^False InsufficientCredits: .*until .*add credits")
		Expect(r.metric("launch_failures_total", "reason", "InsufficientCredits")()).To(BeEquivalentTo(1))
		Eventually(r.claims).WithArguments("unpaid").Should(BeEmpty())

		By("starting the servers again")
		for _, server := range servers {
			Expect(r.sim.SetServerState(server.UUID, simulator.StateMaintenance)).To(Succeed())
		}
		Eventually(r.metric("interruptions_held")).Should(BeZero())
		Expect(r.node(fleet[0].claim.Name).Annotations).To(HaveKey("karpenter.sh/do-not-repair"), "while it boots")
		Expect(r.sim.StartServer(fleet[0].server.UUID)).To(Succeed())
		Eventually(r.node).WithArguments(fleet[0].claim.Name).ShouldNot(HaveField("Annotations", HaveKey("karpenter.sh/do-not-repair")))
		Expect(r.claims("")).To(And(HaveLen(len(servers)), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
	})
})
