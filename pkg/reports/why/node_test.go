package why_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
)

// site is a scene with one empty node of the small plan.
type site struct {
	*scene
	own   *corev1.Node
	claim *karpv1.NodeClaim
}

func newSite() site {
	s := newScene()
	node, claim := s.node(small)
	return site{s, node, claim}
}

func (s site) busy() *corev1.Pod { return s.running("web", s.own, mostCPUs) }

func (s site) prepay() {
	s.own.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true", v1alpha1.AnnotationPaidUntil: s.Clock.Now().Add(40 * time.Minute).UTC().Format(time.RFC3339)}
}

func (s site) drift() {
	s.claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, v1alpha1.DriftTemplate, "")
}

func (s site) guard() {
	add(s.scene, from[policyv1.PodDisruptionBudget]("{metadata: {name: keep, namespace: shop}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}"))
}

func stays(answer *why.NodeAnswer) []string {
	return lo.Map(answer.Stays, func(reason why.Reason, _ int) string { return told(reason) })
}

var _ = Describe("A node", func() {
	DescribeTable("is still there", func(arrange func(site), patterns ...string) {
		s := newSite()
		arrange(s)
		Expect(stays(s.whyNode(s.claim.Name))).To(HaveExactElements(lo.Map(patterns, func(pattern string, _ int) OmegaMatcher { return MatchRegexp(pattern) })))
	},
		Entry("only until its turn", func(site) {}, `^CanGo: it can go, and will .*: it is empty`),
		Entry("for its paid hour", site.prepay, `^PaidHour: its hour is paid until 20\S+Z \(in (39|40)m\)`, `^CanGo: apart from that it can go: it is empty`),
		Entry("for its paid hour, and after it", func(s site) { s.prepay(); s.busy() }, `^PaidHour`, `^NothingCheaper: nothing cheaper holds its pods: .* 1 of PREMIUM-2xCPU-4GB at`),
		Entry("whatever would be bought for other pods", func(s site) { s.busy(); s.pod("next", mostCPUs) }, `^NothingCheaper: .* would need 1 of PREMIUM-2xCPU-4GB at`),
		Entry("though its server has stopped", func(s site) {
			s.prepay()
			Expect(s.Simulator.StopServer(s.Simulator.Servers()[0].UUID)).To(Succeed())
		}, `^ServerDown: its server's state is stopped`),
		Entry("though its server is gone", func(s site) { Expect(s.Simulator.DeleteServer(s.Simulator.Servers()[0].UUID)).To(Succeed()) }, `^ServerDown: .* deleted`),
		Entry("though the time for its drain is up", func(s site) {
			s.busy()
			s.claim.DeletionTimestamp = new(metav1.NewTime(s.Clock.Now()))
			s.claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey] = s.Clock.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
		}, `^Deleting: .*removed by force since`),
		Entry("though its pods fit elsewhere", func(s site) { s.busy(); s.node(large) },
			`^MovePlanned: .* goes at 20\S+Z \(in 5\dm\): its pods fit on other nodes, which saves 0.0387`),
		Entry("though it is nearly empty", func(s site) { s.running("web", s.own, requesting("cpu: 100m")); s.node(large) },
			`^CanGo: .*its pods fit on other nodes`),
		Entry("though a cheaper plan would do", func(s site) { s.busy(); s.allow(small, "PREMIUM-2xCPU-2GB") }, `^CanGo: .*replaced by 1 of PREMIUM-2xCPU-2GB at`),
		Entry("though it and another could become one", func(s site) {
			other, _ := s.node(small)
			s.busy()
			s.running("more", other, mostCPUs)
			s.allow(small, "PREMIUM-4xCPU-8GB")
			s.pool.Spec.Template.Spec.Requirements = append(s.pool.Spec.Template.Spec.Requirements, rig.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
			s.Simulator.SetPrice("PREMIUM-4xCPU-8GB", "fi-hel1", 1.2*s.Simulator.Price(small, "fi-hel1"))
		}, `^MovePlanned: .*together with claim-\S+, it would be replaced by 1 of PREMIUM-4xCPU-8GB`),
		Entry("for its own annotation", func(s site) { s.own.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" }, `^DoNotDisrupt: .* => kubectl annotate node claim-`, `^CanGo: apart`),
		Entry("for a pod's annotation", func(s site) { s.busy().Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} }, `^PodDoNotDisrupt: .* shop/web`),
		Entry("for a PodDisruptionBudget", func(s site) { s.busy(); s.guard() }, `^PodDisruptionBudget: PodDisruptionBudget shop/keep allows no eviction of pod shop/web`),
		Entry("for a waiting pod", func(s site) { s.pod("next", oneCPU) }, `^Nominated: .*shop/next`, `^CanGo: apart`),
		Entry("for a budget", func(s site) {
			s.pool.Spec.Disruption.Budgets = *from[[]karpv1.Budget](`[{nodes: "0", reasons: [Drifted]}, {nodes: "5"}, {nodes: "0", reasons: [Empty]}]`)
		}, `^Budget: .*\(nodes: "0"\) lets no node go as Empty now => raise spec.disruption.budgets\[2\]`, `^CanGo: apart`),
		Entry("for a budget whose schedule cannot be read", func(s site) {
			s.pool.Spec.Disruption.Budgets = *from[[]karpv1.Budget](`[{nodes: "5"}, {nodes: "0", reasons: [Drifted], schedule: "0 3 * * sat-sun", duration: 1h}]`)
		}, `^Budget: .*budgets\[1\].schedule "0 3 \* \* sat-sun" cannot be read .*=> .*"sat,sun"`, `^CanGo: apart`),
		Entry("for a budget that another node uses up", func(s site) {
			s.pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "1"}}
			other, _ := s.node(small)
			other.Status.Conditions[0].Status = corev1.ConditionUnknown
		}, `^Budget: .*1 node already leaving or not Ready`, `^CanGo: apart`),
		Entry("for consolidateAfter", func(s site) {
			s.pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("30m")
			s.claim.Status.LastPodEventTime = metav1.NewTime(s.Clock.Now().Add(-10 * time.Minute))
			Expect(s.claim.StatusConditions().Clear(karpv1.ConditionTypeConsolidatable)).To(Succeed())
		}, `^ConsolidateAfter: .*\(in 20m\)`, `^CanGo: apart`),
		Entry("for consolidateAfter: Never", func(s site) { s.pool.Spec.Disruption.ConsolidateAfter.Duration = nil }, `^Policy: .*Never`),
		Entry("for the policy", func(s site) {
			s.busy()
			s.pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty
		}, `^Policy: .*only empty nodes.* shop/web`),
		Entry("for a static NodePool", func(s site) { s.pool.Spec.Replicas = new(int64(1)) }, `^Static`),
		Entry("for a pod with no other place", func(s site) { s.busy(); s.allow("PREMIUM-1xCPU-2GB") }, `^NoPlaceForPod: pod shop/web .*needs 1.5 CPUs; .* => allow a plan`),
		Entry("until its drift is acted on", func(s site) { s.busy(); s.drift(); s.pool.Spec.Disruption.ConsolidateAfter.Duration = nil },
			`^CanGo: .*drifted \(TemplateDrift\), and it would be replaced by 1 of PREMIUM-2xCPU-4GB`),
		Entry("though drifted, as the cap allows nothing dearer", func(s site) { s.busy(); s.drift(); s.allow(large); capped("0.05")(s.scene) }, `^SpendCap: its replacement would cost more`),
		Entry("until its replacement is ready", func(s site) {
			s.claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDisruptionReason, "Drifted", "")
			s.launch(small).Annotations[purchase.Annotation] = `{"reason": "Drifted", "replaces": {"count": 1, "first": ["` + s.own.Name + `"]}}`
		}, `^BeingReplaced: .*\(Drifted\), and is drained once NodeClaim claim-\S+ is ready`),
		Entry("as its drain is held up", func(s site) { s.busy(); s.guard(); s.claim.DeletionTimestamp = new(metav1.NewTime(s.Clock.Now())) },
			`^Deleting: .* 1 pod left \(shop/web\)`, `^PodDisruptionBudget`),
		Entry("as it is parked", func(s site) {
			s.claim.Annotations[v1alpha1.AnnotationInterruptionHeld] = "the UpCloud account has no credits"
		}, `^Parked: .*no credits`),
		Entry("as it is quarantined", func(s site) { s.claim.Annotations[v1alpha1.AnnotationQuarantined] = "true" }, `^Quarantined`),
		Entry("as it is not ready for pods yet", func(s site) {
			delete(s.own.Labels, karpv1.NodeInitializedLabelKey)
			s.claim.StatusConditions().SetUnknownWithReason(karpv1.ConditionTypeInitialized, "NodeNotReady", "Node status is NotReady")
		}, `^NotInitialized: .*NotReady => .*network plugin`),
		Entry("as it is still opening", func(s site) {
			delete(s.own.Labels, karpv1.NodeInitializedLabelKey)
			s.claim.StatusConditions().SetUnknownWithReason(karpv1.ConditionTypeInitialized, "KnownEphemeralTaintsExist", "a taint")
			s.own.Spec.Taints = []corev1.Taint{{Key: v1alpha1.TaintReserved, Effect: corev1.TaintEffectNoSchedule}}
			s.own.Annotations = map[string]string{v1alpha1.AnnotationWaitingFor: "a pod of DaemonSet a/b to be bound"}
		}, `^NotInitialized: .*it waits for a pod of DaemonSet a/b to be bound => wait`),
		Entry("as it has lost its NodeClaim", func(s site) { s.objects = lo.Without(s.objects, client.Object(s.claim)) }, `^Orphan`),
	)

	DescribeTable("was bought", func(record, pattern string) {
		s := newSite()
		s.claim.Annotations[purchase.Annotation] = record
		answer := s.whyNode(s.own.Name)
		Expect(told(answer.Bought.Reason)).To(MatchRegexp(pattern))
		Expect(answer).To(SatisfyAll(HaveField("Plan", small), HaveField("Currency", "EUR"), HaveField("HourlyPrice", BeNumerically(">", 0)), HaveField("Server", BeNil())))
	},
		Entry(nil, `{"reason":"Pods","pods":{"count":5,"first":["a/b"]},"fleet":{"nodes":2,"pods":9,"price":0.05},"plain":{"nodes":1,"pods":9,"price":0.08}}`,
			`^ForPods: for 5 pending pods \(a/b and 4 more\). That purchase was 2 nodes at 0.0500 EUR an hour; plain Karpenter would have bought 1 at 0.0800 =>`),
		Entry(nil, `{"reason":"Pods","pods":{"count":1,"first":["a/b"]},"replaces":{"count":1,"first":["old"]}}`, `for 1 pod \(a/b\), when old had to be drained =>`),
		Entry(nil, `{"reason":"Drifted","drift":"ZoneDrift","replaces":{"count":1,"first":["old"]}}`, `^Replacement: to replace old, which had drifted \(ZoneDrift\)`),
		Entry(nil, `{"reason":"Underutilized","replacedPrice":0.2,"replaces":{"count":1,"first":["old"]}}`, `^Replacement: .*0.2000 EUR`),
		Entry(nil, "", `^NoRecord`),
		Entry(nil, `{"reason": 7}`, `^NoRecord`),
	)

	It("says when it is not ours", func() {
		s := newScene()
		add(s, from[corev1.Node]("{metadata: {name: group-1}}"))
		Expect(s.whyNode("group-1")).To(SatisfyAll(HaveField("Bought", BeNil()), HaveField("Stays", HaveExactElements(HaveField("Code", why.NotOurs)))))
	})

	It("offers the nearest name for one that does not exist", func() {
		s := newSite()
		ctx, config := s.open()
		Expect(config.Node(ctx, s.own.Name+"x")).Error().To(MatchError(ContainSubstring("the nearest name is " + s.own.Name)))
	})
})

var _ = Describe("A server that never joined", func() {
	It("is found by its hostname, with its state, its addresses and its log", func() {
		s := newScene()
		s.Edit(s.class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.HostnamePrefix = "prod" })
		claim := s.launch(small)
		s.class.Spec.LoginUser = &v1alpha1.LoginUser{Username: "ops", SSHKeys: []string{"key"}}
		server := s.Simulator.Servers()[0]
		Expect(s.Simulator.StopServer(server.UUID)).To(Succeed())
		answer := s.whyNode("prod-" + claim.Name)
		Expect(stays(answer)).To(HaveExactElements(MatchRegexp(`^NotJoined: .*gives up on it at \S+ \(in 1[45]m\)`)))
		Expect(answer.Server).To(SatisfyAll(HaveField("UUID", server.UUID), HaveField("State", "stopped"), HaveField("Addresses", Not(BeEmpty())),
			HaveField("Access", MatchRegexp(`^ssh ops@\d+\.`)), HaveField("Logs", HaveExactElements("/var/log/cloud-init-output.log"))))
	})

	DescribeTable("names the log of its kind of cluster, also with no token", func(bootstrap, log string) {
		s := newScene()
		claim := s.launch(small)
		s.class.Spec.Bootstrap, s.noToken = from[v1alpha1.Bootstrap](bootstrap), true
		Expect(s.whyNode(claim.Name).Server).To(SatisfyAll(HaveField("Logs", ContainElement(log)), HaveField("State", ""), HaveField("Unread", ContainSubstring("UPCLOUD_TOKEN"))))
		Expect(s.Simulator.Calls()).To(BeEmpty())
	},
		Entry(nil, "uks: {}", "journalctl -u kubelet"), Entry(nil, "rke2: {}", "journalctl -u rke2-agent"), Entry(nil, "talos: {}", "talosctl --nodes ADDRESS logs kubelet"),
	)

	It("says when the server is gone", func() {
		s := newScene()
		claim := s.launch(small)
		Expect(s.Simulator.DeleteServer(s.Simulator.Servers()[0].UUID)).To(Succeed())
		Expect(s.whyNode(claim.Name).Server.State).To(Equal("deleted"))
	})
})
