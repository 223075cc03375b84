//go:build e2e

package e2e

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("What is known of offerings", Ordered, long, func() {
	const (
		starter  = "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [starter]}"
		onDemand = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"
		oneGPU   = "limits: {nvidia.com/gpu: 1}"
		l4, l40s = "GPU-8xCPU-64GB-1xL4", "GPU-8xCPU-64GB-1xL40S"
	)
	var b *bed
	start := func(name, requirements, resources string) {
		b.apply(pool{name: name, class: "default", requirements: requirements, disruption: "consolidateAfter: Never"}.manifest(),
			workload{name: name, replicas: 1, selector: karpv1.NodePoolLabelKey + ": " + name, resources: resources}.manifest())
	}
	// plansBought runs one pod in a pool of its own, and returns the plans that were bought for it.
	plansBought := func(name, requirements, resources string) []string {
		GinkgoHelper()
		start(name, requirements, resources)
		b.awaitRunning(name, 1)
		return lo.FilterMap(b.Simulator.Launched(), func(s simulator.Server, _ int) (string, bool) {
			return s.Plan, s.Labels[v1alpha1.ServerLabelNodePool] == name
		})
	}
	refusals := func() []simulator.Call {
		return lo.Filter(b.Simulator.CallsTo(http.MethodPost, "/server"), func(call simulator.Call, _ int) bool { return call.Code != "" })
	}
	// reload restarts the controller, as it would otherwise take minutes to read the account again.
	reload := func() {
		GinkgoHelper()
		b.Simulator.ResetCalls()
		Expect(b.Controller.Restart(b.ctx)).To(Succeed())
		Eventually(b.Simulator.CallsTo).WithArguments(http.MethodGet, "/account/resource-usage").Should(ContainElement(HaveField("Status", Not(BeZero()))))
	}

	BeforeAll(func() {
		// With no allowance for the kernel, every estimate is too high.
		b = startBed(cluster.BedOptions{Env: map[string]string{"VM_MEMORY_OVERHEAD_PERCENT": "0", "DISABLE_LEADER_ELECTION": "true"}})
		b.apply(nodeClass("default", "zones: [fi-hel2]", `kubelet: {kubeReserved: {memory: "0"}, evictionHard: {memory.available: 1Mi}}`))
	})

	It("pays for a wrong memory estimate with one launch, and not again after a restart", func() {
		const almostAll = "requests: {memory: 4000Mi}"
		Expect(plansBought("first", starter, almostAll)).To(Equal([]string{"STARTER-1xCPU-4GB", "STARTER-2xCPU-8GB"}))
		Eventually(func() (map[string]string, error) {
			stored := &corev1.ConfigMap{}
			err := b.Client.Get(b.ctx, client.ObjectKey{Namespace: b.Namespace, Name: learned.ConfigMapName}, stored)
			return stored.Data, err
		}).Should(HaveKey("STARTER-2xCPU-8GB_" + simulator.UbuntuTemplate))
		b.delete(pool{name: "first"}.manifest(), workload{name: "first"}.manifest())
		Eventually(b.claims).WithArguments("").Should(BeEmpty())
		Expect(b.Upgrade(b.ctx)).To(Succeed())
		reload()
		Expect(plansBought("second", starter, almostAll)).To(Equal([]string{"STARTER-2xCPU-8GB"}))
	})

	It("keeps the nodes of a discontinued plan, and buys it only for a pool that names it", func() {
		const plan = "STARTER-2xCPU-8GB"
		running := b.claims("second")[0]
		b.Simulator.DiscontinuePlan(plan)
		reload()
		const needsIt = "requests: {memory: 6Gi}"
		Expect(plansBought("unnamed", "", needsIt)).To(ConsistOf(Not(Equal(plan))))
		Expect(plansBought("named", starter, needsIt)).To(ConsistOf(plan))
		still := b.claims("second")
		Expect(still).To(ConsistOf(HaveField("UID", running.UID)))
		Expect(still[0].StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)).To(BeFalse())
	})

	It("asks for nothing that is out of stock or over the quota", func() {
		b.Simulator.SetGPUStock(l4, "fi-hel2", 0)
		b.Simulator.SetQuota(simulator.QuotaCores, 10+lo.SumBy(b.Simulator.Servers(), func(s simulator.Server) int { return s.Cores }))
		reload()
		start("large", "", "requests: {cpu: 11}")
		Expect(plansBought("stock", onDemand, oneGPU)).To(ConsistOf(l40s))
		Expect(b.claims("large")).To(BeEmpty())
		Expect(refusals()).To(BeEmpty())
	})

	It("finds out by trying when stock and usage are forbidden", func() {
		b.Simulator.SetQuota(simulator.QuotaCores, simulator.Unlimited)
		b.Simulator.Forbid(http.MethodGet, "/device/availability")
		b.Simulator.Forbid(http.MethodGet, "/account/resource-usage")
		reload()
		Expect(plansBought("blind", onDemand, oneGPU)).To(ConsistOf(l40s))
		Expect(refusals()).To(ConsistOf(HaveField("Body", ContainSubstring(l4+`"`))))
		b.awaitRunning("large", 1)
	})
})
