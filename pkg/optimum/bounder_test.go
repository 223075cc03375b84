package optimum_test

import (
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	plans "github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

func oddShapes(seed uint64, shapes int) []optimum.Group {
	random := rand.New(rand.NewPCG(seed, 0))
	return lo.Times(shapes, func(int) optimum.Group {
		return optimum.Group{Count: 1 + random.IntN(12), MilliCPU: 50 + random.Int64N(3000), MemoryMiB: 64 + random.Int64N(8000)}
	})
}

func hurried(servers []optimum.Server) *optimum.Bounder {
	bounder := optimum.NewBounder(servers)
	bounder.SetEffort(0)
	return bounder
}

var _ = Describe("Bounder", func() {
	It("equals the bound of Solve, and never exceeds brute force, however soon it gives up", func() {
		for seed := range uint64(300) {
			servers, groups := tinyCase(seed)
			solved, err := optimum.Solve(servers, groups)
			Expect(err).NotTo(HaveOccurred(), "seed %d", seed)
			bounder := optimum.NewBounder(servers)
			exact := bounder.Bound(groups)
			Expect(exact).To(BeNumerically("~", solved.Bound, 1e-4), "seed %d", seed)
			Expect(exact).To(BeNumerically("<=", bruteForce(servers, groups)), "seed %d", seed)
			for _, effort := range []int{0, 300, 1000, 3000} {
				bounder.SetEffort(effort)
				Expect(bounder.Bound(groups)).To(And(BeNumerically(">", 0), BeNumerically("<=", exact+1e-4)), "seed %d", seed)
			}
		}
	})

	DescribeTable("is exact on the published plans", func(catalogue string) {
		servers := servers(catalogue)
		bounder, unlimited := optimum.NewBounder(servers), optimum.NewBounder(servers)
		unlimited.SetEffort(1 << 40)
		for seed := range 30 {
			for _, groups := range [][]optimum.Group{plans.Groups(workloads.Random(int64(seed)).Groups), oddShapes(uint64(seed), 8)} {
				exact := unlimited.Bound(groups)
				Expect(bounder.Bound(groups)).To(Equal(exact), "seed %d", seed)
				Expect(hurried(servers).Bound(groups)).To(BeNumerically("<=", exact+1e-4), "seed %d", seed)
			}
		}
	}, Entry(nil, "any"), Entry(nil, "production"))

	It("stays near the bound of Solve with more shapes than it relaxes exactly", func() {
		servers := servers("production")
		for seed := range uint64(5) {
			groups := oddShapes(seed, 11)
			solved, err := optimum.Solve(servers, groups)
			Expect(err).NotTo(HaveOccurred())
			Expect(optimum.NewBounder(servers).Bound(groups)/solved.Bound).To(BeNumerically("~", 0.95, 0.05+1e-6), "seed %d", seed)
		}
	})

	It("takes thousands of shapes", func() {
		Expect(optimum.NewBounder(servers("any")).Bound(oddShapes(1, 5000))).To(BeNumerically(">", 0))
	})

	It("depends neither on the order of groups nor on how a shape is divided among them", func() {
		bounder, groups := optimum.NewBounder(servers("production")), oddShapes(1, 6)
		singles := lo.FlatMap(groups, func(g optimum.Group, _ int) []optimum.Group {
			return slices.Repeat([]optimum.Group{{Count: 1, MilliCPU: g.MilliCPU, MemoryMiB: g.MemoryMiB}}, g.Count)
		})
		slices.Reverse(singles)
		Expect(bounder.Bound(singles)).To(Equal(bounder.Bound(groups)))
	})

	DescribeTable("prices", func(exact, pooled float64, groups ...optimum.Group) {
		servers := []optimum.Server{
			{Name: "sold", Price: 2, Cores: 2, MilliCPU: 10, MemoryMiB: 10, Pods: 4},
			{Name: "unpriced", MilliCPU: 100, MemoryMiB: 100, Pods: 100},
			{Name: "full", Price: 1, MilliCPU: -5, MemoryMiB: 100, Pods: 100},
		}
		Expect(optimum.NewBounder(servers).Bound(groups)).To(BeNumerically("~", exact, 1e-6))
		Expect(hurried(servers).Bound(groups)).To(BeNumerically("~", pooled, 1e-6))
	},
		Entry("no pods", 0.0, 0.0),
		Entry("one small pod as a whole server", 2.0, 2.0, optimum.Group{Count: 1, MilliCPU: 1}),
		Entry("pods that cannot share", 10.0, 6.0, optimum.Group{Count: 5, MemoryMiB: 6}),
		Entry("pods without requests by their slots", 5.0, 5.0, optimum.Group{Count: 10}),
		Entry("only pods that a priced server holds", 2.0, 2.0, optimum.Group{Count: 1}, optimum.Group{Count: 1, MilliCPU: 11}),
		Entry("no group with a negative figure", 0.0, 0.0, optimum.Group{Count: -1}, optimum.Group{Count: 1, MilliCPU: -1}),
	)

	It("is 0 with no servers", func() {
		Expect(optimum.NewBounder(nil).Bound(oddShapes(1, 3))).To(BeZero())
	})
})
