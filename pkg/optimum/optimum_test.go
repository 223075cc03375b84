package optimum_test

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	plans "github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

func TestOptimum(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Optimum")
}

func servers(catalogue string) []optimum.Server {
	return plans.Servers(lo.KeyBy(workloads.Catalogues, func(c workloads.Catalogue) string { return c.Name })[catalogue])
}

// bruteForce tries every way to divide the pods among servers.
func bruteForce(servers []optimum.Server, groups []optimum.Group) float64 {
	pods := lo.FlatMap(groups, func(g optimum.Group, _ int) []optimum.Group { return slices.Repeat([]optimum.Group{g}, g.Count) })
	least := make([]float64, 1<<len(pods))
	for set := 1; set < len(least); set++ {
		var cpu, memory int64
		for i, pod := range pods {
			if set>>i&1 == 1 {
				cpu, memory = cpu+pod.MilliCPU, memory+pod.MemoryMiB
			}
		}
		least[set] = math.Inf(1)
		for _, s := range servers {
			if cpu <= s.MilliCPU && memory <= s.MemoryMiB && int64(bits.OnesCount(uint(set))) <= s.Pods {
				least[set] = min(least[set], s.Price)
			}
		}
		for part := (set - 1) & set; part > 0; part = (part - 1) & set {
			least[set] = min(least[set], least[part]+least[set^part])
		}
	}
	return least[len(least)-1]
}

func tinyCase(seed uint64) ([]optimum.Server, []optimum.Group) {
	random := rand.New(rand.NewPCG(seed, 0))
	servers := lo.Times(1+random.IntN(5), func(i int) optimum.Server {
		cpu, memory := 10+random.Int64N(30), 10+random.Int64N(30)
		return optimum.Server{
			Name: fmt.Sprint(i), Price: float64(cpu+memory) * (1 + random.Float64()),
			MilliCPU: cpu, MemoryMiB: memory, Pods: 2 + random.Int64N(6),
		}
	})
	return servers, lo.Times(1+random.IntN(4), func(int) optimum.Group {
		return optimum.Group{Count: 1 + random.IntN(3), MilliCPU: random.Int64N(11), MemoryMiB: random.Int64N(11)}
	})
}

var _ = Describe("Solve", func() {
	// The expected figures come from a separate integer programme.
	DescribeTable("matches the known results", func(workload, catalogue string, best, bound float64) {
		groups := lo.KeyBy(workloads.Reference(), func(w workloads.Workload) string { return w.Name })[workload].Groups
		result, err := optimum.Solve(servers(catalogue), plans.Groups(groups))
		Expect(err).NotTo(HaveOccurred())
		Expect(result.Bound).To(BeNumerically("~", bound, 0.005))
		Expect(result.Best).To(BeNumerically("~", best, 0.005))
		price := lo.SumBy(servers(catalogue), func(s optimum.Server) float64 { return s.Price * float64(result.Fleet[s.Name]) })
		Expect(price).To(BeNumerically("~", best, 0.005))
	},
		Entry(nil, "small", "any", 7.14, 7.14),
		Entry(nil, "web", "any", 59.52, 59.52),
		Entry(nil, "services", "any", 46.43, 45.76),
		Entry(nil, "small", "production", 13.92, 13.92),
		Entry(nil, "web", "production", 77.02, 77.02),
		Entry(nil, "services", "production", 85.87, 83.53),
	)

	DescribeTable("trades price for cores within a limit", func(cores int64, expected map[string]int) {
		sizes := []optimum.Server{
			{Name: "small", Price: 1, Cores: 2, MilliCPU: 1500, MemoryMiB: 100, Pods: 10},
			{Name: "large", Price: 5, Cores: 4, MilliCPU: 3500, MemoryMiB: 100, Pods: 10},
		}
		result, err := optimum.SolveWithin(sizes, []optimum.Group{{Count: 6, MilliCPU: 1000}}, cores)
		if expected == nil {
			Expect(err).To(MatchError(optimum.ErrNoFleet))
			return
		}
		Expect(result.Fleet).To(Equal(expected))
		Expect(result.Bound).To(BeNumerically("~", result.Best, 0.001))
	},
		Entry(nil, int64(12), map[string]int{"small": 6}),
		Entry(nil, int64(10), map[string]int{"small": 3, "large": 1}),
		Entry(nil, int64(8), map[string]int{"large": 2}),
		Entry(nil, int64(7), nil),
	)

	It("brackets the result of brute force, and nearly always finds it", func() {
		const cases = 300
		found := 0
		for seed := range uint64(cases) {
			servers, groups := tinyCase(seed)
			least := bruteForce(servers, groups)
			result, err := optimum.Solve(servers, groups)
			Expect(err).NotTo(HaveOccurred(), "seed %d", seed)
			Expect(result.Bound).To(BeNumerically("<=", least), "seed %d", seed)
			Expect(result.Best).To(BeNumerically(">=", least-1e-9), "seed %d", seed)
			if result.Best < least+1e-9 {
				found++
			}
		}
		Expect(found).To(BeNumerically(">=", cases*99/100))
	})

	It("buys nothing for no pods", func() {
		Expect(optimum.Solve(servers("any"), nil)).To(Equal(optimum.Result{Fleet: map[string]int{}}))
	})

	DescribeTable("refuses", func(price float64, group optimum.Group, message string) {
		one := optimum.Server{Name: "one", Price: price, MilliCPU: 10, MemoryMiB: 10, Pods: 10}
		_, err := optimum.Solve([]optimum.Server{one}, []optimum.Group{group})
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("a pod that fits nowhere", 1.0, optimum.Group{Count: 1, MilliCPU: 11}, "no server holds"),
		Entry("a negative request", 1.0, optimum.Group{Count: 1, MemoryMiB: -1}, "negative"),
		Entry("a server without a price", 0.0, optimum.Group{Count: 1}, "has no price"),
	)
})
