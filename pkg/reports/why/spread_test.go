package why_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
)

var _ = Describe("A preference", func() {
	It("for different nodes is why a node stays", func() {
		s := newScene()
		nodes := lo.Times(3, func(i int) string {
			node, _ := s.node(small)
			s.running(fmt.Sprint("web-", i), node, requesting("cpu: 100m")+", topologySpreadConstraints: [{maxSkew: 1, "+
				"topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]")
			return node.Name
		})
		Expect(s.whyNode(nodes[0]).Stays).To(ConsistOf(HaveField("Code", why.KeepsSpread)))
	})

	It("for a node of no NodePool is not taken for a requirement", func() {
		s := newScene()
		pod := s.pod("shy", requesting("cpu: 1")+", affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "+
			"[{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]}}]}}")
		Expect(s.whyPod(pod).Code).To(Equal(why.WillLaunch))
	})
})
