package binpack_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

func TestBinpack(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Binpack")
}

// randomProblem has three dimensions and a budget on the number of bins. Its last offer holds everything.
func randomProblem(seed uint64) *binpack.Problem {
	random := rand.New(rand.NewPCG(seed, 0))
	problem := &binpack.Problem{Budgets: []float64{float64(1 + random.IntN(30))}, Scattered: seed%2 == 0}
	for range 8 {
		room := lo.Times(3, func(int) int64 { return 10 + random.Int64N(90) })
		problem.Offers = append(problem.Offers, binpack.Offer{Price: float64(random.IntN(20)), Room: room, Uses: []float64{1}})
	}
	problem.Offers = append(problem.Offers, binpack.Offer{Price: 2000, Room: []int64{1e6, 1e6, 1e6}, Uses: []float64{1}})
	for range 1 + random.IntN(6) {
		problem.Items = append(problem.Items, binpack.Item{
			Count:   1 + random.IntN(20),
			Needs:   lo.Times(1+random.IntN(3), func(d int) binpack.Need { return binpack.Need{Dimension: d, Amount: 1 + random.Int64N(40)} }),
			Allowed: append(lo.Times(8, func(int) bool { return random.IntN(4) > 0 }), true),
		})
	}
	return problem
}

var _ = Describe("A solution", func() {
	It("holds each item once, in bins that allow it and have room, within the budget, and is the same each time", func(ctx SpecContext) {
		for seed := range uint64(100) {
			problem := randomProblem(seed)
			solution, found := binpack.Solve(ctx, problem)
			Expect(found).To(BeTrue(), "seed %d", seed)
			Expect(len(solution.Fleet)).To(BeNumerically("<=", problem.Budgets[0]), "seed %d", seed)
			left := lo.Map(problem.Items, func(item binpack.Item, _ int) int { return item.Count })
			for _, bin := range solution.Fleet {
				room := slices.Clone(problem.Offers[bin.Offer].Room)
				for _, lot := range bin.Lots {
					Expect(problem.Items[lot.Item].Allowed[bin.Offer]).To(BeTrue(), "seed %d", seed)
					left[lot.Item] -= lot.Count
					for _, need := range problem.Items[lot.Item].Needs {
						room[need.Dimension] -= need.Amount * int64(lot.Count)
					}
				}
				Expect(room).To(HaveEach(BeNumerically(">=", 0)), "seed %d", seed)
				Expect(bin.Price).To(Equal(problem.Offers[bin.Offer].Price))
			}
			Expect(left).To(HaveEach(0), "seed %d", seed)
			again, _ := binpack.Solve(ctx, problem)
			Expect(again).To(Equal(solution), "seed %d", seed)
		}
	})

	It("counts surcharges", func(ctx SpecContext) {
		solution, _ := binpack.Solve(ctx, &binpack.Problem{
			Items: []binpack.Item{{Count: 1, Needs: []binpack.Need{{Amount: 60}}, Allowed: []bool{true, true}}},
			Offers: []binpack.Offer{
				{Price: 1, Room: []int64{100}, Surcharge: func(left []int64) float64 { return float64(100 - left[0]) }},
				{Price: 50, Room: []int64{100}},
			},
		})
		Expect(solution.Fleet).To(HaveExactElements(HaveField("Offer", 1)))
	})

	DescribeTable("has spare room for any order of arrival", func(ctx SpecContext, scattered bool, price OmegaMatcher) {
		solution, _ := binpack.Solve(ctx, &binpack.Problem{
			Items: []binpack.Item{
				{Count: 4, Needs: []binpack.Need{{Amount: 7}}, Allowed: []bool{true}},
				{Count: 4, Needs: []binpack.Need{{Amount: 2}}, Allowed: []bool{true}},
				{Count: 4, Needs: []binpack.Need{{Amount: 1}}, Allowed: []bool{true}},
			},
			Offers:    []binpack.Offer{{Price: 1, Room: []int64{10}}},
			Scattered: scattered,
		})
		Expect(solution.Fleet.Price()).To(price)
	},
		Entry("not if the plan is followed", false, Equal(4.0)),
		Entry("if the items are scattered", true, BeNumerically(">", 4)),
	)

	DescribeTable("is not found", func(ctx context.Context, spoil func(*binpack.Problem, context.CancelFunc)) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		problem := randomProblem(1)
		spoil(problem, cancel)
		_, found := binpack.Solve(ctx, problem)
		Expect(found).To(BeFalse())
	},
		Entry("without a budget for one bin", func(p *binpack.Problem, _ context.CancelFunc) { p.Budgets[0] = 0 }),
		Entry("for an item that fits nowhere", func(p *binpack.Problem, _ context.CancelFunc) { p.Items[0].Needs[0].Amount = 2e6 }),
		Entry("once cancelled", func(_ *binpack.Problem, cancel context.CancelFunc) { cancel() }),
	)
})

var _ = Describe("The lower bound", func() {
	It("never rules out a fleet that exists", func(ctx SpecContext) {
		for seed := range uint64(100) {
			problem := randomProblem(seed)
			solution, _ := binpack.Solve(ctx, problem)
			bins, price := len(solution.Fleet), solution.Fleet.Price()
			Expect(problem.CannotBeat(bins, price+0.01)).To(BeFalse(), "seed %d", seed)
			Expect(problem.CannotBeat(bins+1, price)).To(BeFalse(), "seed %d", seed)
		}
	})

	It("is exact for one item and one offer", func() {
		problem := &binpack.Problem{
			Items:  []binpack.Item{{Count: 10, Needs: []binpack.Need{{Amount: 3}}, Allowed: []bool{true}}},
			Offers: []binpack.Offer{{Price: 2, Room: []int64{10}}},
		}
		Expect(problem.CannotBeat(4, 8)).To(BeTrue())
		Expect(problem.CannotBeat(5, 10)).To(BeFalse())
	})
})
