package packing_test

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const web = "cpu: 500m, memory: 1Gi"

func fallbacks() float64 {
	return lo.SumBy([]string{"timeout", "rejected", "error"}, func(reason string) float64 {
		return testutil.ToFloat64(metrics.PackingFallbacks.WithLabelValues(reason))
	})
}

// newSpecWorld has the reference DaemonSet. It fails the spec if the planner falls back on core's result.
func newSpecWorld(config simulator.Config, pools ...pool) *world {
	w, before := newWorld(Default, GinkgoT(), config), fallbacks()
	w.ctx = log.IntoContext(w.ctx, GinkgoLogr)
	w.addDaemonSet("agent", requestsOf(workloads.DaemonSet), "")
	for _, p := range pools {
		w.add(p)
	}
	DeferCleanup(func() { Expect(fallbacks()).To(Equal(before), "fallbacks") })
	return w
}

func podCount(fleet packing.Fleet) int {
	return lo.SumBy(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim) int { return len(claim.Pods) })
}

func cores(fleet packing.Fleet) int64 {
	return lo.SumBy(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim) int64 { return first(claim).Capacity.Cpu().Value() })
}

// mostCores is what a fleet comes to if each NodeClaim falls back on its largest plan.
func mostCores(claims []*scheduler.NodeClaim) int64 {
	return lo.SumBy(claims, func(claim *scheduler.NodeClaim) int64 {
		return lo.Max(lo.Map(claim.InstanceTypeOptions, func(option *cloudprovider.InstanceType, _ int) int64 { return option.Capacity.Cpu().Value() }))
	})
}

var _ = Describe("The planned fleet", func() {
	It("is close to the best known for every reference workload, and has dearer plans to fall back on", func() {
		for _, catalogue := range workloads.Catalogues {
			w := newSpecWorld(simulator.Config{}, pool{requirements: families(catalogue.Families...)})
			for _, workload := range workloads.Reference() {
				solved, err := optimum.Solve(optimum.Servers(catalogue), workload.Groups)
				Expect(err).NotTo(HaveOccurred())
				chosen := w.plan(w.podsOf(workload)).Chosen
				Expect(100*chosen.Price/solved.Best).To(BeNumerically("~", 1.045, 0.05), "%s %s", catalogue.Name, workload.Name)
				Expect(podCount(chosen)).To(Equal(workload.Pods()))
				for _, claim := range chosen.NewNodeClaims {
					Expect(len(claim.InstanceTypeOptions)).To(BeNumerically(">", 5))
				}
			}
		}
	})

	It("is core's own in FewestNodes", func() {
		w := newSpecWorld(simulator.Config{}, pool{class: "packing: {mode: FewestNodes}"})
		plan := w.plan(w.pods("web", 100, web, ""))
		Expect(plan.Changed).To(BeFalse())
		Expect(plans(plan.Chosen)).To(Equal(map[string]int{"CLOUDNATIVE-64xCPU-192GB": 1}))
		Expect(plan.Core.Price).To(BeNumerically("~", 1.0618, 0.0001))
	})

	DescribeTable("has fewer nodes unless more of them save over 2%", func(cents float64, expected map[string]int) {
		w := newWorld(Default, GinkgoT(), simulator.Config{}, func(sim *simulator.Simulator) {
			sim.SetPrice("PREMIUM-2xCPU-4GB", "fi-hel1", 5)
			sim.SetPrice("PREMIUM-4xCPU-8GB", "fi-hel1", cents)
		})
		w.add(pool{requirements: "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB, PREMIUM-4xCPU-8GB]}"})
		Expect(plans(w.plan(w.pods("app", 2, "cpu: 1500m", "")).Chosen)).To(Equal(expected))
	},
		Entry("at 1%", 10.1, map[string]int{"PREMIUM-4xCPU-8GB": 1}),
		Entry("at 4%", 10.4, map[string]int{"PREMIUM-2xCPU-4GB": 2}),
	)

	DescribeTable("is core's own, and is counted,", func(reason string, harm func(*world, *scheduler.NodeClaim)) {
		w := newWorld(Default, GinkgoT(), simulator.Config{})
		w.add(pool{requirements: families("cloudnative")})
		core, counter := w.core(w.pods("web", 100, web, "")), metrics.PackingFallbacks.WithLabelValues(reason)
		before := testutil.ToFloat64(counter)
		harm(w, core.NewNodeClaims[0])
		plan := w.ask(packing.Request{Solved: &core})
		Expect(plan.Changed).To(BeFalse())
		Expect(plan.Chosen.NewNodeClaims).To(HaveExactElements(BeIdenticalTo(core.NewNodeClaims[0])))
		Expect(testutil.ToFloat64(counter)).To(Equal(before + 1))
	},
		Entry("when there is no time to search", "timeout", func(w *world, _ *scheduler.NodeClaim) { w.Timeout = time.Nanosecond }),
		Entry("after a panic", "error", func(w *world, claim *scheduler.NodeClaim) { w.SpreadNodes, claim.Pods[0] = 0, nil }),
	)

	It("is refused if core solved for a NodePool that has gone since, whose price no spend cap could check", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		core := w.core(w.pods("web", 1, web, ""))
		core.NewNodeClaims[0].NodePoolName = "deleted"
		Expect(w.Repack(w.ctx, packing.Request{Solved: &core})).Error().To(MatchError("NodePool deleted can no longer launch nodes"))
	})
})

var _ = Describe("The account", func() {
	quota := func(quota simulator.Quota, limit int) simulator.Config {
		return simulator.Config{Quotas: simulator.Quotas{quota: limit}}
	}

	DescribeTable("keeps a quarter free", func(config simulator.Config, nodeLimit, mostNodes, mostCores int, mostCents float64) {
		w := newSpecWorld(config, pool{})
		w.NodeLimit = nodeLimit
		chosen := w.plan(w.pods("web", 100, web, "")).Chosen
		Expect(podCount(chosen)).To(Equal(100))
		Expect(len(chosen.NewNodeClaims)).To(BeNumerically("<=", mostNodes))
		Expect(cores(chosen)).To(BeNumerically("<=", mostCores))
		Expect(100 * chosen.Price).To(BeNumerically("<=", mostCents))
	},
		Entry("of its addresses", quota(simulator.QuotaPublicIPv4, 8), 0, 6, 100, 77.1),
		Entry("of its cores", quota(simulator.QuotaCores, 80), 0, 20, 60, 66.0),
		Entry("of the limit on nodes", simulator.Config{}, 4, 3, 100, 100.0),
		Entry("of a live account's quotas", simulator.Config{Quotas: simulator.RealQuotas()}, 0, 15, 75, 61.0),
		Entry("unless core's own node takes it", quota(simulator.QuotaPublicIPv4, 1), 0, 1, 64, 106.2),
	)

	It("counts other servers, and the cluster's own launches since it was read", func() {
		w := newSpecWorld(quota(simulator.QuotaPublicIPv4, 16), pool{})
		for range 4 {
			w.sim.SeedServer(simulator.Server{})
		}
		early := w.pods("early", 21, web, "")
		bought := w.plan(early).Chosen.NewNodeClaims
		Expect(bought).To(HaveLen(3))
		for i, claim := range bought {
			w.launch(fmt.Sprint("early-", i), claim)
		}
		Expect(nodeCount(w.plan(early, w.pods("late", 35, web, "")).Chosen.Results)).To(Equal(16*3/4-4-3), "five Starter servers hold 35 pods")
		Expect(len(w.plan(early, w.pods("late", 42, web, "")).Chosen.NewNodeClaims)).To(BeNumerically("<=", 5), "a sixth would be cheaper")
	})

	It("tells a split when core's own nodes would take the reserve", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		w.NodeLimit = 8
		claims := w.core(w.pods("app", 7, web, apartFrom("app"))).NewNodeClaims
		Expect(w.snapshot().LeavesReserve(claims)).To(BeFalse())
		Expect(w.snapshot().LeavesReserve(claims[:6])).To(BeTrue())
	})

	It("keeps to the quota of the smallest Starter plan", func() {
		tiny := func(limit int) int {
			w := newWorld(Default, GinkgoT(), quota(simulator.QuotaSmallestStarter, limit))
			w.add(pool{})
			return plans(w.plan(w.pods("tiny", 90, "cpu: 100m", "")).Chosen)["STARTER-1xCPU-1GB"]
		}
		Expect(tiny(simulator.Unlimited)).To(Equal(10))
		Expect(tiny(5)).To(BeNumerically("<=", 3))
	})

	It("is taken for a small one if it cannot be read", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		w.sim.Forbid(http.MethodGet, "/account")
		chosen := w.plan(w.pods("web", 150, web, "")).Chosen
		Expect(podCount(chosen)).To(Equal(150))
		Expect(len(chosen.NewNodeClaims)).To(BeNumerically("<=", 15))
	})
})
