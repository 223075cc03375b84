package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type plan struct {
	Plan, Zone, Reason        string
	CPU, MemoryMiB, GPUs      int
	HourlyPrice, MonthlyPrice float64
	Available                 bool
	Allocatable               corev1.ResourceList
}

func plans(args ...string) []plan {
	GinkgoHelper()
	return runJSON[struct{ Plans []plan }](0, append([]string{"plans"}, args...)...).Plans
}

func planNamed(name string, args ...string) plan {
	GinkgoHelper()
	var found plan
	Expect(plans(append(args, "--zone", "fi-hel2")...)).To(ContainElement(HaveField("Plan", name), &found))
	return found
}

var _ = Describe("plans, with no cluster and no settings", func() {
	const cloudNative, gpu = "CLOUDNATIVE-2xCPU-4GB", "GPU-8xCPU-64GB-1xL40S"
	var sim *simulator.Simulator
	BeforeEach(func() { sim = laptop() })

	It("lists every plan in every zone, cheapest first", func() {
		all := plans()
		Expect(all).To(HaveLen(len(sim.Plans()) * len(sim.Zones())))
		Expect(all[0].HourlyPrice).To(BeNumerically(">", 0))
		Expect(lo.IsSortedBy(lo.Filter(all, func(p plan, _ int) bool { return p.HourlyPrice > 0 }), func(p plan) float64 { return p.HourlyPrice })).To(BeTrue())
		table := run("plans", "--zone", "fi-hel1")
		Expect(table.stdout).To(MatchRegexp(`^PLAN +ZONE .* EUR/HOUR +EUR/MONTH +AVAILABLE\n`))
		Expect(table.stderr).To(BeEmpty())
	})

	It("prices the disk and the address too, and caps only the month of a plan without GPUs", func() {
		sim.SetPrice(cloudNative, "", 2)
		sim.SetItemPrice("storage_maxiops", "fi-hel2", 0.03)
		sim.SetItemPrice("ipv4_address", "fi-hel2", 0.5)
		Expect(planNamed(cloudNative)).To(SatisfyAll(HaveField("HourlyPrice", 0.04), HaveField("MonthlyPrice", 28.04)))
		Expect(planNamed(gpu)).To(SatisfyAll(HaveField("HourlyPrice", 1.13), HaveField("MonthlyPrice", 824.9)))
	})

	It("follows the memory overhead, with the flag over the variable", func() {
		GinkgoT().Setenv("VM_MEMORY_OVERHEAD_PERCENT", "0.25")
		less, more := planNamed(cloudNative).Allocatable, planNamed(cloudNative, "--vm-memory-overhead-percent", "0").Allocatable
		Expect(more.Memory().Value() - less.Memory().Value()).To(BeEquivalentTo(1 << 30))
	})

	It("filters", func() {
		Expect(plans("--zone", "de-fra1,de-fra1", "--cpu", "8", "--memory", "32", "--gpu", "0", "--available")).To(HaveEach(SatisfyAll(
			HaveField("Zone", "de-fra1"), HaveField("CPU", BeNumerically(">=", 8)), HaveField("MemoryMiB", BeNumerically(">=", 32768)),
			HaveField("GPUs", 0), HaveField("Available", true))))
		Expect(plans("--gpu", "1")).To(HaveEach(HaveField("GPUs", 1)))
		Expect(runJSON[struct{ Plans []plan }](1, "plans", "--cpu", "9999").Plans).To(BeEmpty())
	})

	It("says why a plan is unavailable", func() {
		sim.SetGPUStock(gpu, "fi-hel2", 0)
		sim.SetPrice(cloudNative, "fi-hel2", 0)
		Expect(planNamed(gpu).Reason).To(ContainSubstring("stock"))
		Expect(planNamed(cloudNative).Reason).To(ContainSubstring("no price"))
		Expect(planNamed("2xCPU-4GB").Reason).To(ContainSubstring("discontinued"))
		sim.SetQuota(simulator.QuotaCores, 1)
		Expect(planNamed("STARTER-2xCPU-4GB").Reason).To(ContainSubstring("quota"))
		Expect(planNamed("2xCPU-4GB").Reason).To(ContainSubstring("discontinued"), "a higher quota would not help")
	})

	It("names what it lacks", func() {
		expectFailure(1, `no zone "mars-1"; choose from`, "plans", "--zone", "mars-1")
		expectFailure(1, "needs the cluster", "plans", "--nodepool", "default")
		expectFailure(1, "reaching the cluster", "plans", "--kubeconfig", file("{"))
		sim.RotateToken()
		expectFailure(1, "set UPCLOUD_TOKEN to a valid token", "plans")
		GinkgoT().Setenv("UPCLOUD_TOKEN", "")
		expectFailure(1, "no UpCloud credentials", "plans")
	})
})
