//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// forceOut removes a Node without its finalizer being run.
func (r *rig) forceOut(name string) {
	GinkgoHelper()
	node := r.node(name)
	r.patch(node, `{"metadata":{"finalizers":null}}`)
	r.remove(node)
}

var _ = Describe("A running node", Ordered, long, func() {
	var r *rig
	var doubted, forced []rigNode
	var tagged rigNode

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.initializationTimeout=20s"}})
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "doubted"}, workload{replicas: 2})
		r.scenario(pool{name: "forced"}, workload{replicas: 3})
		r.scenario(pool{name: "gpu.inference"}, workload{})
		doubted, forced, tagged = r.awaitNodes("doubted", 2), r.awaitNodes("forced", 3), r.awaitNode("gpu.inference")

		// Each fault takes a while to show, so they run side by side.
		Expect(r.sim.Misreport(doubted[0].server.UUID, simulator.Absent, time.Hour)).To(Succeed())
		Expect(r.sim.Misreport(doubted[1].server.UUID, simulator.StateError, time.Hour)).To(Succeed())
		for _, node := range forced {
			r.forceOut(node.name())
		}
		const neverLifted = "startupTaints: [{key: driver, effect: NoSchedule}]"
		r.scenario(pool{name: "stalled", template: neverLifted}, workload{})
		r.scenario(pool{name: "tolerant", template: neverLifted}, workload{spec: "tolerations: [{key: driver, operator: Exists}]"})
	})

	It("outweighs UpCloud's word that its server is gone or in error", func() {
		for _, node := range doubted {
			Eventually(func() bool { return !r.live(node) || len(r.events("KubeletAlive")) == len(doubted) }).Should(BeTrue())
			Expect(r.live(node)).To(BeTrue(), "a running node was replaced")
			Expect(r.node(node.name()).Spec.Taints).NotTo(ContainElement(HaveField("Key", corev1.TaintNodeOutOfService)))
			r.expectUntouched(node.server.UUID)
			Expect(r.sim.Misreport(node.server.UUID, "", 0)).To(Succeed())
		}
	})

	It("works again once its kubelet is restarted, while the others that lost their Nodes stay quarantined", func() {
		quarantined := r.metric("orphans", "resource", "nodeclaim", "state", "held")
		Eventually(quarantined).Should(BeEquivalentTo(3))
		Eventually(r.claimOf).WithArguments(forced[2]).Should(HaveField("Annotations", HaveKey(v1alpha1.AnnotationQuarantined)))
		Expect(r.Nodes.RestartKubelet(forced[0].name())).To(Succeed())
		Eventually(r.claimOf).WithArguments(forced[0]).ShouldNot(HaveField("Annotations", HaveKey(v1alpha1.AnnotationQuarantined)))
		Eventually(r.node).WithArguments(forced[0].name()).Should(And(
			HaveField("Finalizers", ContainElement(karpv1.TerminationFinalizer)), HaveField("Labels", HaveKey(karpv1.NodeInitializedLabelKey)),
			HaveField("Spec.Taints", BeEmpty()),
		))
		r.restart()
		Eventually(quarantined).Should(BeEquivalentTo(2))
		r.expectUntouched(forced[0].server.UUID, forced[1].server.UUID, forced[2].server.UUID)
	})

	It("is deleted if it never initialises, unless it runs a workload", func() {
		r.awaitEvent("NeverInitialized", "^stalled-.*driver")
		Eventually(r.exists).WithArguments(r.launchedFor("stalled")[0].UUID).Should(BeFalse())
		Expect(r.launchedFor("tolerant")).To(HaveLen(1))
		r.expectUntouched(r.launchedFor("tolerant")[0].UUID)
		Expect(r.claimOf(tagged).Annotations).NotTo(HaveKey(v1alpha1.AnnotationAwaitsInitialization))
	})

	It("is deleted with its claim after a tool has replaced all its labels, whatever its pool is called", func() {
		Expect(r.sim.SetServerLabels(tagged.server.UUID, map[string]string{"team": "research"})).To(Succeed())
		r.remove(&tagged.claim)
		r.awaitReplaced(tagged)
	})
})

var _ = Describe("Parked servers", long, func() {
	It("are kept from consolidation and repair until their kubelets are back", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.featureGates.nodeRepair=true", "settings.repairToleration=30s"}})
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "fleet", disruption: `consolidateAfter: 0s, budgets: [{nodes: "100%"}]`}, workload{replicas: 5})
		parked := r.awaitNodes("fleet", 5)[:2]
		for _, node := range parked {
			Expect(r.sim.StopServer(node.server.UUID)).To(Succeed())
		}
		Eventually(r.metric("interruptions_held")).Should(BeEquivalentTo(2))

		By("emptying every node while one of the two boots")
		Expect(r.sim.SetServerState(parked[0].server.UUID, simulator.StateMaintenance)).To(Succeed())
		Eventually(r.metric("interruptions_held")).Should(BeEquivalentTo(1))
		r.delete(workload{name: "fleet"}.manifest())
		Eventually(func() []string { return rigNames(r.claims("fleet")) }).Should(ConsistOf(parked[0].claim.Name, parked[1].claim.Name))
		for _, node := range parked {
			Expect(r.live(node)).To(BeTrue())
			Expect(r.node(node.name()).Annotations).To(And(HaveKey(karpv1.DoNotDisruptAnnotationKey), HaveKey(karpv1.DoNotRepairAnnotationKey)))
		}

		By("letting it finish")
		Expect(r.sim.StartServer(parked[0].server.UUID)).To(Succeed())
		Eventually(r.node).WithArguments(parked[0].name()).Should(HaveField("Annotations",
			Not(Or(HaveKey(karpv1.DoNotDisruptAnnotationKey), HaveKey(karpv1.DoNotRepairAnnotationKey)))))
		Expect(r.live(parked[1])).To(BeTrue())
	})
})
