package packing_test

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const mixes = 200

var firstSeed = flag.Int64("first-seed", 1, "The seed of the first random mix in the benchmarks of price.")

func catalogueWorld(g Gomega, t cleaner, catalogue workloads.Catalogue, config simulator.Config) *world {
	w := newWorld(g, t, config)
	w.add(pool{requirements: families(catalogue.Families...)})
	w.addDaemonSet("agent", requestsOf(workloads.DaemonSet), "")
	return w
}

// BenchmarkPrice reports planned prices over those of an independent solver.
func BenchmarkPrice(b *testing.B) {
	cases := lo.Map(workloads.Reference(), func(w workloads.Workload, _ int) []workloads.Workload { return []workloads.Workload{w} })
	cases = append(cases, lo.Times(mixes, func(seed int) workloads.Workload { return workloads.Random(*firstSeed + int64(seed)) }))
	for _, catalogue := range workloads.Catalogues {
		for _, batches := range cases {
			b.Run(catalogue.Name+"/"+lo.Ternary(len(batches) > 1, "random", batches[0].Name), func(b *testing.B) {
				w := catalogueWorld(NewWithT(b), b, catalogue, simulator.Config{})
				var overBest, overBound, coreOverBest []float64
				for b.Loop() {
					for _, batch := range batches {
						solved, err := optimum.Solve(optimum.Servers(catalogue), batch.Groups)
						w.g.Expect(err).NotTo(HaveOccurred())
						plan := w.plan(w.podsOf(batch))
						w.g.Expect(plan.Chosen.PodErrors).To(BeEmpty())
						cents := 100 * plan.Chosen.Price
						w.g.Expect(cents).To(BeNumerically(">", solved.Bound*0.999), "%s is under the lower bound", batch.Name)
						best := min(solved.Best, cents)
						overBest, overBound, coreOverBest = append(overBest, cents/best), append(overBound, cents/solved.Bound), append(coreOverBest, 100*plan.Core.Price/best)
					}
				}
				b.ReportMetric(lo.Mean(overBest), "x-best")
				b.ReportMetric(lo.Max(overBest), "x-best-max")
				b.ReportMetric(lo.Mean(overBound), "x-bound")
				b.ReportMetric(lo.Mean(coreOverBest), "core-x-best")
			})
		}
	}
}

// BenchmarkLimit reports planned prices under a limit on CPUs that is near the demand, over those of an independent solver
// within that limit. It passes over the mixes for which that solver finds no fleet.
func BenchmarkLimit(b *testing.B) {
	for _, catalogue := range workloads.Catalogues {
		b.Run(catalogue.Name, func(b *testing.B) {
			w := catalogueWorld(NewWithT(b), b, catalogue, simulator.Config{})
			var overBest []float64
			for b.Loop() {
				for _, seed := range lo.RangeFrom(*firstSeed, mixes) {
					batch := workloads.Random(seed)
					limit := workloads.CPULimit(seed, batch)
					solved, err := optimum.SolveWithin(optimum.Servers(catalogue), batch.Groups, limit)
					if errors.Is(err, optimum.ErrNoFleet) {
						continue
					}
					w.g.Expect(err).NotTo(HaveOccurred())
					w.limitCPUs(limit)
					chosen := w.plan(w.podsOf(batch)).Chosen
					w.g.Expect(podCount(chosen)).To(Equal(batch.Pods()), "the pods of %s that have a node", batch.Name)
					w.g.Expect(mostCores(chosen.NewNodeClaims)).To(BeNumerically("<=", limit), "the cores of %s", batch.Name)
					overBest = append(overBest, max(100*chosen.Price/solved.Best, 1))
				}
			}
			b.ReportMetric(lo.Mean(overBest), "x-best")
			b.ReportMetric(lo.Max(overBest), "x-best-max")
			b.ReportMetric(float64(len(overBest)/b.N), "mixes")
		})
	}
}

func (w *world) limitCPUs(cores int64) {
	nodePool := &karpv1.NodePool{}
	w.g.Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: "default"}, nodePool)).To(Succeed())
	nodePool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: *resource.NewQuantity(cores, resource.DecimalSI)}
	w.g.Expect(w.Kube.Update(w.ctx, nodePool)).To(Succeed())
}

// BenchmarkRound times what a round that buys a cheaper fleet takes beyond core's own scheduling.
func BenchmarkRound(b *testing.B) {
	for _, size := range []struct{ pods, shapes int }{{100, 5}, {2000, 20}} {
		b.Run(fmt.Sprint(size.pods), func(b *testing.B) {
			w := catalogueWorld(NewWithT(b), b, workloads.Catalogues[0], simulator.Config{})
			core := w.core(w.podsOf(workloads.Wide(1, size.pods, size.shapes)))
			for b.Loop() {
				w.NodeLimit = 0
				w.g.Expect(w.ask(packing.Request{Solved: &core, PodsWait: true}).Changed).To(BeTrue())
			}
		})
	}
}

// BenchmarkFleet has the shape of the bench's fleet-1000: one plan that holds ten pods, and 10,000 pods that are alike.
func BenchmarkFleet(b *testing.B) {
	const nodes, podsPerNode = 1000, 10
	w := newWorld(NewWithT(b), b, simulator.Config{})
	w.add(pool{
		class:        fmt.Sprintf("kubelet: {maxPods: %d}", podsPerNode),
		requirements: onlyPlan("PREMIUM-2xCPU-4GB"),
	})
	pods := w.pods("fleet", nodes*podsPerNode, "cpu: 185m", "")
	core := w.core(pods)
	w.g.Expect(nodeCount(core)).To(Equal(nodes))
	b.Run("solve", func(b *testing.B) {
		for b.Loop() {
			w.core(pods)
		}
	})
	b.Run("search", func(b *testing.B) {
		for b.Loop() {
			w.g.Expect(w.ask(packing.Request{Solved: &core, PodsWait: true}).Fallback).NotTo(HaveOccurred())
		}
	})
	w.run(core.NewNodeClaims)
	b.Run("snapshot", func(b *testing.B) {
		for b.Loop() {
			w.snapshot()
		}
	})
}
