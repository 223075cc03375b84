package packing_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("While a planned fleet boots", func() {
	var w *world
	var pods []*corev1.Pod

	BeforeEach(func() {
		w = newSpecWorld(simulator.Config{}, pool{requirements: "{key: node.kubernetes.io/instance-type, operator: In, values: [STARTER-4xCPU-8GB, PREMIUM-32xCPU-64GB]}"})
		// A node holds one of the first kind and two of the second. Taken in order of size, they need more nodes.
		pods = append(w.pods("large", 4, "cpu: 1700m", ""), w.pods("small", 8, "cpu: 1", "")...)
		plan := w.plan(pods)
		Expect(w.Commit(w.ctx, &plan)).To(Succeed())
		for i, claim := range plan.Chosen.NewNodeClaims {
			w.launch(fmt.Sprint("booting-", i), claim)
		}
		Expect(nodeCount(plan.Chosen.Results)).To(Equal(4))
		Expect(nodeCount(w.core(pods))).To(Equal(1))
	})

	It("nothing more is bought for its pods", func() {
		plan := w.plan(pods)
		Expect(plan.Changed).To(BeTrue())
		Expect(nodeCount(plan.Chosen.Results)).To(BeZero())
	})

	It("a firewall delay does not count as taking too long", func() {
		claim := &karpv1.NodeClaim{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: "booting-0"}, claim)).To(Succeed())
		w.clock.Step(5 * time.Minute)
		claim.Annotations = map[string]string{v1alpha1.AnnotationFirewallSettles: w.clock.Now().Format(time.RFC3339)}
		w.Cluster.UpdateNodeClaim(claim)
		Expect(nodeCount(w.plan(pods).Chosen.Results)).To(BeZero())
	})

	DescribeTable("nodes are bought all the same", func(change func()) {
		change()
		Expect(nodeCount(w.plan(pods).Chosen.Results)).To(BeNumerically(">", 0))
	},
		Entry("for a new pod that takes the room of a planned one", func() { pods = append(pods, w.pods("new", 1, "cpu: 3", "")...) }),
		Entry("once it has lost a node", func() { w.Cluster.DeleteNodeClaim("booting-0") }),
		Entry("once it has taken too long", func() { w.clock.Step(5 * time.Minute) }),
	)
})
