package packing_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A new node's room for a DaemonSet of 600m", func() {
	const (
		inDefault = "{key: karpenter.sh/nodepool, operator: In, values: [default]}"
		inBatch   = "{key: karpenter.sh/nodepool, operator: In, values: [batch]}"
		onGPUs    = "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [gpu]}"
		onLinux   = "{key: kubernetes.io/os, operator: In, values: [linux]}"
		labelled  = "{key: example.com/feature, operator: Exists}"
	)
	var w *world

	BeforeEach(func() {
		w = newWorld(Default, GinkgoT(), simulator.Config{})
		w.add(pool{requirements: families("starter"), spec: "weight: 10"})
		w.add(pool{name: "batch", requirements: families("starter", "premium")})
	})
	anyOf := func(expressions ...string) string {
		terms := lo.Map(expressions, func(expression string, _ int) string { return "{matchExpressions: [" + expression + "]}" })
		return fmt.Sprintf("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}}",
			strings.Join(terms, ", "))
	}
	// bought returns the CPU requested of the one node for a pod of 1600m, which must be the same with and without packing.
	bought := func(nodePool string) string {
		GinkgoHelper()
		plan := w.plan(w.pods("job", 1, "cpu: 1600m", "nodeSelector: {karpenter.sh/nodepool: "+nodePool+"}"))
		Expect(nodeCount(plan.Chosen.Results)).To(Equal(1))
		cpu := func(results scheduler.Results) string {
			return results.NewNodeClaims[0].Spec.Resources.Requests.Cpu().String()
		}
		Expect(cpu(plan.Chosen.Results)).To(Equal(cpu(plan.Core.Results)))
		return cpu(plan.Chosen.Results)
	}

	DescribeTable("follows all of its terms", func(affinity, inDefault, inBatch string) {
		w.addDaemonSet("agent", "cpu: 600m", affinity)
		Expect([]string{bought("default"), bought("batch")}).To(Equal([]string{inDefault, inBatch}))
	},
		Entry("with one for each NodePool", anyOf(inDefault, inBatch), "2200m", "2200m"),
		Entry("in the other order", anyOf(inBatch, inDefault), "2200m", "2200m"),
		Entry("when the last matches nothing", anyOf(inBatch, onGPUs), "1600m", "2200m"),
		Entry("with one for each family", anyOf(families("premium"), families("starter"), labelled), "2200m", "2200m"),
		Entry("once, when two match", anyOf(inBatch, onLinux), "2200m", "2200m"),
		Entry("when none matches", anyOf(onGPUs, labelled), "1600m", "1600m"),
	)

	It("is left only on the plans that a term selects", func() {
		w.addDaemonSet("agent", "cpu: 600m",
			anyOf(families("premium"), "{key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ['2']}"))
		claim := w.plan(w.pods("job", 1, "cpu: 1600m", "nodeSelector: {karpenter.sh/nodepool: batch}")).Chosen.NewNodeClaims[0]
		Expect(first(claim).Name).To(HavePrefix("STARTER-2xCPU"))
		for _, plan := range claim.InstanceTypeOptions {
			Expect(plan.Name).NotTo(HavePrefix("PREMIUM-2xCPU"))
		}
	})

	DescribeTable("follows a label that nodes get after they join", func(selector string, nodesLabelled int, cpu string) {
		w.addDaemonSet("agent", "cpu: 600m", selector)
		claims := lo.Times(2, func(i int) *scheduler.NodeClaim {
			return w.plan(w.pods(fmt.Sprint("web", i), 1, "cpu: 500m", "")).Chosen.NewNodeClaims[0]
		})
		nodes, err := memclient.All[corev1.Node](w.ctx, w.run(claims))
		Expect(err).NotTo(HaveOccurred())
		for _, node := range nodes[:nodesLabelled] {
			node.Labels["example.com/feature"] = "on"
		}
		Expect([]string{bought("default"), bought("batch")}).To(Equal([]string{cpu, "1600m"}))
	},
		Entry("if all of the NodePool's have it", "nodeSelector: {example.com/feature: 'on'}", 2, "2200m"),
		Entry("in any term", anyOf(labelled, onGPUs), 2, "2200m"),
		Entry("but not if only some do", "nodeSelector: {example.com/feature: 'on'}", 1, "1600m"),
	)
})
