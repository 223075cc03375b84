package packing_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("While a planned fleet boots", func() {
	var w *world
	var pods []*corev1.Pod

	replicas := func(name string, count int, requests string) []*corev1.Pod {
		return lo.Map(w.pods(name, count, requests, ""), func(pod *corev1.Pod, _ int) *corev1.Pod {
			pod.GenerateName = name + "-"
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: name, Controller: new(true)}}
			return pod
		})
	}
	edit := func(name string, change func(*karpv1.NodeClaim)) *karpv1.NodeClaim {
		claim := &karpv1.NodeClaim{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: name}, claim)).To(Succeed())
		change(claim)
		w.Cluster.UpdateNodeClaim(claim)
		return claim
	}
	withoutReservations := func() {
		for i := range 4 {
			edit(fmt.Sprint("booting-", i), func(claim *karpv1.NodeClaim) { claim.Annotations = nil })
		}
	}
	// round returns the pods that get a new node, and the reservations that change.
	round := func() ([]string, map[string]reservation.Counts) {
		results := w.plan(pods).Chosen.Results
		Expect(results.PodErrors).To(BeEmpty())
		changed, err := w.snapshot().ChangedReservations(w.ctx, results)
		Expect(err).NotTo(HaveOccurred())
		bought := lo.FlatMap(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) []string {
			return lo.Map(claim.Pods, func(pod *corev1.Pod, _ int) string { return pod.Labels["app"] })
		})
		return bought, lo.MapKeys(changed, func(_ reservation.Counts, claim *karpv1.NodeClaim) string { return claim.Name })
	}
	expectNothing := func() {
		GinkgoHelper()
		bought, changed := round()
		Expect(bought).To(BeEmpty())
		Expect(changed).To(BeEmpty())
	}

	BeforeEach(func() {
		w = newSpecWorld(simulator.Config{}, pool{requirements: onlyPlan("STARTER-4xCPU-8GB, PREMIUM-32xCPU-64GB")})
		// A node holds one of the first kind and two of the second. Taken in order of size, they need more nodes.
		pods = append(replicas("large", 4, "cpu: 1700m"), replicas("small", 8, "cpu: 1")...)
		plan := w.plan(pods)
		Expect(nodeCount(plan.Chosen.Results)).To(Equal(4))
		for i, claim := range plan.Chosen.NewNodeClaims {
			w.launch(fmt.Sprint("booting-", i), claim)
		}
	})

	It("nothing more is bought for its pods, although core would fit them less well", func() {
		expectNothing()
		withoutReservations()
		Expect(nodeCount(w.plan(pods).Chosen.Results)).To(Equal(1))
	})

	It("a reservation ends on a node that has registered and never starts", func() {
		for i := range 4 {
			edit(fmt.Sprint("booting-", i), func(claim *karpv1.NodeClaim) {
				claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
			})
		}
		expectNothing()
		w.clock.Step(10 * time.Minute)
		Expect(nodeCount(w.plan(pods).Chosen.Results)).To(Equal(1))
	})

	It("the successors of its pods take their places", func() {
		for _, pod := range pods {
			pod.Name += "-successor"
			pod.UID += "-successor"
		}
		expectNothing()
	})

	It("a reservation outlasts a round that lacks its pod", func() {
		pods = pods[1:]
		expectNothing()
	})

	It("a new pod takes spare room, which is then reserved for it", func() {
		pods = append(pods, w.pods("tiny", 1, "cpu: 10m", "")...)
		bought, changed := round()
		Expect(bought).To(BeEmpty())
		Expect(changed).To(ConsistOf(reservation.Counts{"default/large-": 1, "default/small-": 2, "default/tiny-0": 1}))
	})

	It("a new pod never takes the room of a planned one", func() {
		pods = append(pods, w.pods("new", 1, "cpu: 3", "")...)
		Expect(lo.T2(round()).A).To(ConsistOf("new"))
	})

	It("only the pods of a lost node get another", func() {
		w.Cluster.DeleteNodeClaim("booting-0")
		Expect(lo.T2(round()).A).To(ConsistOf("large", "small", "small"))
	})

	It("a node that turns out smaller gives up the pods that do not fit", func() {
		edit("booting-0", func(claim *karpv1.NodeClaim) { claim.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("3") })
		bought, changed := round()
		Expect(bought).To(ConsistOf("small"))
		Expect(changed).To(Equal(map[string]reservation.Counts{"booting-0": {"default/large-": 1, "default/small-": 1}}))
	})

	DescribeTable("a node that we hold keeps its pods", func(stage reservation.Stage) {
		claim := edit("booting-0", func(*karpv1.NodeClaim) {})
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "joined", Labels: claim.Labels}}
		node.Labels[karpv1.NodeRegisteredLabelKey] = "true"
		node.Spec.ProviderID = claim.Status.ProviderID
		reservation.Hold(node, claim, stage)
		if node.Spec.Unschedulable {
			cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
			node.Spec.Taints = append(node.Spec.Taints, cordon)
		}
		Expect(w.Cluster.UpdateNode(w.ctx, node)).To(Succeed())
		expectNothing()
	},
		Entry("while it is cordoned", reservation.ForDaemonSets),
		Entry("while it is tainted", reservation.ForOwnPods),
	)

	It("a replacement that core has sized for its pods too is sized again", func() {
		saved := lo.Times(4, func(i int) *karpv1.NodeClaim { return edit(fmt.Sprint("booting-", i), func(*karpv1.NodeClaim) {}) })
		withoutReservations()
		solved := w.core(slices.Clone(pods))
		Expect(nodeCount(solved)).To(Equal(1))
		lo.ForEach(saved, func(claim *karpv1.NodeClaim, _ int) { w.Cluster.UpdateNodeClaim(claim) })
		Expect(nodeCount(w.ask(packing.Request{Solved: &solved}).Chosen.Results)).To(BeZero())
	})
})
