package bill_test

import (
	"context"
	"fmt"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	savingsmetrics "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/metrics/savings"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func gathered(pattern string) []*dto.MetricFamily {
	return lo.Filter(lo.Must(crmetrics.Registry.Gather()), func(f *dto.MetricFamily, _ int) bool { return regexp.MustCompile(pattern).MatchString(f.GetName()) })
}

var _ = Describe("Repacking", func() {
	var s *site
	var split float64
	BeforeEach(func() {
		s = newSite(simulator.Config{})
		split = s.price(largePlan) - 3*s.price(smallPlan)
	})
	savings := func(listPrices bool) []bill.Saving {
		GinkgoHelper()
		ctx, world := s.world()
		found, err := bill.NewRepacker(world.Planner).Savings(ctx, s.bill(listPrices))
		Expect(err).NotTo(HaveOccurred())
		Expect(found).NotTo(ContainElement(HaveField("Err", HaveOccurred())))
		return found
	}

	DescribeTable("says what the quota of addresses costs", func(addresses int, saved, lost func() float64, step OmegaMatcher) {
		s.pool("default", "")
		s.large("one")
		s.Simulator.SeedServer(simulator.Server{})
		s.Simulator.SetQuota(simulator.QuotaPublicIPv4, addresses)
		s.InstanceTypes.Quota = quota.NewProvider(quota.Config{
			Client: s.Client, Kube: s.kube, Clock: s.Clock, OnRefresh: s.InstanceTypes.Availability.SetAccount,
		})
		Expect(s.InstanceTypes.Quota.Refresh(context.Background())).To(Succeed())
		found := savings(false)
		Expect(found).To(ConsistOf(And(HaveField("Cost.Hourly", about(saved())), HaveField("Staying", 0), HaveField("Steps", step))))
		ctx, world := s.world()
		unlimited, err := bill.RepackUnlimited(ctx, world.Planner, s.bill(false))
		cost := unlimited.Over(s.bill(false), found)
		Expect(err).NotTo(HaveOccurred())
		Expect(lo.FromPtr(cost).Hourly).To(about(lost()))
		if cost != nil {
			Expect(cost.Limits).To(ConsistOf(HaveField("Description", "the account's quota of 1 public IPv4 addresses")))
		}
	},
		Entry("at it", 1, func() float64 { return 0 }, func() float64 { return split }, BeEmpty()),
		Entry("far from it", 20, func() float64 { return split }, func() float64 { return 0 },
			Not(ContainElement(ContainSubstring("quota")))),
	)

	It("saves what the planner's fleet costs less, and changes no pod", func() {
		s.pool("default", "")
		_, _, pods := s.large("one")
		pods[0].Spec.Affinity = decode[corev1.Affinity]("nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}, {weight: 2, preference: {}}]}")
		before := pods[0].DeepCopy()
		Expect(savings(false)).To(ConsistOf(SatisfyAll(
			HaveField("Cost.Hourly", about(split)), HaveField("Cost.Monthly", BeNumerically("~", 672*split+uncapped, 0.01)),
			HaveField("From", map[string]int{largePlan: 1}), HaveField("To", map[string]int{smallPlan: 3}))))
		Expect(pods[0]).To(Equal(before))
	})

	It("finds the same saving as estimate does for pods of mixed sizes", func(ctx SpecContext) {
		pool := s.pool("default", "")
		pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
			{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{smallPlan, largePlan}},
		}
		s.node("one", "default", largePlan, "cpu: 12, memory: 24Gi")
		s.pod("shop", "one", "cpu: 3", "")
		for range 40 {
			s.pod("shop", "one", "cpu: 150m", "")
		}
		saving := savings(false)[0]
		workloads, err := estimate.FromCluster(ctx, s.kube, nil)
		Expect(err).NotTo(HaveOccurred())
		report, err := estimate.Run(ctx, workloads, estimate.Config{Config: s.dryRun(), ListPrices: true})
		Expect(err).NotTo(HaveOccurred())
		Expect(saving.Cost.Hourly).To(about(report.Saving.Hourly))
	})

	It("finds nothing in the planner's own fleet, nor in one that is cheaper than what is on sale", func() {
		s.pool("default", "")
		for _, name := range []string{"a", "b", "c"} {
			s.node(name, "default", smallPlan, "cpu: 3900m, memory: 7Gi")
			s.pod("shop", name, packedPod, "")
			s.pod("shop", name, packedPod, "")
		}
		Expect(savings(false)).To(Equal([]bill.Saving{{Pool: "default"}}))
		s.pool("cheap", "")
		s.node("d", "cheap", smallPlan, "cpu: 12, memory: 24Gi")
		s.pod("shop", "d", "cpu: 10", "")
		Expect(savings(false)).To(ContainElement(SatisfyAll(
			HaveField("Pool", "cheap"), HaveField("Cost", BeZero()), HaveField("Steps", BeEmpty()),
			HaveField("Net.Hourly", BeNumerically("<", 0)))))
	})

	It("leaves room for DaemonSets on each new node, and saves all of a node that runs nothing else", func() {
		s.pool("default", "")
		s.pool("idle", "")
		s.large("one")
		s.node("two", "idle", smallPlan, "cpu: 4")
		add(s, decode[appsv1.DaemonSet]("metadata: {name: agent, namespace: system}, spec: {template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}"))
		ownedByDaemonSet(s.pod("system", "two", "cpu: 1", ""))
		Expect(savings(false)).To(HaveExactElements(
			HaveField("Cost.Hourly", BeNumerically("<", split-0.001)), SatisfyAll(HaveField("Cost.Hourly", about(s.price(smallPlan))), HaveField("To", BeEmpty()))))
	})

	It("counts no pool's free room for another, and leaves a static pool alone", func() {
		s.pool("default", "")
		s.pool("static", "replicas: 1")
		s.large("one")
		s.node("roomy", "static", largePlan, "cpu: 12, memory: 24Gi")
		Expect(savings(false)).To(ConsistOf(SatisfyAll(HaveField("Pool", "default"), HaveField("Cost.Hourly", about(split)))))
	})

	It("says when the new nodes would be another pool's", func() {
		s.pool("default", "")
		s.pool("preferred", "weight: 10")
		s.large("one")
		Expect(savings(false)).To(ContainElement(SatisfyAll(HaveField("Pool", "default"), HaveField("Steps", ContainElement(ContainSubstring("move to NodePool preferred"))))))
	})

	It("fills the room on the pool's own nodes that stay", func() {
		s.pool("default", "")
		s.large("one")
		_, kept := s.node("kept", "default", largePlan, "cpu: 12, memory: 24Gi")
		kept.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		Expect(savings(false)).To(ConsistOf(HaveField("Cost.Hourly", about(s.price(largePlan)))))
	})

	It("adds up the groups of a large pool, and fills the room that stays only once", func() {
		s.pool("default", "")
		for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
			s.node(name, "default", largePlan, "cpu: 12, memory: 21Gi")
			for range 100 {
				s.pod("shop", name, "cpu: 10m", "")
			}
		}
		_, kept := s.node("kept", "default", largePlan, "cpu: 12, memory: 21Gi")
		kept.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		saving := savings(false)[0]
		Expect(saving).To(SatisfyAll(HaveField("From", map[string]int{largePlan: 6}), HaveField("Staying", 1)))
		Expect(lo.Sum(lo.Values(saving.To))).To(BeNumerically(">=", 5), "490 pods need five nodes")
		Expect(saving.Cost.Hourly).To(BeNumerically(">", 4*s.price(largePlan)))
	})

	It("may spend the quota and the limits that the replaced nodes take", func() {
		quotas := simulator.RealQuotas()
		quotas[simulator.QuotaCores] = 16
		s = newSite(simulator.Config{Quotas: quotas})
		s.Launch(s.Claim(s.class, karpv1.NodeSelectorRequirementWithMinValues{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{largePlan}}))
		s.pool("default", "limits: {cpu: 16}")
		s.large("one")
		Expect(savings(false)).To(ConsistOf(HaveField("Cost.Hourly", about(split))))
	})

	It("does not take a recorded discount or currency for a saving", func() {
		s.pool("default", "")
		claim, _, _ := s.large("one")
		record(claim, "20", "SEK")
		Expect(savings(true)).To(ConsistOf(HaveField("Cost.Hourly", about(20*split/s.price(largePlan)))))
	})

	type change = func(*karpv1.NodeClaim, *corev1.Node, *corev1.Pod)
	annotate := func(keys ...string) change {
		return func(_ *karpv1.NodeClaim, node *corev1.Node, _ *corev1.Pod) {
			node.Annotations = lo.SliceToMap(keys, func(key string) (string, string) { return key, "true" })
		}
	}
	DescribeTable("of two nodes, where one", func(apply change, repacked, staying int) {
		s.pool("default", "")
		s.large("one")
		claim, node, pods := s.large("two")
		apply(claim, node, pods[0])
		Expect(savings(false)).To(ConsistOf(SatisfyAll(HaveField("From", map[string]int{largePlan: repacked}), HaveField("Staying", staying),
			HaveField("Cost.Hourly", about(float64(repacked)*split)))))
	},
		Entry("is in its paid hour", annotate(karpv1.DoNotDisruptAnnotationKey, v1alpha1.AnnotationPaidUntil), 2, 0),
		Entry("is protected by its user", annotate(karpv1.DoNotDisruptAnnotationKey), 1, 1),
		Entry("is parked", annotate(karpv1.DoNotDisruptAnnotationKey, v1alpha1.AnnotationPaidUntil, v1alpha1.AnnotationParked), 1, 1),
		Entry("has a protected pod", func(_ *karpv1.NodeClaim, _ *corev1.Node, pod *corev1.Pod) {
			pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		}, 1, 1),
		Entry("has a budget that never allows an eviction", func(*karpv1.NodeClaim, *corev1.Node, *corev1.Pod) {
			add(s, decode[policyv1.PodDisruptionBudget]("metadata: {name: none, namespace: two}, spec: {maxUnavailable: 0, selector: {}}"))
		}, 1, 1),
		Entry("has a pod that fits no new node", func(_ *karpv1.NodeClaim, _ *corev1.Node, pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{"by-hand": "true"}
		}, 1, 1),
		Entry("is being deleted", func(claim *karpv1.NodeClaim, _ *corev1.Node, _ *corev1.Pod) {
			claim.DeletionTimestamp = new(metav1.Now())
		}, 1, 0),
		Entry("is being replaced", func(_ *karpv1.NodeClaim, node *corev1.Node, _ *corev1.Pod) {
			node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
		}, 1, 0),
	)

	DescribeTable("says what would realise it", func(disruption string, packing v1alpha1.Packing, steps ...string) {
		s.class.Spec.Packing = packing
		s.pool("default", fmt.Sprintf("disruption: {%s}", disruption))
		s.large("one")
		Expect(savings(false)[0].Steps).To(HaveExactElements(lo.Map(steps, func(step string, _ int) OmegaMatcher { return ContainSubstring(step) })))
		Expect(s.class.Spec.Packing).To(Equal(packing))
	},
		Entry(nil, "consolidateAfter: 0s", v1alpha1.Packing{}, "packing.split"),
		Entry(nil, "consolidateAfter: 0s", v1alpha1.Packing{Mode: v1alpha1.PackingFewestNodes}, "packing.mode to Cheapest", "packing.split"),
		Entry(nil, "consolidateAfter: 0s", v1alpha1.Packing{Split: true}, "wait for consolidation"),
		Entry(nil, "consolidateAfter: Never, consolidationPolicy: WhenEmpty, budgets: [{nodes: '0'}]", v1alpha1.Packing{Split: true}, "consolidateAfter", "consolidationPolicy", "budgets"),
	)

	It("says so if it runs out of time", func() {
		s.pool("default", "")
		s.large("one")
		ctx, world := s.world()
		ctx, cancel := context.WithTimeout(ctx, 0)
		defer cancel()
		Expect(bill.NewRepacker(world.Planner).Savings(ctx, s.bill(false))).To(ConsistOf(SatisfyAll(HaveField("Err", MatchError("planning took too long")), HaveField("Cost", BeZero()))))
	})

	It("in the controller, waits for its turn and for a change, and leaves other metrics alone", func() {
		s.pool("default", "")
		_, node, pods := s.large("one")
		ctx, world := s.world()
		Expect(world.Cluster.Synced(ctx)).To(BeTrue())
		controller := savingsmetrics.NewController(world.Planner)
		after := func(wait time.Duration) []float64 {
			s.Clock.Step(wait)
			Expect(controller.Reconcile(ctx)).Error().NotTo(HaveOccurred())
			return lo.FlatMap(gathered("repack_hourly_saving"), func(f *dto.MetricFamily, _ int) []float64 {
				return lo.Map(f.GetMetric(), func(m *dto.Metric, _ int) float64 { return m.GetGauge().GetValue() })
			})
		}
		others := func() string { return fmt.Sprint(gathered("^karpenter_(scheduler|upcloud_packing)_")) }
		before := others()
		Expect(after(0)).To(ConsistOf(about(split)))
		Expect(others()).To(Equal(before))

		calls := len(s.Simulator.Calls())
		node.ResourceVersion, pods[0].ResourceVersion = "2", "2"
		Expect(after(time.Hour)).To(ConsistOf(about(split)))
		Expect(s.Simulator.Calls()).To(HaveLen(calls))

		for _, pod := range pods {
			pod.Status.Phase = corev1.PodSucceeded
		}
		Expect(after(time.Minute)).To(ConsistOf(about(split)))
		Expect(after(time.Minute)).To(ConsistOf(about(s.price(largePlan))))

		Expect(s.kube.Replace(&karpv1.NodePoolList{})).To(Succeed())
		Expect(after(0)).To(BeEmpty())
	})
})
