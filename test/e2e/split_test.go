//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Splitting", Ordered, ContinueOnFailure, long, func() {
	const on = "packing: {split: true}"
	var r *rig
	old := map[string]rigNode{}
	// Each of these pools has one thing in the way of a split.
	protected := map[string]string{
		"unasked": "", "pdb": "", "do-not-disrupt": "", "paid-hour": "",
		"budget":     `consolidateAfter: 0s, budgets: [{nodes: "0", reasons: [Underutilized]}]`,
		"delay":      "consolidateAfter: 1h",
		"when-empty": "consolidateAfter: 0s, consolidationPolicy: WhenEmpty",
		// The saving is 42%, and a pool's only node must halve its price.
		"balanced": "consolidateAfter: 0s, consolidationPolicy: Balanced",
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone()})
		r.apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: pdb, namespace: default}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: pdb}}}}")
		fields := map[string]string{"paid-hour": "usePaidHour: true", "failing": "zones: [se-sto1]"}
		pools := lo.Assign(protected, map[string]string{"free": "", "failing": ""})
		for name, disruption := range pools {
			r.startPacked(pool{name: name, disruption: disruption}, lo.Compact([]string{fewestNodes, fields[name]})...)
		}
		for name := range pools {
			old[name] = r.awaitLarge(name)
		}
		r.patch(&r.running("do-not-disrupt")[0], `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
		r.holdBack(func(s simulator.Server) bool { return poolOf(s) == "free" && s.Plan == smallPlan })
		for _, plan := range []string{smallPlan, "STARTER-4xCPU-16GB"} {
			r.sim.SetSoldOut(plan, "se-sto1", true)
		}
		for name := range pools {
			r.apply(nodeClass(name, lo.Compact([]string{lo.Ternary(name == "unasked", "", on), fields[name]})...))
		}
	})

	It("buys the cheaper nodes, and drains the old one only once they are ready", func() {
		Eventually(r.bought).WithArguments("free").Should(ConsistOf(largePlan, smallPlan, smallPlan, smallPlan))
		Consistently(r.running, 12*time.Second).WithArguments("free").Should(SatisfyAll(HaveLen(6), HaveEach(HaveField("Spec.NodeName", old["free"].name()))))
		r.letJoin()
		r.awaitPacked("free", smallPlan, smallPlan, smallPlan)
		Expect(r.bought("free")).To(HaveLen(4))
		Eventually(r.metric("packing_splits_total", "result", "succeeded")).Should(Equal(1.0))
	})

	It("keeps the old node after a failure, buys no dearer fallback, and backs off", func() {
		r.awaitEvent("SplitFailed", "^failing: .* for 10m")
		// Six STARTER-2xCPU-4GB would still save 30%.
		Consistently(r.bought, 30*time.Second).WithArguments("failing").Should(ConsistOf(largePlan))
		Expect(r.live(old["failing"])).To(BeTrue())
		Expect(r.node(old["failing"].name()).Spec.Taints).To(BeEmpty())
		Expect(r.metric("packing_splits_total", "result", "failed")()).To(Equal(1.0))
	})

	It("leaves alone every node that consolidation may not touch", func() {
		for name := range protected {
			Expect(r.bought(name)).To(ConsistOf(largePlan), name)
			Expect(r.live(old[name])).To(BeTrue(), name)
		}
	})
})
