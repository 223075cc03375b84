package why_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
)

func ownedBy(kind, name string, pod *corev1.Pod) *corev1.Pod {
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
	return pod
}

var _ = Describe("Among many NodePools", func() {
	DescribeTable("the real cause comes first, and those not meant for the pod stand apart", func(spec, cause string, relevant ...string) {
		s := newScene()
		s.limit(corev1.ResourceCPU, "0")
		for name, taint := range map[string]string{"database": "database", "gpu": "nvidia.com/gpu", "web": "web"} {
			pool := s.addPool(name, lo.Ternary(name == "gpu", gpu, small))
			pool.Spec.Weight, pool.Spec.Template.Spec.Taints = new(int32(10)),
				[]corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
		}
		answer := s.whyPod(s.pod("web", spec))
		Expect(answer.Cause().Message).To(HavePrefix(cause))
		shown, _ := why.Relevant(answer.NodePools)
		Expect(lo.Map(shown, func(pool why.PoolAnswer, _ int) string { return pool.NodePool })).To(Equal(relevant))
	},
		Entry("for an ordinary pod", oneCPU, "NodePool default: its limit", "default"),
		Entry("for one that selects a pool and lacks its toleration", oneCPU+", nodeSelector: {karpenter.sh/nodepool: web}",
			"NodePool web: the pod does not tolerate", "web"),
		Entry("for one that asks for a GPU", requesting("nvidia.com/gpu: 1"), "NodePool gpu: the pod does not tolerate", "gpu", "default"),
		Entry("for one whose selector fits none", oneCPU+", nodeSelector: {team: shop}", "NodePool default: selects team=shop", "default"),
	)
})

var _ = Describe("A workload", func() {
	web := func(text string) client.Object {
		return from[appsv1.Deployment]("{metadata: {name: web, namespace: shop}, " + text + "}")
	}
	job := func(text string) client.Object {
		return from[batchv1.Job]("{metadata: {name: web, namespace: shop, uid: job}, " + text + "}")
	}
	runs := func(s *scene) *corev1.Pod {
		node, _ := s.node(small)
		pod := ownedBy("ReplicaSet", "web-5d", s.running("runs", node, mostCPUs))
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue,
			LastTransitionTime: metav1.Now()}}
		return pod
	}
	DescribeTable("is explained", func(object client.Object, arrange func(*scene), pattern string) {
		s := newScene()
		arrange(s)
		ctx, config := s.open()
		refusal := corev1.Event{InvolvedObject: corev1.ObjectReference{UID: "job"}, Message: "exceeded quota: jobs"}
		answer, err := config.Workload(ctx, object, []corev1.Event{refusal})
		Expect(err).NotTo(HaveOccurred())
		Expect(told(answer.Reason)).To(MatchRegexp(pattern))
	},
		Entry("that runs", web(""), func(s *scene) { runs(s) }, `^Running: nothing waits`),
		Entry("with no replicas", web("spec: {replicas: 0}"), func(*scene) {}, `^NoPodsAsked`),
		Entry("whose pods wait at a limit", web("spec: {replicas: 3}"), func(s *scene) {
			runs(s)
			s.limit(corev1.ResourceCPU, "2")
			ownedBy("ReplicaSet", "web-5d", s.pod("a", mostCPUs))
			ownedBy("ReplicaSet", "web-5d", s.pod("b", mostCPUs))
			s.pod("another", mostCPUs)
		}, `^Limit: no node yet for 2 pods: NodePool default: its limit is 2 CPUs .* => raise spec.limits.cpu`),
		Entry("whose image cannot be pulled", web(""), func(s *scene) {
			runs(s).Status = *from[corev1.PodStatus]("{phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: " +
				"ImagePullBackOff}}}]}")
		}, `^NotStarted: its pods have nodes, .*ImagePullBackOff`),
		Entry("whose pods are refused", web("status: {conditions: [{type: ReplicaFailure, status: 'True', message: 'exceeded quota: "+
			"cpu'}]}"), func(*scene) {},
			`^NotCreated: .*exceeded quota: cpu`),
		Entry("a Job whose pods are refused", job(""), func(*scene) {}, `^NotCreated: .*exceeded quota: jobs`),
		Entry("a Job that gets a node", job(""), func(s *scene) { ownedBy("Job", "web", s.pod("a", oneCPU)) },
			`^WillLaunch: no node yet for 1 pod`),
		Entry("a Job that is suspended", job("spec: {suspend: true}"), func(*scene) {}, `^NoPodsAsked: it is suspended`),
		Entry("a Job that failed", job("status: {conditions: [{type: Failed, status: 'True', message: too slow}]}"), func(*scene) {},
			`^Finished: .*Failed.*too slow`),
	)
})

var _ = Describe("A NodePool", func() {
	ask := func(s site) *why.NodePoolAnswer {
		GinkgoHelper()
		ctx, config := s.open()
		Expect(config.NodePool(ctx, "defaulx")).Error().To(MatchError(ContainSubstring("try default")))
		return lo.Must(config.NodePool(ctx, "default"))
	}

	It("says what it would buy, whatever its taints", func() {
		s := newSite()
		s.pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}
		s.pod("stranger", oneCPU)
		Expect(ask(s)).To(SatisfyAll(HaveField("Verdict", why.Yes), HaveField("Plan", small), HaveField("Nodes", 1),
			HaveField("Waiting", BeEmpty()),
			HaveField("Stays", BeEmpty()), HaveField("Roll", BeNil())))
	})

	It("says why it neither grows nor shrinks, who waits, and how far its roll is", func() {
		s := newSite()
		s.busy()
		s.drift()
		s.limit(corev1.ResourceCPU, "2")
		s.pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0"}}
		s.pod("more", mostCPUs)
		Expect(ask(s)).To(SatisfyAll(HaveField("Code", why.Limit), HaveField("Waiting", HaveLen(1)), HaveField("Roll.Drifted", 1),
			HaveField("Stays", ConsistOf(HaveField("Message", ContainSubstring("lets no node go as Drifted"))))))
	})
})

var _ = Describe("A node's past", func() {
	It("has the field of its NodePool that drifted, even while something holds the node", func() {
		s := newSite()
		s.busy()
		s.guard()
		s.claim.Annotations = lo.Assign(s.claim.Annotations,
			map[string]string{karpv1.NodePoolHashAnnotationKey: "1", karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion})
		s.claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "NodePoolDrifted", "NodePoolDrifted")
		s.pool.Spec.Template.Labels = map[string]string{"team": "shop"}
		Expect(s.whyNode(s.claim.Name).Drift).To(Equal("a new node would differ in its NodePool's spec.template.metadata.labels"))
	})

	It("has the plan that was sold out at its launch", func() {
		s := newScene()
		s.Simulator.SetSoldOut(small, rig.ClusterZone, true)
		claim := s.Claim(s.class, rig.In(corev1.LabelInstanceTypeStable, small, large))
		s.Launch(claim)
		Expect(s.Kube.Delete(context.Background(), claim)).To(Succeed())
		Expect(s.launch(large).Annotations).NotTo(HaveKey(v1alpha1.AnnotationPassedOver), "that plan was not allowed")
		Expect(s.whyNode(add(s, claim).Name).Bought.Message).To(MatchRegexp(`At its launch it could not have ` +
			`plan ` + small + ` in fi-hel1 \(\w+\)$`))
	})

	It("has when and why it went, and what came in its place", func() {
		s := newSite()
		s.claim.Annotations[purchase.Annotation] = `{"reason": "Drifted", "drift": "TemplateDrift", "replaces": {"count": 2, ` +
			`"first": ["old", "unrecorded"]}}`
		ctx, config := s.open()
		went := s.Clock.Now().Add(-3 * time.Hour)
		config.Departures = []departure.Entry{{Node: "old", NodeClaim: "old-claim", Created: went.Add(-5 * time.Hour), Deleted: went,
			Cause: "it was empty"}}
		Expect(stays(lo.Must(config.Node(ctx, "old-claim")))).To(ConsistOf(MatchRegexp(`^Gone: it went at \S+ \(3h.* ago\), after 5h, ` +
			`because it was empty. In its place came ` + s.claim.Name)))
		Expect(stays(lo.Must(config.Node(ctx, "unrecorded")))).To(ConsistOf(ContainSubstring("which had drifted (TemplateDrift)")))
	})
})
