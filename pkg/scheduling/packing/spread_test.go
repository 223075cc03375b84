package packing_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func softSpread(app string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, "+
		"labelSelector: {matchLabels: {app: %s}}}]", app)
}

func ratherApart(app string) string {
	return fmt.Sprintf("affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: "+
		"{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}}]}}", app)
}

var _ = Describe("A workload that prefers different nodes", func() {
	const tiny = "cpu: 100m, memory: 64Mi"
	nodesOf := func(fleet packing.Fleet, app string) int { return len(lo.Without(perNode(fleet, app), 0)) }

	DescribeTable("gets three, or one for each replica", func(class string, rule func(string) string, replicas, nodes int) {
		w := newSpecWorld(simulator.Config{}, pool{class: class})
		chosen := w.plan(w.pods("app", replicas, tiny, rule("app"))).Chosen
		Expect(podCount(chosen)).To(Equal(replicas))
		Expect(nodeCount(chosen.Results)).To(Equal(nodes))
	},
		Entry("with a soft spread", "", softSpread, 12, 3),
		Entry("with preferred anti-affinity", "", ratherApart, 12, 3),
		Entry("with two replicas", "", ratherApart, 2, 2),
		Entry("in FewestNodes", fewestNodes, softSpread, 12, 3),
	)

	DescribeTable("costs about what it would without, whatever the limit", func(limit int) {
		w := newSpecWorld(simulator.Config{}, pool{spec: fmt.Sprintf("limits: {cpu: %d}", limit)})
		sizes := []string{"cpu: 250m, memory: 256Mi", web, "cpu: 750m, memory: 1Gi", "cpu: 1, memory: 1Gi", "cpu: 1, memory: 2Gi",
			"cpu: 1500m, memory: 2Gi"}
		planned := func(rule func(string) string) packing.Fleet {
			return w.plan(lo.FlatMap(sizes, func(size string, i int) []*corev1.Pod {
				return w.pods(fmt.Sprint("app-", i), 5, size, rule(fmt.Sprint("app-", i)))
			})).Chosen
		}
		spread, plain := planned(softSpread), planned(func(string) string { return "" })
		Expect(podCount(spread)).To(Equal(30))
		Expect(spread.Price).To(BeNumerically("<", 1.1*plain.Price))
		for i := range sizes {
			Expect(nodesOf(spread, fmt.Sprint("app-", i))).To(BeNumerically(">=", 3))
		}
	},
		Entry(nil, 28), Entry(nil, 64), Entry(nil, 200), Entry(nil, 1000),
	)

	It("keeps within the limit on the cluster's nodes", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		w.NodeLimit = 30
		Expect(nodeCount(w.plan(w.pods("app", 100, web, softSpread("app"))).Chosen.Results)).To(BeNumerically("<=", 22))
	})

	It("does with fewer rather than wait", func() {
		w := newSpecWorld(simulator.Config{}, pool{spec: "limits: {nodes: 2}"})
		chosen := w.plan(w.pods("app", 6, tiny, ratherApart("app"))).Chosen
		Expect(podCount(chosen)).To(Equal(6))
		Expect(nodesOf(chosen, "app")).To(Equal(2))
	})

	It("gets no node that kube-scheduler would leave empty", func() {
		w := newSpecWorld(simulator.Config{}, pool{requirements: onlyPlan("STARTER-4xCPU-8GB")})
		w.run(w.plan(w.pods("first", 1, tiny, "")).Chosen.NewNodeClaims)
		Expect(nodeCount(w.plan(w.pods("app", 3, tiny, softSpread("app"))).Chosen.Results)).To(BeZero())
	})

	It("gets no more while its nodes boot", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		bought, unplaced := w.buyInRounds(w.pods("app", 12, tiny, ratherApart("app")))
		Expect([]int{len(bought), unplaced}).To(Equal([]int{3, 0}))
	})

	DescribeTable("follows the settings", func(setting int, policy coreoptions.PreferencePolicy, nodes int) {
		w := newSpecWorld(simulator.Config{}, pool{})
		w.SpreadNodes = setting
		coreoptions.FromContext(w.ctx).PreferencePolicy = policy
		Expect(nodeCount(w.plan(w.pods("app", 6, tiny, ratherApart("app"))).Chosen.Results)).To(Equal(nodes))
	},
		Entry("for another number", 4, coreoptions.PreferencePolicyRespect, 4),
		Entry("for core's behaviour", 0, coreoptions.PreferencePolicyRespect, 6),
		Entry("to ignore preferences", 3, coreoptions.PreferencePolicyIgnore, 1),
	)
})
