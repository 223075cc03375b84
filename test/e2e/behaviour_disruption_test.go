//go:build e2e

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Documented disruption", Ordered, ContinueOnFailure, long, func() {
	const (
		lifetime, grace = 40 * time.Second, 30 * time.Second
		// A tenth of these, rounded up, is two.
		fleetSize = 11
		// By the month these cost 20, 18 and 6 euros.
		large, slightlyCheaper, muchCheaper = "STARTER-4xCPU-8GB", "STARTER-2xCPU-8GB", "STARTER-1xCPU-2GB"
	)
	var r *rig
	var fleet []rigNode
	var drainStart time.Time
	nodes, volumes := map[string]rigNode{}, map[string]string{}
	// Each of these pools starts with one large node, and is then allowed a cheaper plan.
	oversized := map[string]struct{ policy, plan string }{
		"when-empty":      {"WhenEmpty", muchCheaper},
		"underutilized":   {"WhenEmptyOrUnderutilized", slightlyCheaper},
		"balanced-slight": {"Balanced", slightlyCheaper},
		"balanced-much":   {"Balanced", muchCheaper},
	}
	allow := func(name, plans string) {
		GinkgoHelper()
		// Were spot allowed, Karpenter would price each replacement at its spot offering, find none, and score it as free.
		requirements := onlyPlans(plans) + ", {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"
		r.scenario(pool{name: name, requirements: requirements, disruption: "consolidateAfter: 0s, consolidationPolicy: " + oversized[name].policy}, workload{})
	}
	// moveOfficeHours makes the example's ten blocked hours begin that long from now, whatever the day.
	moveOfficeHours := func(offset time.Duration) {
		GinkgoHelper()
		Expect(r.Kubectl(r.ctx, "patch", "nodepool", "budgets", "--type=json", "--patch", fmt.Sprintf(
			`[{"op": "replace", "path": "/spec/disruption/budgets/1/schedule", "value": "0 %d * * *"}]`, time.Now().UTC().Add(offset).Hour(),
		))).Error().NotTo(HaveOccurred())
	}
	// disrupting counts as a budget does, which lets go of a node once its server is being deleted.
	disrupting := func() int {
		return lo.CountBy(r.claims("budgets"), func(claim karpv1.NodeClaim) bool {
			conditions := claim.StatusConditions()
			return conditions.IsTrue(karpv1.ConditionTypeDisruptionReason) && !conditions.IsTrue(karpv1.ConditionTypeInstanceTerminating)
		})
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone()})
		r.apply(nodeClass("default"))
		r.applyExamples("budgets")
		moveOfficeHours(-time.Hour)
		// Karpenter passes over a node whose pod could take another's booting replacement, so each pod has a slot of its own.
		Expect(r.Kubectl(r.ctx, "patch", "nodepool", "budgets", "--type=json", "--patch",
			`[{"op": "add", "path": "/spec/template/spec/requirements/-", "value": {"key": "example.com/slot", "operator": "Exists"}}]`,
		)).Error().NotTo(HaveOccurred())
		for slot := range fleetSize {
			r.apply(workload{
				name: "budgets", suffix: fmt.Sprint("-", slot), replicas: 1, resources: "requests: {cpu: 100m}",
				selector: fmt.Sprintf("%s, example.com/slot: slot-%d", inPool("budgets"), slot),
			}.manifest())
		}
		for name := range oversized {
			allow(name, large)
		}
		for _, name := range []string{"pdb", "do-not-disrupt"} {
			var w workload
			w, volumes[name] = r.withVolume(name)
			// Karpenter deletes a pod early by the pod's own grace period.
			w.spec += ", terminationGracePeriodSeconds: 1"
			r.scenario(pool{name: name, template: "terminationGracePeriod: " + grace.String()}, w)
		}
		expiring := pool{name: "expiring", template: "expireAfter: " + lifetime.String(), disruption: `consolidateAfter: Never, budgets: [{nodes: "0"}]`}
		r.scenario(expiring, workload{})

		// Only the first node is to expire. The budget keeps it from being replaced for this drift instead.
		Eventually(r.launchedFor).WithArguments("expiring").ShouldNot(BeEmpty())
		nodes["expiring"] = rigNode{claim: r.claims("expiring")[0], server: r.launchedFor("expiring")[0]}
		expiring.template = "expireAfter: Never"
		r.scenario(expiring, workload{})

		for name, choice := range oversized {
			nodes[name] = r.awaitNode(name)
			allow(name, large+", "+choice.plan)
		}
		fleet = r.awaitNodes("budgets", fleetSize)
		r.patch(r.nodePool("budgets"), `{"spec":{"template":{"metadata":{"labels":{"revision":"2"}}}}}`)

		r.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: pdb, namespace: default}, ` +
			`spec: {maxUnavailable: 0, selector: {matchLabels: {app: pdb}}}}`)
		for name := range volumes {
			nodes[name] = r.awaitNode(name)
		}
		r.patch(&r.running("do-not-disrupt")[0], `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
		r.Volumes.BlockDetach(true)
		drainStart = time.Now()
		for name := range volumes {
			r.remove(new(nodes[name].claim))
		}
	})

	DescribeTable("holds a drain until terminationGracePeriod ends it, and keeps the attached volume", func(name string) {
		old := nodes[name]
		r.awaitEvent("Disrupted", "^"+name+"-.*bypasses the PDB")
		Expect(r.events("Evicted")).NotTo(ContainElement(HavePrefix(name + "-")))
		Eventually(r.exists).WithArguments(old.rootDisk()).Should(BeFalse())
		deletion, _ := lo.Find(r.sim.Changes(), func(c simulator.Change) bool { return c.UUID == old.server.UUID && c.Action != simulator.Created })
		// A deletion timestamp is cut to whole seconds.
		Expect(deletion.Time).To(BeTemporally(">=", drainStart.Add(grace-time.Second)))
		r.expectUntouched(volumes[name])
	},
		Entry("for a PodDisruptionBudget", "pdb"),
		Entry("for do-not-disrupt", "do-not-disrupt"),
	)

	It("gives those volumes to the new nodes", func() {
		r.Volumes.BlockDetach(false)
		for name, volume := range volumes {
			Expect(r.awaitReplaced(nodes[name]).server.Disks).To(ContainElement(HaveField("UUID", volume)))
		}
	})

	It("recycles a node after expireAfter, though its budget is zero", func() {
		old := nodes["expiring"]
		Expect(r.awaitReplaced(old).server.Created).To(BeTemporally(">=", old.claim.CreationTimestamp.Add(lifetime)))
	})

	It("takes a small saving under WhenEmptyOrUnderutilized", func() {
		Expect(r.awaitReplaced(nodes["underutilized"]).server.Plan).To(Equal(slightlyCheaper))
	})

	It("takes a large saving under Balanced, and turns down a small one", func() {
		Expect(r.awaitReplaced(nodes["balanced-much"]).server.Plan).To(Equal(muchCheaper))
		Eventually(func() (float64, error) {
			metrics, err := r.Controller.Metrics(r.ctx)
			return metrics.Sum("karpenter_consolidation_moves_total", map[string]string{"nodepool": "balanced-slight", "decision": "rejected"}), err
		}).Should(BeNumerically(">", 0))
		Expect(r.bought("balanced-slight")).To(ConsistOf(large))
	})

	It("takes no saving under WhenEmpty until the node is empty", func() {
		node := nodes["when-empty"]
		r.awaitEvent("Unconsolidatable", node.claim.Name+".*WhenEmpty, but node is not empty")
		Expect(r.live(node)).To(BeTrue())
		r.scale("when-empty", 0)
		Eventually(r.exists).WithArguments(node.rootDisk()).Should(BeFalse())
		Expect(r.bought("when-empty")).To(ConsistOf(large))
	})

	It("replaces no drifted node while a scheduled budget is zero", func() {
		Eventually(func() int {
			return lo.CountBy(r.claims("budgets"), func(claim karpv1.NodeClaim) bool { return claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) })
		}).Should(Equal(fleetSize))
		r.awaitEvent("DisruptionBlocked", "^budgets: .*Drifted due to blocking budget")
		Expect(disrupting()).To(BeZero())
		Expect(r.bought("budgets")).To(HaveLen(fleetSize))
	})

	It("replaces a tenth of the nodes at a time outside the schedule", func() {
		// While no replacement joins, the disruptions pile up against the budget.
		r.holdBack(func(s simulator.Server) bool { return poolOf(s) == "budgets" })
		moveOfficeHours(2 * time.Hour)
		Eventually(disrupting).Should(Equal(2))
		Consistently(disrupting, 12*time.Second).Should(Equal(2))

		r.letJoin()
		most := 0
		Eventually(func() int {
			most = max(most, disrupting())
			return lo.CountBy(fleet, func(n rigNode) bool { return !r.exists(n.server.UUID) })
		}).Should(BeNumerically(">", 2), "servers replaced")
		Expect(most).To(BeNumerically("<=", 2))
	})
})
