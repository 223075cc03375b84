package packing_test

import (
	"fmt"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

func besideOnNode(app string) string {
	return "affinity: {" + podTerm("podAffinity", corev1.LabelHostname, app) + "}"
}

var _ = Describe("The fleet for a drain", func() {
	It("is cheaper than core's for pods of mixed sizes, with more room than pending pods get", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		pods := w.podsOf(workloads.Reference()[2])
		plan := w.ask(packing.Request{Pods: pods})
		Expect(plan.Chosen.Price).To(BeNumerically("<", 0.8*plan.Core.Price))
		Expect(plan.Chosen.Price).To(BeNumerically(">", w.plan(pods).Chosen.Price))
	})

	It("is core's if a pod must be beside another", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		pods := slices.Concat(w.pods("cache", 1, web, ""), w.pods("web", 40, web, ""), w.pods("reader", 1, web, besideOnNode("cache")))
		Expect(w.ask(packing.Request{Pods: pods}).Changed).To(BeFalse())
		Expect(w.plan(pods).Changed).To(BeTrue())
	})
})

var _ = Describe("The price of the pods that a drain strands", func() {
	var account simulator.Config
	var limits string
	BeforeEach(func() { account, limits = simulator.Config{}, "" })

	// The pods leave a node for empty ones that have 3.9 CPUs free, and for any that core adds.
	shareOf := func(empty int, pods func(*world) []*corev1.Pod) float64 {
		w := newSpecWorld(account, pool{requirements: onlyPlan("STARTER-4xCPU-8GB"), spec: limits})
		one := w.plan(w.pods("first", 1, "cpu: 1", "")).Chosen
		for i := range empty {
			w.launch(fmt.Sprint("empty-", i), one.NewNodeClaims[0])
		}
		old := state.NewNode()
		old.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old", Labels: map[string]string{karpv1.NodePoolLabelKey: "default"}}}
		results := w.core(pods(w))
		return w.snapshot().StrandedPrice(state.StateNodes{old}, results) / one.Price
	}
	share := func(empty int, large, small, selector string) float64 {
		return shareOf(empty, func(w *world) []*corev1.Pod {
			return append(w.pods("large", 2, "cpu: "+large, "nodeName: old, nodeSelector: {"+selector+"}"),
				w.pods("small", 3, "cpu: "+small, "nodeName: old")...)
		})
	}

	DescribeTable("is most of a node's where pods fit only if the large ones share a node", func(empty int) {
		Expect(share(empty, "1800m", "1200m", "")).To(BeNumerically("~", 0.8, 0.2))
	},
		Entry("on existing nodes", 2),
		Entry("with a replacement among them", 1),
	)

	DescribeTable("is nothing", func(large, small string) {
		Expect(share(2, large, small, "")).To(BeZero())
	},
		Entry("for pods of one size, however tight", "1200m", "1200m"),
		Entry("for mixed pods that fit in any order", "1500m", "500m"),
		Entry("for pods so much larger than the others that they are evicted first", "3000m", "400m"),
	)

	It("is infinite if the limits leave no room for the node that they would need", func() {
		limits = "limits: {nodes: 3}"
		Expect(share(2, "1800m", "1200m", "")).To(BeNumerically("~", 0.8, 0.2))
		limits = "limits: {nodes: 2}"
		Expect(share(2, "1800m", "1200m", "")).To(Equal(math.Inf(1)))
	})

	It("is infinite if a quota leaves no room for that node", func() {
		account.Quotas = simulator.Quotas{simulator.QuotaPublicIPv4: 2}
		Expect(share(1, "1800m", "1200m", "")).To(Equal(math.Inf(1)))
	})

	DescribeTable("where a pod must be beside another", func(others string, expected float64) {
		Expect(shareOf(2, func(w *world) []*corev1.Pod {
			return slices.Concat(w.pods("cache", 1, "cpu: 1", "nodeName: old"), w.pods("web", 4, "cpu: "+others, "nodeName: old"),
				w.pods("reader", 1, "cpu: 1", "nodeName: old, "+besideOnNode("cache")))
		})).To(Equal(expected))
	},
		Entry("is infinite if other pods could take its room", "1", math.Inf(1)),
		Entry("is nothing if they could not", "400m", 0.0),
	)

	It("lets a pod that selects a label of every plan go to any replacement", func() {
		Expect(share(0, "1200m", "1200m", "kubernetes.io/os: linux")).To(BeZero())
	})
})
