package cli_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/diff"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("diff", func() {
	const larger = "CLOUDNATIVE-4xCPU-8GB"
	var s *shop
	rolls := shopClass("timeZone: Europe/Helsinki")
	foretold := func(code int, manifests ...string) diff.Report {
		GinkgoHelper()
		return runJSON[diff.Report](code, "diff", "-f", fileOf(manifests...))
	}
	BeforeEach(func() {
		s = openShop()
		s.node("a", time.Now())
		s.node("b", time.Now())
		s.pods("web", "1200m", "a", "b")
	})

	It("exits with 0 if no node goes, and prints no value", func() {
		Expect(run("diff", "-f", fileOf(shopClass(""),
			shopPool(shopPlan, "", "")))).To(Equal(result{stdout: "No NodeClass or NodePool would change.\n"}))
		r := run("diff", "-f", fileOf(shopClass("labels: {team: hidden}"), shopPool(shopPlan+", "+larger, "", "weight: 3, ")))
		Expect(r.code).To(BeZero(), r.stderr)
		Expect(r.stdout).To(HavePrefix("No node would be replaced.\n\n~ UpCloudNodeClass shop: spec.labels.team\n" +
			"~ NodePool shop: spec.template.spec.requirements, spec.weight\n"))
		Expect(r.stdout).NotTo(ContainSubstring("hidden"))
	})

	DescribeTable("exits above 1", func(message string, manifests ...string) {
		expectFailure(2, message, "diff", "-f", fileOf(manifests...))
	},
		Entry("for an empty file", "there is no object"),
		Entry("for a field that does not exist", "timezone", shopClass("timezone: UTC")),
		Entry("for a class that would not be ready", "it would not be ready", shopClass("zones: [no-where1]")),
		Entry("for a pool without its class", `"gone" is in neither`,
			strings.Replace(shopPool(shopPlan, "", ""), "NodeClass, name: shop", "NodeClass, name: gone", 1)),
		Entry("for a cap that cannot be read", `"1,5"`,
			shopPool(shopPlan, "annotations: {karpenter.k8s.upcloud/max-hourly-cost: '1,5'}", "")),
	)

	It("exits above 1 without files, a token or a cluster", func() {
		expectFailure(2, "-f", "diff")
		GinkgoT().Setenv("UPCLOUD_TOKEN", "")
		expectFailure(2, "UPCLOUD_TOKEN", "diff", "-f", fileOf(rolls))
		GinkgoT().Setenv("KUBECONFIG", file(""))
		expectFailure(2, "check -f", "diff", "-f", fileOf(rolls))
	})

	It("says what becomes of each workload, and how long the budgets make it take", func() {
		s.pods("db", "10m", "a")
		s.pods("pair", "10m", "a", "a")
		s.pods("guarded", "10m", "b", "b")
		s.guard("guarded", 1)
		s.apply("{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {nodeName: a, containers: [{name: a, image: a}]}}")
		effects := func(r diff.Report) map[string]diff.Effect {
			return lo.SliceToMap(r.Workloads, func(w diff.Workload) (string, diff.Effect) { return w.Name, w.Effect })
		}
		slow := foretold(1, rolls)
		Expect(effects(slow)).To(Equal(map[string]diff.Effect{"bare": diff.Lost, "db": diff.Down, "pair": diff.Down,
			"guarded": diff.Restarts, "web": diff.Restarts}))
		Expect(slow.After).To(Equal(slow.Before))
		fast := foretold(1, rolls, shopPool(shopPlan, "", `disruption: {consolidateAfter: Never, budgets: [{nodes: "2"}]}`))
		Expect(effects(fast)).To(HaveKeyWithValue("web", diff.MayBeDown))
		Expect(fast.Minutes).To(SatisfyAll(BeNumerically(">", 0), BeNumerically("<", slow.Minutes)))
		Expect(run("diff", "-f", fileOf(rolls)).stdout).To(MatchRegexp(
			`^2 nodes would be replaced, in about \d minutes. 5 workloads would restart, of which 1 would lose a pod ` +
				`or its data and 2 would be down.\n`))
	})

	It("prices the plans that a pool would buy instead", func() {
		r := foretold(1, shopPool(larger, "", ""))
		Expect(r.Nodes).To(HaveEach(SatisfyAll(
			HaveField("Fields", ConsistOf("NodePool spec.template.spec.requirements[node.kubernetes.io/instance-type]")),
			HaveField("Buys", ConsistOf(larger)))))
		dearer := (s.sim.Price(larger, "fi-hel1") - s.sim.Price(shopPlan, "fi-hel1")) / 100
		Expect(r.After.Hourly).To(BeNumerically("~", r.Before.Hourly/2+dearer, 1e-5), "the two pods share one larger node")
		Expect(r.AtMost.Hourly).To(BeNumerically("~", 2*r.After.Hourly, 1e-5))
	})

	DescribeTable("names what is in the way", func(arrange func() []string, pattern string, room bool, held ...string) {
		Expect(foretold(1, arrange()...).Obstacles).To(ConsistOf(
			SatisfyAll(HaveField("Message", MatchRegexp(pattern)), HaveField("Room", room), HaveField("Nodes", ConsistOf(held)),
				HaveField("Fix", Not(BeEmpty())))))
	},
		Entry("a quota that is used up", func() []string { s.sim.SetQuota(simulator.QuotaCores, 4); return []string{rolls} },
			"quota of 4 cores leaves no room", true, "a", "b"),
		Entry("a quota that the larger nodes would pass",
			func() []string { s.sim.SetQuota(simulator.QuotaCores, 7); return []string{shopPool(larger, "", "")} },
			"quota of 7 cores", true, "a", "b"),
		Entry("a limit that the second node would pass", func() []string {
			const apart = "{apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, " +
				"spec: {nodeName: %[1]s, containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 80}]}]}}"
			s.apply(fmt.Sprintf(apart, "a"), fmt.Sprintf(apart, "b"))
			return []string{shopPool(larger, "", "limits: {cpu: 6}, ")}
		}, "limit of 6 for cpu stops the roll", true),
		Entry("a cap that the first node would pass", func() []string {
			return []string{shopPool(larger, "annotations: {karpenter.k8s.upcloud/max-hourly-cost: '0.05'}", "")}
		}, "spend cap of 0.05", true, "a", "b"),
		Entry("pods that fit no plan", func() []string { return []string{shopPool("STARTER-1xCPU-2GB", "", "")} },
			"Deployment default/web would have nowhere to run; NodePool shop: needs 1.2 CPUs", false, "a", "b"),
		Entry("a PodDisruptionBudget", func() []string { s.pods("db", "10m", "b"); s.guard("db", 0); return []string{rolls} },
			"default/db allows no eviction", false, "b"),
	)

	It("counts the nodes of a pool that would sleep, now or later, and what another would buy for its pods", func() {
		awakeFrom := func(start time.Duration) string {
			from := time.Now().UTC().Add(start)
			hours := from.Format("15:04") + "-" + from.Add(2*time.Hour).Format("15:04")
			return shopPool(shopPlan, fmt.Sprintf("annotations: {%s: '%s UTC'}", v1alpha1.AnnotationAwake, hours), "")
		}
		now, later := foretold(1, awakeFrom(5*time.Hour)), foretold(1, awakeFrom(-time.Hour))
		Expect([]diff.Report{now, later}).To(HaveEach(SatisfyAll(
			HaveField("Nodes", HaveEach(HaveField("Action", diff.Remove))),
			HaveField("Workloads", ConsistOf(HaveField("Effect", diff.Down))))))
		Expect(now.After.Hourly).To(BeZero())
		Expect(later.After).To(SatisfyAll(HaveField("Hourly", later.Before.Hourly),
			HaveField("Monthly", BeNumerically("<", later.Before.Monthly/4))))
		moved := foretold(1, awakeFrom(5*time.Hour), strings.Replace(shopPool(shopPlan, "", ""), "{name: shop,", "{name: other,", 1))
		Expect(moved.After).To(Equal(moved.Before))
		Expect(moved.Workloads).To(ConsistOf(HaveField("Effect", diff.MayBeDown)))
	})

	It("counts the nodes that a change lets consolidation take", func() {
		s.node("c", time.Now())
		s.pods("small", "10m", "c")
		r := foretold(1, shopPool(shopPlan, "", "disruption: {consolidateAfter: 0s}"))
		Expect(r.Nodes).To(ContainElement(SatisfyAll(HaveField("Action", diff.Consolidate),
			HaveField("Fields", ContainElement("NodePool spec.disruption.consolidateAfter")))))
		Expect(r.After.Hourly).To(BeNumerically("<", r.Before.Hourly))
	})

	DescribeTable("counts them whatever the hour", func(disruption string) {
		s.node("c", time.Now())
		s.pods("small", "10m", "c")
		Expect(foretold(1, shopPool(shopPlan, "", "disruption: {"+disruption+"}")).Nodes).To(HaveEach(HaveField("Action",
			diff.Consolidate)))
	},
		Entry("before consolidateAfter has passed", "consolidateAfter: 10h"),
		Entry("while a budget's schedule holds them", `consolidateAfter: 0s, budgets: [{nodes: "0", schedule: "@hourly", duration: 2h}]`),
	)

	It("takes an empty node before any other", func() {
		s.node("empty", time.Now())
		r := foretold(1, shopPool(shopPlan, "", "disruption: {consolidateAfter: 0s}"))
		Expect(r).To(SatisfyAll(HaveField("Nodes", ConsistOf(HaveField("Name", "empty"))), HaveField("Workloads", BeEmpty())))
	})

	It("counts the nodes whose pods a new pool would draw away", func() {
		s.apply(shopPool(shopPlan, "", "disruption: {consolidateAfter: 0s}"))
		cheap := strings.Replace(shopPool("STARTER-2xCPU-4GB", "", "weight: 50, "), "{name: shop,", "{name: cheap,", 1)
		Expect(foretold(1, cheap).Nodes).To(ContainElement(SatisfyAll(
			HaveField("NodePool", "shop"), HaveField("Buys", ConsistOf("STARTER-2xCPU-4GB")),
			HaveField("Fields", ConsistOf("the new NodePool cheap")))))
	})

	It("says that it does not foretell core's own consolidation", func() {
		r := foretold(0, shopClass("packing: {mode: FewestNodes}"), shopPool(shopPlan, "", "disruption: {consolidateAfter: 0s}"))
		Expect(r.Notes).To(ContainElement(ContainSubstring("not foretold")))
	})

	It("sees an outage behind a maintenance window", func() {
		window := `disruption: {consolidateAfter: Never, budgets: [{nodes: "100%"}, {nodes: "0", schedule: "@hourly", duration: 2h}]}`
		Expect(foretold(1, rolls, shopPool(shopPlan, "", window)).Workloads).To(ConsistOf(HaveField("Effect", diff.MayBeDown)))
	})

	It("adds the nodes that a raised limit lets waiting pods have", func() {
		s.pods("more", "1500m", "")
		r := foretold(0, shopPool(shopPlan, "", "limits: {cpu: 100}, "))
		Expect(r.After.Hourly).To(BeNumerically("~", 1.5*r.Before.Hourly, 1e-5))
	})

	It("keeps a field that kubectl apply would keep, and drops one that it would drop", func(ctx context.Context) {
		Expect(s.Kubectl(ctx, "apply", "-f", fileOf(shopClass("labels: {applied: x}")))).Error().NotTo(HaveOccurred())
		Expect(s.Kubectl(ctx, "patch", "ucnc", "shop", "--type=merge", "-p",
			`{"spec": {"usePaidHour": true}}`)).Error().NotTo(HaveOccurred())
		Expect(foretold(0, shopClass("")).Changes).To(ConsistOf(HaveField("Fields", ConsistOf("spec.labels.applied"))))
	})
})
