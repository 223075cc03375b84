package replacement_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

var _ = Describe("A move", func() {
	// Three of poor cost 0.2322 an hour, and hold what one of good does for 0.1540.
	const poor, good = "PREMIUM-4xCPU-8GB", "CLOUDNATIVE-12xCPU-24GB"
	// untilDue is from a server's creation until its next hour is decided.
	const untilDue = 58 * time.Minute
	var r *corerig.Rig
	var queue *disruption.Queue
	var controller *disruption.Controller

	allow := func(plans ...string) {
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements[0].Values = plans })
	}
	pass := func() []*disruption.Command {
		GinkgoHelper()
		r.State.MarkUnconsolidated()
		Expect(controller.Reconcile(r.Context)).Error().NotTo(HaveOccurred())
		return queue.GetCommands()
	}
	removing := func(nodes ...string) OmegaMatcher { return ConsistOf(HaveField("SourceNodeNames()", ConsistOf(nodes))) }
	filled := func(plan string, cpus ...string) string {
		node := r.Node(plan, consolidatable)
		for i, cpu := range cpus {
			r.Pod(fmt.Sprint(node, "-", i), cpu, node)
		}
		return node
	}
	// poorFleet has three full nodes, whose hours end ten minutes apart. The first is due, after two steady hours.
	poorFleet := func() []string {
		allow(poor, good)
		nodes := lo.Times(3, func(int) string {
			defer r.Clock.Step(10 * time.Minute)
			return filled(poor, "1800m", "1800m")
		})
		r.Clock.Step(2*time.Hour + untilDue - 30*time.Minute)
		return nodes
	}
	prepay := func(node string) {
		r.EditNode(node, func(node *corev1.Node) {
			node.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true", v1alpha1.AnnotationPaidUntil: "later"}
		})
	}

	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{})
		core := r.ProvisionerFor(r.API)
		queue = replacement.NewQueue(r.Planner, core, r.Events, nodepoolbackoff.NewState(r.Clock))
		methods := replacement.NewMethods(r.Context, replacement.Config{
			Planner: r.Planner, Provisioner: core, ProvisionerFor: r.ProvisionerFor, Queue: queue, Recorder: r.Events,
		})
		controller = disruption.NewController(r.Context, r.Clock, r.API, core, r.Cloud, r.Events, r.State, queue, nil,
			disruption.WithMethods(methods.All...))
	})

	It("waits for the end of the hour of a node that is well filled", func() {
		node := filled(corerig.Medium, "600m", "600m")
		r.Pod("pinned", "1", r.Node(corerig.Large))
		r.Clock.Step(50 * time.Minute)
		Expect(pass()).To(BeEmpty())
		r.Clock.Step(untilDue - 50*time.Minute)
		Expect(pass()).To(removing(node))
		Expect(r.Bought()).To(BeEmpty())
	})

	It("replaces nodes whose hours end at different times with one", func() {
		nodes := poorFleet()
		Expect(pass()).To(removing(nodes...))
		Expect(r.Bought()).To(HaveLen(1))
	})

	DescribeTable("buys for them all, and takes only the first", func(holdBack func(others []string)) {
		nodes := poorFleet()
		holdBack(nodes[1:])
		Expect(pass()).To(removing(nodes[0]))
		Expect(r.Bought()).To(ConsistOf(HaveField("Spec.Requirements", ContainElement(rig.In(corev1.LabelInstanceTypeStable, good)))))
		room, _ := packing.RoomOf(r.Bought()[0])
		Expect(room.For).To(Equal(packing.ForMove))
	},
		Entry("while the others are prepaid", func(others []string) { prepay(others[0]); prepay(others[1]) }),
		Entry("under a budget of one", func([]string) {
			r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "1" })
		}),
	)

	DescribeTable("is not made", func(hinder func(nodes []string)) {
		hinder(poorFleet())
		Expect(pass()).To(BeEmpty())
	},
		Entry("for nodes that could not follow", func(nodes []string) {
			r.Pod("job", "10m", nodes[2], func(pod *corev1.Pod) {
				pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
			})
		}),
		Entry("if the new node would come too late for the hour", func(nodes []string) {
			prepay(nodes[1])
			prepay(nodes[2])
			r.Clock.Step(70 * time.Second)
		}),
		Entry("over a cap that the old and the new nodes would exceed together", func(nodes []string) {
			prepay(nodes[1])
			prepay(nodes[2])
			r.Cap("0.24")
		}),
		Entry("over limits that the old and the new nodes would exceed together", func(nodes []string) {
			prepay(nodes[1])
			prepay(nodes[2])
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("12")}
			})
		}),
		Entry("for nodes that consolidateAfter keeps", func(nodes []string) {
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("24h")
			})
			for _, name := range nodes[1:] {
				claim := &karpv1.NodeClaim{}
				Expect(r.API.Get(r.Context, client.ObjectKey{Name: name}, claim)).To(Succeed())
				Expect(claim.StatusConditions().Clear(consolidatable)).To(Succeed())
				r.State.UpdateNodeClaim(claim)
			}
		}),
		Entry("under WhenEmpty", func([]string) {
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty
			})
		}),
	)

	DescribeTable("removes a node that is nearly empty", func(arrange func()) {
		node := filled(corerig.Small, "10m", "10m", "10m")
		arrange()
		Expect(pass()).To(removing(node))
	},
		Entry("when no plan can be bought", func() {
			filled(corerig.Large, "3")
			allow("GPU-8xCPU-64GB-1xL40S")
		}),
		Entry("beside a very large pod", func() {
			allow(corerig.Small, "CLOUDNATIVE-32xCPU-64GB")
			filled("CLOUDNATIVE-32xCPU-64GB", "28")
		}),
		Entry("beside a pod with a resource that no plan lists", func() {
			r.Pod("fuse", "3", r.Node(corerig.Large), func(pod *corev1.Pod) {
				pod.Spec.Containers[0].Resources.Requests["example.com/fuse"] = resource.MustParse("1")
			})
		}),
	)

	It("does not wait for the end of an hour that a budget's schedule closes", func() {
		r.Clock.SetTime(r.Clock.Now().Truncate(time.Hour).Add(time.Hour))
		r.EditPool(func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.Budgets = []karpv1.Budget{
				{Nodes: "0", Schedule: new("30 * * * *"), Duration: &metav1.Duration{Duration: 30 * time.Minute}},
			}
		})
		node := filled(corerig.Medium, "600m", "600m")
		r.Pod("pinned", "1", r.Node(corerig.Large))
		r.Clock.Step(10 * time.Minute)
		Expect(pass()).To(removing(node))
	})

	It("is not made for a saving of less than a tenth", func() {
		allow("CLOUDNATIVE-8xCPU-16GB", "CLOUDNATIVE-8xCPU-24GB")
		filled("CLOUDNATIVE-8xCPU-24GB", "7")
		r.Clock.Step(untilDue)
		Expect(pass()).To(BeEmpty())
	})

	It("returns pods to a preferred NodePool that is cheaper", func() {
		allow(poor)
		node := filled(poor, "3")
		preferred := r.NodePool.DeepCopy()
		preferred.Name, preferred.ResourceVersion, preferred.Spec.Weight = "preferred", "", new(int32(10))
		preferred.Spec.Template.Spec.Requirements[0].Values = []string{corerig.Large}
		Expect(r.API.Create(r.Context, preferred)).To(Succeed())
		r.Clock.Step(untilDue)
		Expect(pass()).To(removing(node))
		Expect(r.Bought()).To(ConsistOf(HaveField("Labels", HaveKeyWithValue(karpv1.NodePoolLabelKey, "preferred"))))
	})

	It("is foreseen with the time at which each node goes", func() {
		r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.UsePaidHour = true })
		nodes := poorFleet()
		due := r.Clock.Now()
		r.Clock.SetTime(due.Add(-20 * time.Minute))
		moves, err := lo.Must(r.Planner.Snapshot(r.Context)).NextMoves(r.Context, packing.Budget{})
		Expect(err).NotTo(HaveOccurred())
		Expect(moves.Moves).To(HaveExactElements(And(HaveField("Saving", BeNumerically("~", 0.078, 0.001)),
			HaveField("Nodes", HaveExactElements(
				lo.Map(nodes, func(node string, i int) OmegaMatcher {
					at := due.Add(time.Duration(i) * 10 * time.Minute)
					return And(HaveField("Name", node), HaveField("At", BeTemporally("~", at, time.Minute)))
				}),
			)))))
	})

	It("waits until the load has been steady for an hour, as is foreseen", func() {
		poorFleet()
		steady := r.Clock.Now().Add(-time.Hour)
		r.Clock.SetTime(steady.Add(-time.Hour))
		Expect(pass()).To(BeEmpty())
		moves := lo.Must(lo.Must(r.Planner.Snapshot(r.Context)).NextMoves(r.Context, packing.Budget{})).Moves
		Expect(moves[0].Nodes[0].At).To(BeTemporally("~", steady.Add(-20*time.Minute), 21*time.Minute))
		r.Clock.SetTime(moves[0].Nodes[0].At.Add(time.Second))
		Expect(pass()).To(HaveLen(1))
	})

	It("evicts a large pod before core drains the others", func() {
		node := filled(corerig.Large, "100m", "1", "100m")
		r.Pod("pinned", "1", r.Node(corerig.Large))
		Expect(pass()).To(removing(node))
		Expect(queue.Reconcile(r.Context, queue.GetCommands()[0].Candidates[0].NodeClaim)).Error().NotTo(HaveOccurred())
		pods := &corev1.PodList{}
		Expect(r.API.List(r.Context, pods, client.MatchingFields{"spec.nodeName": node})).To(Succeed())
		Expect(pods.Items).To(ConsistOf(HaveField("Name", node+"-0"), HaveField("Name", node+"-2")))
	})
})
