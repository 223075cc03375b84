package packing_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	spot     = "{key: karpenter.sh/capacity-type, operator: In, values: [spot]}"
	onDemand = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"
	gpuZone  = "zones: [fi-hel2]"
)

func prefers(expressions string) string {
	return fmt.Sprintf("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [%s]}}]}}", expressions)
}

var _ = Describe("A GPU plan", func() {
	const cheapest, spotGPU = "STARTER-1xCPU-1GB", "GPU-SPOT-8xCPU-64GB-1xL4"

	DescribeTable("is bought only for a pod that has a use for it", func(p pool, requests, spec, expected string) {
		p.class = gpuZone + ", " + p.class
		w := newSpecWorld(simulator.Config{}, p)
		plan := w.plan(w.pods("app", 1, "cpu: 100m, "+requests, spec))
		Expect(plans(plan.Core)).To(Equal(map[string]int{spotGPU: 1}))
		Expect(plans(plan.Chosen)).To(Equal(map[string]int{expected: 1}))
	},
		Entry("not for preferring spot", pool{}, "", prefers(spot), cheapest),
		Entry("nor in FewestNodes", pool{class: "packing: {mode: FewestNodes}"}, "", prefers(spot), cheapest),
		Entry("nor for preferring anything but on-demand", pool{}, "", prefers("{key: karpenter.sh/capacity-type, operator: NotIn, values: [on-demand]}"), cheapest),
		Entry("nor for naming spot first of two alternatives", pool{}, "", "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"{nodeSelectorTerms: [{matchExpressions: ["+spot+"]}, {matchExpressions: ["+onDemand+"]}]}}}", cheapest),
		Entry("and the rest of a preference stays", pool{}, "", prefers(spot+", {key: karpenter.k8s.upcloud/instance-cpu, operator: In, values: ['8']}"), "CLOUDNATIVE-8xCPU-16GB"),
		Entry("for asking for a GPU", pool{}, "nvidia.com/gpu: 1", prefers(spot), spotGPU),
		Entry("for requiring spot", pool{}, "", "nodeSelector: {karpenter.sh/capacity-type: spot}", spotGPU),
		Entry("in a pool of GPU plans only", pool{requirements: families("gpu")}, "", prefers(spot), spotGPU),
	)

	It("is no fallback for an ordinary pod", func() {
		w := newSpecWorld(simulator.Config{}, pool{class: gpuZone})
		plan := w.plan(w.pods("app", 1, web, ""))
		Expect(plan.Core.NewNodeClaims[0].InstanceTypeOptions).To(ContainElement(HaveField("Name", spotGPU)))
		Expect(plan.Chosen.NewNodeClaims[0].InstanceTypeOptions).NotTo(ContainElement(HaveField("Name", HavePrefix("GPU"))))
	})

	It("is not bought while the pod's ordinary node boots, and nor is a second ordinary one", func() {
		w := newSpecWorld(simulator.Config{}, pool{class: gpuZone})
		pods := w.pods("app", 1, "cpu: 100m", prefers(spot))
		w.launch("booting", w.plan(pods).Chosen.NewNodeClaims[0])
		plan := w.plan(pods)
		Expect(plan.Chosen.NewNodeClaims).To(BeEmpty())
		Expect(plan.Chosen.ExistingNodes).To(ConsistOf(HaveField("Pods", HaveLen(1))))
	})

	It("takes ordinary pods in the room that its own pod leaves", func() {
		w := newSpecWorld(simulator.Config{}, pool{class: gpuZone})
		chosen := w.plan(w.pods("model", 1, "cpu: 1, nvidia.com/gpu: 1", ""), w.pods("web", 40, web, "")).Chosen
		Expect(lo.PickByKeys(plans(chosen), []string{spotGPU})).To(Equal(map[string]int{spotGPU: 1}))
		for _, claim := range chosen.NewNodeClaims {
			if countOn(claim, "model") > 0 {
				Expect(countOn(claim, "web")).To(BeNumerically(">=", 10))
			}
		}
	})
})

var _ = Describe("A GPU with four time slices", func() {
	const sliced = gpuZone + ", gpu: {timeSlices: 4}"

	DescribeTable("is shared", func(mode string, pods, slices, limit, servers, placed int) {
		w := newSpecWorld(simulator.Config{}, pool{class: sliced + ", packing: {mode: " + mode + "}", spec: fmt.Sprintf("limits: {nvidia.com/gpu: %d}", limit)})
		chosen := w.plan(w.pods("model", pods, fmt.Sprintf("cpu: 100m, nvidia.com/gpu: %d", slices), "")).Chosen
		Expect(nodeCount(chosen.Results)).To(Equal(servers))
		Expect(podCount(chosen)).To(Equal(placed))
	},
		Entry("by four pods", "Cheapest", 4, 1, 100, 1, 4),
		Entry("by four pods in FewestNodes", "FewestNodes", 4, 1, 100, 1, 4),
		Entry("but not by five", "Cheapest", 5, 1, 100, 2, 5),
		Entry("by two pods that ask for two slices", "Cheapest", 4, 2, 100, 2, 4),
		Entry("within a limit that counts slices", "Cheapest", 12, 1, 8, 2, 8),
		Entry("and is not bought with a limit of fewer", "Cheapest", 1, 1, 3, 0, 0),
	)
})

var _ = Describe("A root disk that may grow", func() {
	It("makes a small plan the cheapest, at a price that counts the growth", func() {
		price := func(class string) float64 {
			w := newSpecWorld(simulator.Config{}, pool{class: class})
			return w.plan(w.pods("app", 1, "cpu: 100m, ephemeral-storage: 300Gi", "")).Chosen.Price
		}
		// 360 GB of the Standard tier, on the smallest Starter plan, against PREMIUM-8xCPU-128GB.
		Expect(price("storage: {maxSize: 500}")).To(BeNumerically("~", 0.05, 0.02))
		Expect(price("")).To(BeNumerically("~", 0.7142, 0.0001))
	})

	It("is priced with the DaemonSets that run on its plan only", func() {
		price := func(podGi int, selector string) float64 {
			w := newSpecWorld(simulator.Config{}, pool{class: "storage: {maxSize: 500}"})
			w.addDaemonSet("everywhere", "cpu: 10m", "")
			w.addDaemonSet("cache", "ephemeral-storage: 20Gi", "nodeSelector: {"+selector+"}")
			return w.plan(w.pods("app", 1, fmt.Sprintf("cpu: 100m, ephemeral-storage: %dGi", podGi), "")).Chosen.Price
		}
		const family = v1alpha1.LabelInstanceFamily
		Expect(price(300, family+": starter")).To(Equal(price(320, family+": gpu")))
		Expect(price(300, "kubernetes.io/os: linux")).To(Equal(price(320, family+": gpu")))
	})

	It("stops at maxSize, so that more pods get more nodes", func() {
		w := newSpecWorld(simulator.Config{}, pool{class: "storage: {maxSize: 500}"})
		chosen := w.plan(w.pods("app", 6, "cpu: 1, memory: 4Gi, ephemeral-storage: 200Gi", "")).Chosen
		Expect(podCount(chosen)).To(Equal(6))
		Expect(perNode(chosen, "app")).To(HaveEach(BeNumerically("<=", 2)))
	})
})
