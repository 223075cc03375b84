//go:build e2e

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// The wait for slow nodes is also the time in which the neighbours could come to harm.
var _ = Describe("Documented slow nodes and neighbours", Ordered, ContinueOnFailure, long, func() {
	const (
		foreignClass = "nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}"
		twoToANode   = "requests: {cpu: 700m}"
	)
	var r *rig
	var handMade, orphan simulator.Server
	var foreignBefore string
	foreignVersions := func() (string, error) {
		return r.Kubectl(r.ctx, "get", "nodepool/foreign", "nodeclaim/foreign", "--output=jsonpath={.items[*].metadata.resourceVersion}")
	}
	// addNode registers a Ready node that this controller did not launch.
	addNode := func(name, providerID string, labels map[string]string) {
		GinkgoHelper()
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID}}
		node.Name, node.Labels = name, lo.Assign(labels, map[string]string{cluster.LabelKubeletAlive: "true", corev1.LabelHostname: name})
		node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("110")}
		Expect(r.Client.Create(r.ctx, node)).To(Succeed())
	}
	expectNodeLeftAlone := func(name string) {
		GinkgoHelper()
		node := r.node(name)
		Expect(node.DeletionTimestamp).To(BeNil())
		Expect(node.Finalizers).To(BeEmpty())
		Expect(node.Spec.Unschedulable).To(BeFalse())
		Expect(node.Spec.Taints).NotTo(ContainElement(HaveField("Key", Or(ContainSubstring("karpenter"), Equal(corev1.TaintNodeOutOfService)))))
		Expect(node.Annotations).NotTo(HaveKey(ContainSubstring("karpenter")))
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{
			Env: rigAlone(), Set: []string{"settings.featureGates.staticCapacity=true"},
			Account: simulator.Config{Delays: simulator.Delays{Create: 5 * time.Second, Boot: 10 * time.Second}},
		})
		r.Nodes.BlockJoining(true)
		// Neither of the seeded servers is to join by itself.
		r.letJoin()

		handMade, _ = r.sim.Server(r.sim.SeedServer(simulator.Server{Hostname: "hand-made", Disks: []simulator.Disk{{Title: "hand-made-root", SizeGB: 30}}}))
		addNode("hand-made", "upcloud:////"+handMade.UUID, map[string]string{"example.com/static": "true"})
		// A starting Karpenter does nothing until each Node of any NodePool has an instance type.
		addNode("foreign", "aws:///eu-north-1a/i-0123456789abcdef0", map[string]string{karpv1.NodePoolLabelKey: "foreign", corev1.LabelInstanceTypeStable: "m5.xlarge"})
		// Were these ours, the claim would expire at once, and the pool would be the first choice.
		r.apply(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: foreign}, spec: {weight: 100, template: {spec: {requirements: [], %s}}}}`, foreignClass),
			fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: foreign, labels: {%s}}, spec: {expireAfter: 1s, requirements: [], %s}}`, inPool("foreign"), foreignClass))
		Expect(r.Kubectl(r.ctx, "patch", "nodeclaim", "foreign", "--subresource=status", "--type=merge", "--patch",
			fmt.Sprintf(`{"status":{"nodeName":"foreign","providerID":%q}}`, r.node("foreign").Spec.ProviderID))).Error().NotTo(HaveOccurred())
		var err error
		foreignBefore, err = foreignVersions()
		Expect(err).NotTo(HaveOccurred())
		orphan = r.seed("orphan", r.clusterID, "orphan")

		r.apply(nodeClass("default", "zones: [fi-hel1, fi-hel2]"), daemonSet("packed", "200m"))
		r.applyExamples("static-pool")
		for _, p := range []pool{{name: "packed", requirements: onlyPlans("STARTER-2xCPU-4GB")}, {name: "any-plan"}, {name: "apart"}, {name: "spread"}, {name: "beside"}} {
			p.class = "default"
			r.apply(p.manifest())
		}
		r.awaitPools("packed", "any-plan", "apart", "spread", "beside")
		r.apply(
			workload{name: "packed", replicas: 3, selector: inPool("packed"), resources: twoToANode}.manifest(),
			workload{name: "any-plan", replicas: 1, selector: inPool("any-plan"), resources: "requests: {cpu: 3, memory: 5Gi}"}.manifest(),
			workload{name: "apart", replicas: 3, selector: inPool("apart"), apart: true}.manifest(),
			workload{name: "spread", replicas: 4, selector: inPool("spread"), resources: "requests: {cpu: 100m}", spec: "topologySpreadConstraints: [{maxSkew: 1, minDomains: 2, " +
				"topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}]"}.manifest(),
			// This is too large for the other provider's node.
			workload{name: "beside", replicas: 1, spec: inAnyPool("foreign, beside"), resources: "requests: {cpu: 5}"}.manifest(),
			workload{name: "resident", replicas: 1, selector: `example.com/static: "true"`}.manifest(),
		)
	})

	It("launches no extra NodeClaim while nodes are slow to register, through a restart and later pods", func() {
		DeferCleanup(r.Nodes.BlockJoining, false)
		launched := func() map[string]int { return lo.CountValuesBy(r.sim.Launched(), poolOf) }
		needed := map[string]int{"packed": 2, "any-plan": 1, "apart": 3, "spread": 2, "beside": 1, "static": 2}
		Eventually(launched).Should(Equal(needed))
		Eventually(r.claims).WithArguments("").Should(HaveEach(HaveField("Status.ProviderID", Not(BeEmpty()))))
		r.restart()

		By("adding one pod that fits on a booting node, and one that does not")
		r.scale("packed", 5)
		needed["packed"]++
		Eventually(launched).Should(Equal(needed))
		// Karpenter looks at a pending pod again every 10 s.
		Consistently(launched, 12*time.Second).Should(Equal(needed))
		r.Nodes.BlockJoining(false)

		for app, replicas := range map[string]int{"packed": 5, "packed-agent": 3, "any-plan": 1, "apart": 3, "spread": 4, "beside": 1} {
			Eventually(r.running).WithArguments(app).Should(HaveLen(replicas), app)
		}
		Expect(launched()).To(Equal(needed))
		for name, count := range needed {
			Expect(rigNames(r.claims(name))).To(HaveLen(count), name)
		}
	})

	It("keeps the empty nodes of a static pool", func() {
		Eventually(r.claims).WithArguments("static").Should(And(HaveLen(2), HaveEach(And(
			HaveField("Status.NodeName", Not(BeEmpty())), HaveField("DeletionTimestamp", BeNil()),
		))))
		Expect(r.bought("static")).To(HaveLen(2))
	})

	It("leaves a hand-made node alone, while it collects an orphan of its own", func() {
		Eventually(r.exists).WithArguments(orphan.Disks[0].UUID).Should(BeFalse())
		Expect(r.awaitRunning("resident", 1)[0].Spec.NodeName).To(Equal("hand-made"))
		expectNodeLeftAlone("hand-made")
		r.expectUntouched(handMade.UUID, handMade.Disks[0].UUID)
	})

	It("leaves another provider's NodePool, NodeClaim and empty node alone, and serves a pod that either pool could take", func() {
		Expect(r.node(r.awaitRunning("beside", 1)[0].Spec.NodeName).Labels).To(HaveKeyWithValue(karpv1.NodePoolLabelKey, "beside"))
		Expect(rigNames(r.claims("foreign"))).To(ConsistOf("foreign"))
		Expect(foreignVersions()).To(Equal(foreignBefore))
		expectNodeLeftAlone("foreign")
	})
})
