package provisioning_test

import (
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

func ownedBy(kind string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Labels = map[string]string{"app": kind}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "agent", Controller: new(true)}}
	}
}

var _ = Describe("A DaemonSet's pod that lacks room", func() {
	var r *corerig.Rig
	// node has 3.9 CPUs.
	var node string
	replica := ownedBy("ReplicaSet")
	undisturbed := func(pod *corev1.Pod) { pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} }

	round := func() {
		GinkgoHelper()
		controller := provisioning.NewController(r.ProvisionerFor(r.API), r.Planner, provisioning.NewTriggers(r.Clock, r.State), r.Events)
		Expect(controller.Provision(r.Context)).Error().NotTo(HaveOccurred())
	}
	addDaemonSet := func(cpu string, selector map[string]string, nodes ...string) {
		set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "agent"}}
		for _, name := range nodes {
			r.Pod("agent-"+name, cpu, "", ownedBy("DaemonSet"), func(pod *corev1.Pod) {
				pod.Spec.NodeSelector = selector
				set.Spec.Template.Spec = *pod.Spec.DeepCopy()
				field := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn,
					Values: []string{name}}
				terms := []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{field}}}
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
				}}
			})
		}
		Expect(r.API.Create(r.Context, set)).To(Succeed())
	}
	// fill adds pods named after their requests, and returns a function that lists those of them that are gone.
	fill := func(node string, change func(*corev1.Pod), cpus ...string) func() []string {
		pods := lo.Map(cpus, func(cpu string, i int) *corev1.Pod {
			return r.Pod(fmt.Sprint(node, "-", i, "-", cpu), cpu, node, replica, change)
		})
		return func() []string {
			return lo.FilterMap(pods, func(pod *corev1.Pod, i int) (string, bool) {
				return cpus[i], r.API.Get(r.Context, client.ObjectKeyFromObject(pod), &corev1.Pod{}) != nil
			})
		}
	}
	cordoned := func(name string) bool { return r.EditNode(name, func(*corev1.Node) {}).Spec.Unschedulable }
	budget := func(nodes string) {
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = nodes })
	}
	// blockEvictions adds a PodDisruptionBudget of three pods that has allowed no eviction for some time.
	blockEvictions := func(desired int32, since time.Duration) {
		pdb := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
		pdb.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "ReplicaSet"}}
		Expect(r.API.Create(r.Context, pdb)).To(Succeed())
		pdb.Status = policyv1.PodDisruptionBudgetStatus{ExpectedPods: 3, DesiredHealthy: desired, Conditions: []metav1.Condition{
			{Type: policyv1.DisruptionAllowedCondition, LastTransitionTime: metav1.NewTime(r.Clock.Now().Add(-since))},
		}}
		Expect(r.API.Status().Update(r.Context, pdb)).To(Succeed())
	}
	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{})
		node = r.Node(corerig.Large)
	})

	It("has a node bought for the pod that must leave, which runs on meanwhile", func() {
		evicted := fill(node, replica, "2", "1", "800m")
		addDaemonSet("500m", nil, node)
		round()
		Expect(r.Bought()).To(HaveLen(1))
		record, _ := purchase.Of(r.Bought()[0])
		Expect(record.Pods.First).To(ConsistOf(HaveSuffix("-800m")))
		Expect(evicted()).To(BeEmpty())
		Expect(cordoned(node)).To(BeFalse())
	})

	DescribeTable("gets it from the fewest and smallest pods, once another node runs", func(cpu string, expected ...string) {
		evicted := fill(node, replica, "1800m", "1", "600m", "300m", "100m")
		r.Node(corerig.Large)
		addDaemonSet(cpu, nil, node)
		round()
		Expect(evicted()).To(ConsistOf(expected))
		Expect(cordoned(node)).To(BeTrue())
		Expect(r.Bought()).To(BeEmpty())
	},
		Entry(nil, "150m", "100m"),
		Entry(nil, "600m", "600m"),
		Entry(nil, "1950m", "1800m", "100m"),
	)

	DescribeTable("passes over a pod", func(change func(*corev1.Pod)) {
		spared := fill(node, change, "800m")
		r.Pod("other", "3", node, replica)
		r.Node(corerig.Large)
		addDaemonSet("500m", nil, node)
		round()
		Expect(spared()).To(BeEmpty())
		Expect(r.Events.Reasons("other")).To(ContainElement("Evicted"))
	},
		Entry("with do-not-disrupt", undisturbed),
		Entry("with no controller", func(pod *corev1.Pod) { pod.OwnerReferences = nil }),
		Entry("of a higher priority", func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(10)) }),
		Entry("of a StatefulSet", ownedBy("StatefulSet")),
		Entry("that can run nowhere else", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node} }),
	)

	DescribeTable("has nothing bought or evicted, and is told why,", func(prevent func()) {
		evicted := fill(node, replica, "2", "1", "800m")
		addDaemonSet("500m", nil, node)
		prevent()
		round()
		Expect(r.Bought()).To(BeEmpty())
		Expect(evicted()).To(BeEmpty())
		Expect(r.Events.Reasons("agent-" + node)).To(ConsistOf("NoRoom"))
	},
		Entry("if the budget allows nothing", func() { budget("0") }),
		Entry("if a PodDisruptionBudget needs every pod", func() { blockEvictions(3, 0) }),
		Entry("if one has long been waiting for a pod", func() { blockEvictions(2, time.Hour) }),
		Entry("if the node has do-not-disrupt", func() {
			r.EditNode(node, func(node *corev1.Node) {
				node.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
			})
		}),
		Entry("if the node is cordoned", func() { r.EditNode(node, func(node *corev1.Node) { node.Spec.Unschedulable = true }) }),
		Entry("at the NodePool's limit", func() {
			r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse("4")} })
		}),
		Entry("at a spend cap", func() { r.Cap("0") }),
	)

	It("keeps the other node while a PodDisruptionBudget waits for a pod to come back", func() {
		evicted := fill(node, replica, "2", "1", "800m")
		other := r.Node(corerig.Large)
		addDaemonSet("500m", nil, node)
		blockEvictions(2, time.Minute)
		round()
		Expect(evicted()).To(BeEmpty())
		Expect(cordoned(node)).To(BeFalse())
		Expect(r.State.IsNodeNominated(r.EditNode(other, func(*corev1.Node) {}).Spec.ProviderID)).To(BeTrue())
	})

	It("has no node cordoned for an eviction that would be refused", func() {
		fill(node, replica, "3", "800m")
		r.Node(corerig.Large)
		addDaemonSet("500m", nil, node)
		r.EvictionError = errors.New("denied by a webhook")
		round()
		Expect(cordoned(node)).To(BeFalse())
		r.EvictionError = nil
		round()
		Expect(cordoned(node)).To(BeTrue())
	})

	DescribeTable("has no empty node deleted", func(cpu string, prepare func(small string)) {
		small := r.Node(corerig.Small)
		prepare(small)
		addDaemonSet(cpu, nil, small)
		round()
		Expect(r.Events.Reasons("agent-" + small)).To(ConsistOf("NoRoom"))
		Expect(r.Events.Reasons(small)).NotTo(ContainElement("TooSmall"))
	},
		Entry("if it fits no plan", "500", func(string) {}),
		Entry("if another DaemonSet's pod has do-not-disrupt", "1500m", func(small string) {
			r.Pod("kept", "10m", small, ownedBy("DaemonSet"), undisturbed)
		}),
		Entry("if the node reports less than its plan has", "500m", func(small string) {
			node := r.EditNode(small, func(*corev1.Node) {})
			node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("100m")
			Expect(r.API.Status().Update(r.Context, node)).To(Succeed())
			Expect(r.State.UpdateNode(r.Context, node)).To(Succeed())
		}),
	)

	It("gets it on a prepaid node", func() {
		evicted := fill(node, replica, "3", "800m")
		r.EditNode(node, func(node *corev1.Node) {
			node.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true",
				v1alpha1.AnnotationPaidUntil: "2030-01-01T00:00:00Z"}
		})
		r.Node(corerig.Large)
		addDaemonSet("500m", nil, node)
		round()
		Expect(evicted()).To(ConsistOf("800m"))
	})

	It("gets it on no more nodes at a time than the budget allows", func() {
		nodes := []string{node, r.Node(corerig.Large), r.Node(corerig.Large)}
		for _, name := range nodes {
			fill(name, replica, "3", "800m")
		}
		r.Node(corerig.Large)
		addDaemonSet("500m", nil, nodes...)
		budget("2")
		for range 2 {
			round()
			Expect(lo.CountBy(nodes, cordoned)).To(Equal(2))
		}
	})

	DescribeTable("has a node deleted that is too small even when empty",
		func(selector map[string]string, change func(*corev1.Pod), deleted bool) {
			small := r.Node(corerig.Small)
			fill(small, change, "500m")
			addDaemonSet("1500m", selector, small)
			round()
			claim := &karpv1.NodeClaim{}
			err := r.API.Get(r.Context, client.ObjectKey{Name: small}, claim)
			Expect(err != nil || !claim.DeletionTimestamp.IsZero()).To(Equal(deleted))
		},
		Entry("once its pods have a place", nil, replica, true),
		Entry("but not with a pod that must stay", nil, undisturbed, false),
		Entry("nor if the next could be as small", map[string]string{"example.com/by-hand": "true"}, replica, false),
	)
})
