//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// Six pods of packedPod get one largePlan from core, and three smallPlan from the planner.
const (
	packedPod   = "requests: {cpu: 1500m, memory: 2Gi}"
	largePlan   = "CLOUDNATIVE-12xCPU-24GB"
	smallPlan   = "STARTER-4xCPU-8GB"
	fewestNodes = "packing: {mode: FewestNodes}"
)

// startPacked applies six pods, and then a class and a pool of the same name.
func (r *rig) startPacked(p pool, classFields ...string) {
	GinkgoHelper()
	r.apply(workload{name: p.name, replicas: 6, selector: inPool(p.name), resources: packedPod}.manifest())
	r.awaitWaiting(p.name, 6)
	r.apply(nodeClass(p.name, classFields...), p.manifest())
}

// awaitPacked waits for the six pods to run on exactly these plans.
func (r *rig) awaitPacked(name string, plans ...string) {
	GinkgoHelper()
	Eventually(r.plans).WithArguments(name).Should(ConsistOf(plans), name)
	r.awaitRunning(name, 6)
}

func (r *rig) awaitLarge(name string) rigNode {
	GinkgoHelper()
	r.awaitPacked(name, largePlan)
	claim := r.claims(name)[0]
	return rigNode{claim: claim, server: r.serverOf(&claim)}
}

var _ = Describe("Packing", Ordered, ContinueOnFailure, startFirst, func() {
	const (
		scratch     = "requests: {cpu: 100m, ephemeral-storage: 300Gi}"
		growingDisk = "storage: {template: " + simulator.UbuntuTemplate + ", maxSize: %d}"
	)
	var r *rig
	replaced := []string{"drift", "repair", "interruption", "deletion"}
	old := map[string]rigNode{}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{
			"settings.featureGates.nodeRepair=true", "settings.repairToleration=5s", "settings.featureGates.nodeOverlay=true",
		}})
		r.apply(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: licence}, spec: {priceAdjustment: "+0.1", requirements: [` +
			`{key: karpenter.sh/nodepool, operator: In, values: [licensed]}]}}`)
		// Core leaves the second out of a NodeClaim's requests, as it runs on some plans only.
		r.apply(daemonSet("grown", "10m"), `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cache, namespace: default}, spec: {selector: {matchLabels: {app: cache}}, `+
			`template: {metadata: {labels: {app: cache}}, spec: {nodeSelector: {karpenter.sh/nodepool: grown, karpenter.k8s.upcloud/instance-family: starter}, `+
			`containers: [{name: cache, image: pause, resources: {requests: {ephemeral-storage: 5Gi}}}]}}}}`)
		r.startPacked(pool{name: "pending"})
		r.awaitPacked("pending", smallPlan, smallPlan, smallPlan)
	})

	It("buys several small nodes for a batch, and gives their price beside core's", func() {
		Expect(r.bought("pending")).To(HaveLen(3))
		Expect(r.metric("packing_hourly_price", "fleet", "chosen")()).To(BeNumerically("~", 3*0.029761, 1e-5))
		Expect(r.metric("packing_hourly_price", "fleet", "core")()).To(BeNumerically("~", 0.154, 1e-3))
		Expect(r.output()).To(MatchRegexp(`"planned a fleet".*"pods":6,"nodes":3,"price":0.0893,.*"core-nodes":1,"core-price":0.154`))
	})

	It("keeps to core's packing in FewestNodes, and replaces nothing when the mode changes", func() {
		r.sim.SetSoldOut(smallPlan, "se-sto1", true)
		r.startPacked(pool{name: "sold-out", disruption: rigKeep}, "zones: [se-sto1]")
		r.startPacked(pool{name: "licensed"})
		r.apply(workload{name: "limited", replicas: 4, selector: inPool("limited"), apart: true}.manifest())
		r.awaitWaiting("limited", 4)
		r.apply(
			nodeClass("limited"), pool{name: "limited", spec: `limits: {cpu: "32"}`}.manifest(),
			nodeClass("spot", "zones: [fi-hel2]"), pool{name: "spot"}.manifest(),
			workload{name: "spot", replicas: 1, selector: inPool("spot"), resources: "requests: {cpu: 100m}", spec: "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " +
				"[{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}]}}"}.manifest(),
			nodeClass("grown", fmt.Sprintf(growingDisk, 500)), pool{name: "grown"}.manifest(),
			workload{name: "grown", replicas: 1, selector: inPool("grown"), resources: scratch}.manifest(),
			nodeClass("bundled"), pool{name: "bundled"}.manifest(),
			workload{name: "bundled", replicas: 1, selector: inPool("bundled"), resources: scratch}.manifest(),
		)
		r.holdBack(func(s simulator.Server) bool { return poolOf(s) == "spot" })
		for _, name := range replaced {
			r.startPacked(pool{name: name}, fewestNodes)
		}
		for _, name := range replaced {
			old[name] = r.awaitLarge(name)
			r.apply(nodeClass(name, "packing: {mode: Cheapest}"))
		}
		Eventually(r.class).WithArguments("drift").Should(Satisfy(func(class *v1alpha1.UpCloudNodeClass) bool {
			return class.StatusConditions().Root().ObservedGeneration == class.Generation
		}))
		Expect(r.claimOf(old["drift"]).Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHash, r.class("drift").Hash()))
	})

	It("packs the replacements for drift, repair, interruption and deletion", func() {
		// One at a time, because a disruption also buys for the pods of other nodes that are on their way out.
		r.apply(nodeClass("drift", "timeZone: Europe/Helsinki"))
		r.awaitPacked("drift", smallPlan, smallPlan, smallPlan)

		readOnly := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"ReadonlyFilesystem","status":"True","reason":"Injected",`+
			`"lastTransitionTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
		Expect(r.Client.Status().Patch(r.ctx, r.node(old["repair"].name()), client.RawPatch(types.StrategicMergePatchType, readOnly))).
			To(Succeed())
		r.awaitPacked("repair", smallPlan, smallPlan, smallPlan)

		// With so short a toleration, repair would race the interruption.
		r.patch(r.node(old["interruption"].name()), `{"metadata":{"annotations":{"karpenter.sh/do-not-repair":"true"}}}`)
		Expect(r.sim.StopServer(old["interruption"].server.UUID)).To(Succeed())
		r.awaitPacked("interruption", smallPlan, smallPlan, smallPlan)

		// Core expires a node by deleting its NodeClaim.
		r.remove(new(old["deletion"].claim))
		r.awaitPacked("deletion", smallPlan, smallPlan, smallPlan)

		Expect(r.bought("drift")).To(HaveLen(4))
		Expect(r.bought("repair")).To(HaveLen(4))
	})

	It("falls back on a dearer plan in the same launch", func() {
		r.awaitPacked("sold-out", lo.RepeatBy(3, func(int) string { return "STARTER-4xCPU-16GB" })...)
		Expect(r.bought("sold-out")).To(HaveLen(3))
	})

	It("counts the price that an overlay adds to each node", func() {
		r.awaitPacked("licensed", largePlan)
	})

	It("launches in one go under a NodePool's limit, with no false error", func() {
		r.awaitNodes("limited", 4)
		creations := lo.Filter(lo.Must(r.Controller.Logs()), func(entry cluster.LogEntry, _ int) bool {
			return entry.Message == "created nodeclaim" && strings.Contains(entry.Raw, `"limited-`)
		})
		Expect(creations).To(HaveLen(4))
		round := creations[0].Fields["reconcileID"]
		Expect(round).NotTo(BeEmpty())
		Expect(creations).To(HaveEach(HaveField("Fields", HaveKeyWithValue("reconcileID", round))))
		// A pod whose own NodePool is not ready yet gets the reason of every other, this one's too.
		Expect(r.events("FailedScheduling")).NotTo(ContainElement(And(HavePrefix("limited-"), ContainSubstring("exceed limits"))))
		Expect(linesWith(r.output(), "exceed limits")).NotTo(ContainElement(ContainSubstring(`"Pod":{"name":"limited-`)))
	})

	It("buys one ordinary server for a pod that prefers spot, however long that takes to join", func() {
		Expect(r.bought("spot")).To(ConsistOf("STARTER-1xCPU-1GB"))
		r.letJoin()
		r.awaitNode("spot")
	})

	It("grows a small plan's disk, prices it, and neither consolidates nor drifts the node", func() {
		node := r.awaitNode("grown")
		Expect(node.server.Plan).To(HavePrefix("STARTER-1xCPU"))
		Expect(node.server.Disks[0].SizeGB).To(BeNumerically("~", 370, 2))
		Expect(node.claim.Status.Allocatable.StorageEphemeral().Value()).To(BeNumerically("~", 305<<30+5e8, 5e8))
		Expect(node.claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationRootDiskSize, fmt.Sprint(node.server.Disks[0].SizeGB)))
		Eventually(r.metric("nodepool_hourly_cost", "nodepool", "grown")).Should(BeNumerically(">", 0.03))

		r.apply(nodeClass("grown", fmt.Sprintf(growingDisk, 1000)))
		By("letting consolidation trade a bundled disk for a grown one")
		Expect(r.awaitNode("bundled").server.Plan).To(Equal("PREMIUM-8xCPU-128GB"))
		r.apply(nodeClass("bundled", fmt.Sprintf(growingDisk, 500)))
		// Core looks again after a change to a NodePool, or else in five minutes.
		r.apply(pool{name: "bundled", spec: "weight: 1"}.manifest())
		Eventually(r.plans).WithArguments("bundled").Should(ConsistOf(node.server.Plan))
		Expect(r.bought("grown")).To(HaveLen(1))
		Expect(r.claimOf(node).StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)).To(BeFalse())
		Expect(r.metric("packing_fallbacks_total")()).To(BeZero())
	})
})

var _ = Describe("Packing on a small account", long, func() {
	It("leaves a quarter of the addresses and of the node limit free, and buys the rest at once", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone(), Account: simulator.Config{Quotas: simulator.Quotas{simulator.QuotaPublicIPv4: 8}}, Set: []string{"settings.packingNodeLimit=12"}})
		web := func(name string) string {
			return workload{name: name, replicas: 100, selector: inPool(name), resources: "requests: {cpu: 500m, memory: 1Gi}"}.manifest()
		}
		start := func(name string, classFields ...string) {
			r.apply(web(name))
			r.awaitWaiting(name, 100)
			r.apply(nodeClass(name, classFields...), pool{name: name, disruption: rigKeep}.manifest())
			r.awaitRunning(name, 100)
		}
		start("public")
		Expect(len(r.bought("public"))).To(BeNumerically("~", 5, 1))
		start("private", "network: {interfaces: [{type: utility}]}")
		Expect(len(r.bought("private"))).To(SatisfyAll(BeNumerically(">", 1), BeNumerically("<=", 9-len(r.bought("public")))))
		Expect(r.creations()).To(HaveLen(len(r.sim.Launched())), "a launch was refused")
	})
})
