package packing_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The price of the pods that a drain strands", func() {
	// The pods leave a node for empty ones that have 3.9 CPUs free, and for any that core adds.
	share := func(class string, empty int, large, small, selector string) float64 {
		w := newSpecWorld(simulator.Config{}, pool{class: class, requirements: "{key: node.kubernetes.io/instance-type, operator: In, values: [STARTER-4xCPU-8GB]}"})
		one := w.plan(w.pods("first", 1, "cpu: 1", "")).Chosen
		for i := range empty {
			w.launch(fmt.Sprint("empty-", i), one.NewNodeClaims[0])
		}
		old := state.NewNode()
		old.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old", Labels: map[string]string{karpv1.NodePoolLabelKey: "default"}}}
		results := w.core(w.pods("large", 1, "cpu: "+large, "nodeName: old, nodeSelector: {"+selector+"}"), w.pods("small", 3, "cpu: "+small, "nodeName: old"))
		market, err := w.Market(w.ctx)
		Expect(err).NotTo(HaveOccurred())
		return market.StrandedPrice(state.StateNodes{old}, results) / one.Price
	}

	DescribeTable("is half a node's where every other order fills the room of a large pod with small ones", func(empty int) {
		Expect(share("", empty, "3500m", "1200m", "")).To(BeNumerically("~", 0.5, 0.25))
	},
		Entry("on existing nodes", 2),
		Entry("with a replacement among them", 1),
	)

	DescribeTable("is nothing", func(class, large, small string) {
		Expect(share(class, 2, large, small, "")).To(BeZero())
	},
		Entry("for pods of one size, however tight", "", "1900m", "1900m"),
		Entry("for mixed pods that fit in any order", "", "1500m", "500m"),
		Entry("with FewestNodes", "packing: {mode: FewestNodes}", "3500m", "1200m"),
	)

	It("lets a pod that selects a label of every plan go to any replacement", func() {
		Expect(share("", 0, "1900m", "1900m", "kubernetes.io/os: linux")).To(BeZero())
	})
})
