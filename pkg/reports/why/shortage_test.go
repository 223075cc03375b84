package why_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("At a limit on the number of servers", func() {
	var s *scene
	prepaid := func() *corev1.Node {
		node, _ := s.node(small)
		node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true"
		node.Annotations[v1alpha1.AnnotationPaidUntil] = s.Clock.Now().Add(40 * time.Minute).UTC().Format(time.RFC3339)
		return node
	}
	full := func(i int) *corev1.Node {
		node := prepaid()
		s.running(fmt.Sprint("web-", i), node, requesting("cpu: 1500m"))
		return node
	}
	waiting := func() *corev1.Pod {
		pod := s.pod("batch", "nodeSelector: {karpenter.sh/nodepool: batch}, "+requesting("cpu: 1"))
		pod.CreationTimestamp = metav1.NewTime(s.Clock.Now())
		return pod
	}
	reasons := func(node *corev1.Node) []string {
		return lo.Map(s.whyNode(node.Name).Stays, func(reason why.Reason, _ int) string { return told(reason) })
	}
	BeforeEach(func() {
		s = newScene()
		s.allow(small, large)
		s.addPool("batch", small)
	})

	It("an empty prepaid node goes for a pod of another NodePool", func() {
		empty, busy, pod := prepaid(), full(0), waiting()
		s.Simulator.SetQuota(simulator.QuotaPublicIPv4, 2)
		Expect(told(s.whyPod(pod).Reason)).
			To(MatchRegexp(`^FreeingLimit: it waits for the account's quota of 2 public IPv4 addresses; .* empty node ` + empty.Name))
		Expect(reasons(empty)).
			To(HaveExactElements(MatchRegexp(`^FreeingLimit: .* \(shop/batch\), so it is released at once`), HavePrefix("CanGo")))
		Expect(reasons(busy)[0]).To(MatchRegexp(`^PaidHour: .* => the account's quota .* other nodes go first`))
	})

	It("nodes are merged with the last address", func() {
		nodes, pod := lo.Times(2, full), waiting()
		// The reading of the account's quotas has to know of the servers' NodeClaims.
		for _, claim := range s.objects {
			if claim, is := claim.(*karpv1.NodeClaim); is {
				stored := claim.DeepCopy()
				stored.ResourceVersion = ""
				Expect(s.Kube.Create(context.Background(), stored)).To(Succeed())
			}
		}
		s.pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "2"}}
		s.Simulator.SetQuota(simulator.QuotaPublicIPv4, 3)
		Expect(told(s.whyPod(pod).Reason)).To(MatchRegexp(`^FreeingLimit: .* are moved to share other nodes`))
		Expect(reasons(nodes[0])).To(ContainElement(MatchRegexp(`^FreeingLimit: .* move to 1 of ` + large)))
	})

	It("the fix is to raise it if no node can go", func() {
		node, pod := full(0), waiting()
		s.Simulator.SetQuota(simulator.QuotaPublicIPv4, 1)
		Expect(s.whyPod(pod).Code).To(Equal(why.RuledOut))
		Expect(reasons(node)[0]).To(HaveSuffix("ask UpCloud to raise the quota"))
	})

	It("a node keeps its spare room near a limit", func() {
		node, _ := s.node(large)
		s.running("lone", node, requesting("cpu: 1"))
		busy, _ := s.node(large)
		s.running("busy", busy, requesting("cpu: 7500m"))
		s.limit("nodes", "2")
		Expect(reasons(node)).To(ConsistOf(HavePrefix("NearQuota: a smaller node would hold its pods")))
	})
})
