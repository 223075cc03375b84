package replacement_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// nodeCount keeps whole NodeClaims, which run to megabytes, out of a failure's message.
func nodeCount(plan packing.Plan) int { return len(plan.Chosen.NewNodeClaims) }

// onePass runs core's controller with new methods, and returns the commands that it has started.
func onePass(r *corerig.Rig) []*disruption.Command {
	GinkgoHelper()
	provisioner := r.ProvisionerFor(r.API)
	queue := disruption.NewQueue(r.API, r.Events, r.State, r.Clock, provisioner, nodepoolbackoff.NewState(r.Clock))
	methods := replacement.NewMethods(r.Context, replacement.Config{
		Planner: r.Planner, Provisioner: provisioner, ProvisionerFor: r.ProvisionerFor, Queue: queue, Recorder: r.Events,
	})
	controller := disruption.NewController(r.Context, r.Clock, r.API, provisioner, r.Cloud, r.Events, r.State, queue, nil,
		disruption.WithMethods(methods.All...))
	Expect(controller.Reconcile(r.Context)).Error().NotTo(HaveOccurred())
	return queue.GetCommands()
}

var _ = Describe("At a limit on the number of servers", func() {
	var r *corerig.Rig
	// full are three small nodes with no room left, whose pods are labelled app=web.
	var full []string

	addresses := func(limit int) {
		r.Simulator.SetQuota(simulator.QuotaPublicIPv4, limit)
		Expect(r.InstanceTypes.Quota.Refresh(r.Context)).To(Succeed())
	}
	budget := func(nodes string) {
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = nodes })
	}
	annotate := func(annotations map[string]string, nodes ...string) {
		for _, name := range nodes {
			r.EditNode(name, func(node *corev1.Node) { node.Annotations = annotations })
		}
	}
	prepaid := map[string]string{karpv1.DoNotDisruptAnnotationKey: "true", v1alpha1.AnnotationPaidUntil: "2030-01-01T00:00:00Z"}
	// round plans as provisioning does, and buys nothing.
	round := func() packing.Plan {
		GinkgoHelper()
		pods := lo.Must(r.ProvisionerFor(r.API).GetPendingPods(r.Context))
		return lo.Must(r.Planner.Repack(r.Context, packing.Request{Pods: pods, PodsWait: true, FreeLimits: true}))
	}
	merges := func(nodes, replacements int) OmegaMatcher {
		return ConsistOf(And(HaveField("Candidates", HaveLen(nodes)), HaveField("Replacements", HaveLen(replacements))))
	}
	podsOfBought := func() []string {
		record, _ := purchase.Of(r.Bought()[0])
		return record.Pods.First
	}

	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{})
		full = lo.Times(3, func(i int) string {
			node := r.Node(corerig.Small)
			r.Pod(fmt.Sprint("web-", i), "700m", node, func(pod *corev1.Pod) { pod.Labels = map[string]string{"app": "web"} })
			return node
		})
	})

	It("the last address goes to a node that replaces two, and takes the waiting pod too", func() {
		addresses(4)
		r.Pod("new", "700m", "")
		Expect(round().Chosen.NewNodeClaims).To(BeEmpty())
		Expect(onePass(r)).To(merges(2, 1))
		Expect(podsOfBought()).To(And(HaveLen(3), ContainElement("default/new")))
	})

	It("nodes are merged for a pod that needs a server to itself", func() {
		addresses(4)
		r.Pod("new", "3500m", "")
		round()
		Expect(onePass(r)).To(merges(2, 1))
		Expect(podsOfBought()).To(HaveLen(2))
	})

	It("a budget of one node buys room for the pods of two", func() {
		addresses(4)
		budget("1")
		r.Pod("new", "3500m", "")
		round()
		Expect(onePass(r)).To(merges(1, 1))
		Expect(podsOfBought()).To(HaveLen(2))
	})

	It("a batch gets all the addresses but the last", func() {
		addresses(6)
		lo.Times(4, func(i int) *corev1.Pod { return r.Pod(fmt.Sprint("new-", i), "3500m", "") })
		plan := round()
		Expect(nodeCount(plan)).To(Equal(2))
		Expect(lo.Values(plan.Chosen.PodErrors)).To(And(HaveLen(2), HaveEach(MatchError(ContainSubstring("last public IPv4 address")))))
	})

	It("prepaid nodes are merged once they are released", func() {
		addresses(4)
		annotate(prepaid, full...)
		r.Pod("new", "700m", "")
		round()
		Expect(onePass(r)).To(BeEmpty())
		annotate(nil, r.Planner.Shortage().Nodes()...)
		Expect(onePass(r)).To(merges(2, 1))
	})

	DescribeTable("the waiting pod gets the last address", func(prevent func()) {
		addresses(4)
		r.Pod("new", "700m", "")
		prevent()
		Expect(nodeCount(round())).To(Equal(1))
		Expect(onePass(r)).To(BeEmpty())
	},
		Entry("if the budget allows nothing", func() { budget("0") }),
		Entry("if only empty nodes may go", func() {
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty
			})
		}),
		Entry("if no node may go", func() {
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("Never")
			})
		}),
		Entry("if the nodes have do-not-disrupt", func() {
			annotate(map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}, full[1:]...)
		}),
		Entry("if a PodDisruptionBudget allows no eviction", func() {
			Expect(r.API.Create(r.Context, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
			})).To(Succeed())
		}),
		Entry("if no plan holds the pods of two nodes", func() {
			r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements[0].Values = []string{corerig.Small} })
		}),
		Entry("with FewestNodes", func() {
			r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Packing.Mode = v1alpha1.PackingFewestNodes })
		}),
		Entry("if a node is giving up its own", func() { r.Drain(full[0]) }),
		Entry("if no merge has begun for a long time", func() { r.Clock.Step(time.Hour) }),
	)

	It("with no address left, a node goes whose pods fit on another", func() {
		r.Pod("roomy", "2", r.Node(corerig.Large))
		addresses(4)
		r.Pod("new", "3500m", "")
		Expect(round().Shortage.Limit.Description).To(Equal("the account's quota of 4 public IPv4 addresses"))
		Expect(onePass(r)).To(merges(1, 0))
	})

	It("with no address left and no spare room, no pod is stopped", func() {
		addresses(3)
		r.Pod("new", "700m", "")
		Expect(round().Shortage.Ending()).To(BeFalse())
		Expect(onePass(r)).To(BeEmpty())
	})

	DescribeTable("as many empty prepaid nodes are released as pods need, and no nodes are merged", func(limit func()) {
		empty := lo.Times(4, func(int) string { return r.Node(corerig.Small) })
		annotate(prepaid, empty...)
		limit()
		r.Pod("new", "3500m", "")
		round()
		released := r.Planner.Shortage().Nodes()
		Expect(released).To(ConsistOf(BeElementOf(empty)))
		r.Drain(released[0])
		round()
		Expect(r.Planner.Shortage().Nodes()).To(BeEmpty())
	},
		Entry("for addresses", func() { addresses(7) }),
		Entry("for cores", func() {
			r.Simulator.SetQuota(simulator.QuotaCores, 10)
			Expect(r.InstanceTypes.Quota.Refresh(r.Context)).To(Succeed())
		}),
		Entry("for the NodePool's CPUs", func() {
			r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse("10")} })
		}),
	)

	It("nothing is freed for a pod that no server would hold", func() {
		annotate(prepaid, r.Node(corerig.Small))
		addresses(4)
		r.Pod("huge", "64", "")
		Expect(round().Shortage).To(BeNil())
	})

	It("nodes are merged for a pod that waits at the NodePool's limit", func() {
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("3")} })
		r.Pod("new", "700m", "")
		round()
		Expect(onePass(r)).To(merges(2, 1))
	})

	It("a soft spread gives way to a waiting pod", func() {
		for i := range 3 {
			r.Pod(fmt.Sprint("spread-", i), "10m", full[i], softSpread, func(pod *corev1.Pod) { pod.Labels["app"] = "spread" })
		}
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("3")} })
		r.Pod("new", "700m", "")
		round()
		Expect(onePass(r)).To(merges(2, 1))
	})

	DescribeTable("waiting pods take no running pod's place", func(cpus []string, commands OmegaMatcher, bought int) {
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("3")} })
		for i, cpu := range cpus {
			r.Pod(fmt.Sprint("new-", i), cpu, "", func(pod *corev1.Pod) {
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: cpu, UID: types.UID(cpu), Controller: new(true)}}
			})
		}
		round()
		started := onePass(r)
		Expect(started).To(commands)
		Expect(lo.SumBy(started, func(command *disruption.Command) int { return len(command.Replacements[0].Pods) })).To(Equal(bought))
	},
		Entry("when they would fill any new node", slices.Repeat([]string{"700m"}, 10), BeEmpty(), 0),
		Entry("when only some fit the new node", []string{"250m", "3500m"}, merges(2, 1), 3),
	)

	DescribeTable("consolidation shrinks a node with spare room", func(limit int, commands OmegaMatcher) {
		for i := range 3 {
			r.Pod(fmt.Sprint("big-", i), "3500m", r.Node(corerig.Large))
		}
		r.Pod("lone", "700m", r.Node(corerig.Large, consolidatable))
		addresses(limit)
		Expect(onePass(r)).To(commands)
	},
		Entry("far from the quota", 100, merges(1, 1)),
		Entry("but not near it", 8, BeEmpty()),
	)
})
