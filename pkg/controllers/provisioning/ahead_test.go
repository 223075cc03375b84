package provisioning_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

var _ = Describe("A round for one more pod", func() {
	const small, large = "PREMIUM-2xCPU-4GB", "CLOUDNATIVE-12xCPU-24GB"
	var r *corerig.Rig

	read := func() {
		nodes, pods := &corev1.NodeList{}, &corev1.PodList{}
		Expect(r.API.List(r.Context, nodes)).To(Succeed())
		Expect(r.API.List(r.Context, pods)).To(Succeed())
		r.Planner.History.NotePods(r.Clock.Now(), nodes.Items, pods.Items)
	}
	// fill gives the NodePool two full nodes, whose pods come this far apart.
	fill := func(gap time.Duration) {
		read()
		for _, node := range []string{r.Node(large), r.Node(large)} {
			for i := range 6 {
				r.Pod(fmt.Sprint(node, "-", i), "1900m", node)
				r.Clock.Step(gap)
				read()
			}
		}
	}
	// bought runs a round, and returns the cheapest plan of each NodeClaim.
	bought := func() []string {
		GinkgoHelper()
		controller := provisioning.NewController(r.ProvisionerFor(r.API), r.Planner, provisioning.NewTriggers(r.Clock, r.State), r.Events)
		Expect(controller.Provision(r.Context)).Error().NotTo(HaveOccurred())
		return lo.Map(r.Bought(), func(claim *karpv1.NodeClaim, _ int) string {
			plans, _ := lo.Find(claim.Spec.Requirements, func(each karpv1.NodeSelectorRequirementWithMinValues) bool {
				return each.Key == corev1.LabelInstanceTypeStable
			})
			return lo.Ternary(lo.Contains(plans.Values, small), small, large)
		})
	}
	roomFor := func() packing.RoomUse {
		room, _ := packing.RoomOf(r.Bought()[0])
		return room.For
	}

	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{})
		r.Planner.History = history.New(time.Hour)
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements[0].Values = []string{small, large} })
	})

	It("buys the best value for a NodePool that is growing", func() {
		fill(3 * time.Minute)
		r.Pod("next", "1900m", "")
		Expect(bought()).To(ConsistOf(large))
		Expect(roomFor()).To(Equal(packing.ForGrowth))
	})

	DescribeTable("buys the smallest server", func(arrange func(), changes ...func(*corev1.Pod)) {
		arrange()
		r.Pod("next", "1900m", "", changes...)
		Expect(bought()).To(ConsistOf(small))
		Expect(roomFor()).To(BeEmpty())
	},
		Entry("for an empty NodePool", func() {}),
		Entry("after a single burst", func() { fill(0); r.Clock.Step(5 * time.Minute); read() }),
		Entry("once the growth has ended", func() { fill(3 * time.Minute); r.Clock.Step(2 * time.Hour); read() }),
		Entry("for a pod that cannot be moved", func() { fill(3 * time.Minute) }, func(pod *corev1.Pod) {
			pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		}),
		Entry("for a pod that needs a node of its own", func() { fill(3 * time.Minute) }, apart),
		Entry("under a cap that has room for no more", func() { fill(3 * time.Minute); r.Cap("0.4") }),
		Entry("under limits that have room for no more", func() {
			fill(3 * time.Minute)
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("32")}
			})
		}),
		Entry("with FewestNodes", func() {
			fill(3 * time.Minute)
			r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Packing.Mode = v1alpha1.PackingFewestNodes })
		}),
	)

	Context("of a rolling update", func() {
		revision := func(hash string, ready corev1.ConditionStatus) func(*corev1.Pod) {
			return func(pod *corev1.Pod) {
				pod.GenerateName, pod.Labels = "web-"+hash+"-", map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
				pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: ready})
			}
		}
		update := func(surgeCPU string, firstNew corev1.ConditionStatus) {
			node := r.Node(small)
			r.Pod("old", "900m", node, revision("a", corev1.ConditionTrue))
			r.Pod("first", "900m", node, revision("b", firstNew))
			r.Pod("surge", surgeCPU, "", revision("b", corev1.ConditionFalse))
		}

		It("waits up to a minute while the update frees room", func() {
			update("900m", corev1.ConditionFalse)
			Expect(bought()).To(BeEmpty())
			Expect(r.Events.Reasons("surge")).To(ContainElement("RollingUpdate"))
			r.Clock.Step(time.Minute + time.Second)
			Expect(bought()).To(ConsistOf(small))
		})

		It("buys at once if the update is stuck, and keeps that node for the next", func() {
			update("900m", corev1.ConditionTrue)
			Expect(bought()).To(ConsistOf(small))
			Expect(roomFor()).To(Equal(packing.ForRollouts))
		})

		It("buys at once if the old pods' room would be too small", func() {
			update("1500m", corev1.ConditionFalse)
			Expect(bought()).To(ConsistOf(small))
		})
	})
})
