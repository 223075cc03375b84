package packing_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const fewestNodes = "packing: {mode: FewestNodes}"

// buyInRounds launches what one round after another plans, until a round buys nothing. It returns the NodeClaims, and how
// many pods have no node.
func (w *world) buyInRounds(pods []*corev1.Pod) (bought []*scheduler.NodeClaim, unplaced int) {
	for {
		chosen := w.plan(pods).Chosen
		if len(chosen.NewNodeClaims) == 0 {
			return bought, len(chosen.PodErrors)
		}
		for _, claim := range chosen.NewNodeClaims {
			w.launch(fmt.Sprint("node-", len(bought)), claim)
			bought = append(bought, claim)
		}
	}
}

func inPool(fleet packing.Fleet, name string) packing.Fleet {
	fleet.NewNodeClaims = lo.Filter(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool { return claim.NodePoolName == name })
	return fleet
}

var _ = Describe("A NodePool's limits", func() {
	const limit = `limits: {cpu: "32"}`

	DescribeTable("hold for every fallback, and delay no pod that fits them", func(count int, requests, spec string) {
		w := newSpecWorld(simulator.Config{}, pool{spec: limit})
		chosen := w.plan(w.pods("app", count, requests, spec)).Chosen
		Expect(chosen.PodErrors).To(BeEmpty())
		Expect(podCount(chosen)).To(Equal(count))
		Expect(mostCores(chosen.NewNodeClaims)).To(BeNumerically("<=", 32))
	},
		Entry("with room to spare", 20, web, ""),
		Entry("where the cheapest fleet would pass them", 55, web, ""),
		Entry("for more pods than one node takes", 150, "cpu: 100m, memory: 128Mi", ""),
		Entry("for pods that must be apart", 10, web, apartFrom("app")),
	)

	It("are used in full when they bind, and the other pods keep core's reason", func() {
		w := newSpecWorld(simulator.Config{}, pool{spec: limit})
		chosen := w.plan(w.pods("app", 40, web, apartFrom("app"))).Chosen
		Expect(podCount(chosen)).To(Equal(32))
		Expect(mostCores(chosen.NewNodeClaims)).To(BeEquivalentTo(32))
		Expect(lo.Values(chosen.PodErrors)).To(SatisfyAll(HaveLen(8), HaveEach(MatchError(ContainSubstring("exceed limits")))))
	})

	It("lose no pod to small nodes", func() {
		w := newSpecWorld(simulator.Config{}, pool{spec: limit})
		plan := w.plan(w.pods("web", 100, web, ""))
		Expect(podCount(plan.Chosen)).To(BeNumerically(">=", podCount(plan.Core)))
		Expect(mostCores(plan.Chosen.NewNodeClaims)).To(BeNumerically("<=", 32))
	})

	DescribeTable("leave out no zone of a spread that is too large for them", func(count int) {
		w := newSpecWorld(simulator.Config{}, pool{class: "zones: [fi-hel1, fi-hel2, se-sto1]", requirements: families("cloudnative"), spec: limit})
		pods := w.pods("app", count, web, "topologySpreadConstraints: [{maxSkew: 1, minDomains: 3, topologyKey: topology.kubernetes.io/zone, "+
			"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: app}}}]")
		for round := range 20 {
			for i, claim := range w.plan(pods).Chosen.NewNodeClaims {
				w.launch(fmt.Sprint("node-", round, "-", i), claim)
			}
		}
		Expect(count - len(w.core(pods).PodErrors)).To(BeNumerically(">", 30))
	},
		Entry("by a little", 66),
		Entry("by half", 90),
	)

	DescribeTable("leave room for the pods that must be in different zones", func(otherZones ...string) {
		w := newSpecWorld(simulator.Config{},
			pool{class: threeZones, requirements: families("cloudnative", "premium"), spec: "limits: {memory: 47Gi}"})
		apart := w.pods("db", 3, "cpu: 2, memory: 4Gi", "affinity: {"+podTerm("podAntiAffinity", corev1.LabelTopologyZone, "db")+"}")
		others := w.pods("web", 21, "cpu: 750m, memory: 768Mi", "")
		for i, zone := range slices.Repeat(otherZones, 7) {
			others[i].Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: zone}
		}
		chosen := w.plan(apart, others).Chosen
		Expect(lo.Values(chosen.PodErrors)).To(BeEmpty())
		Expect(perValue(chosen, corev1.LabelTopologyZone, "db")).To(Equal(map[string]int{"fi-hel1": 1, "fi-hel2": 1, "se-sto1": 1}))
	},
		Entry("beside pods that may be in any zone"),
		Entry("beside pods that are tied to one", "fi-hel1", "fi-hel2", "se-sto1"),
	)

	It("delay no pod of another NodePool when they bind", func() {
		w := newSpecWorld(simulator.Config{}, pool{name: "full", spec: `weight: 50, limits: {cpu: "4"}`}, pool{name: "overflow", spec: "weight: 10"}, pool{name: "roomy", spec: limit})
		plan := w.plan(w.pods("spilling", 3, "cpu: 3", ""), w.pods("app", 10, web, "nodeSelector: {karpenter.sh/nodepool: roomy}, "+apartFrom("app")))
		Expect(podCount(plan.Core)).To(Equal(4))
		Expect(podCount(plan.Chosen)).To(Equal(13))
	})

	It("count nodes", func() {
		w := newSpecWorld(simulator.Config{}, pool{spec: "limits: {nodes: 3}"})
		Expect(w.plan(w.pods("web", 100, web, "")).Chosen.NewNodeClaims).To(HaveLen(3))
	})

	It("send only the excess to a pool of lower weight, however cheap that is", func() {
		w := newSpecWorld(simulator.Config{},
			pool{name: "first", requirements: families("premium"), spec: `weight: 50, limits: {cpu: "8"}`}, pool{name: "second"})
		byPool := func(pods []*corev1.Pod) map[string][]*scheduler.NodeClaim {
			return lo.GroupBy(w.plan(pods).Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim) string { return claim.NodePoolName })
		}
		Expect(byPool(w.pods("few", 10, web, ""))).To(SatisfyAll(HaveLen(1), HaveKey("first")))
		many := byPool(w.pods("many", 60, web, ""))
		Expect(mostCores(many["first"])).To(BeEquivalentTo(8))
		Expect(len(many["second"])).To(BeNumerically(">", 3))
	})

	DescribeTable("cost little when they are near the demand", func(limit int64) {
		catalogue := workloads.Catalogues[0]
		workload := workloads.Workload{Groups: []workloads.Group{
			{Count: 24, MilliCPU: 250, MemoryMiB: 256}, {Count: 16, MilliCPU: 500, MemoryMiB: 512},
			{Count: 12, MilliCPU: 1000, MemoryMiB: 1024}, {Count: 8, MilliCPU: 2000, MemoryMiB: 4096},
		}}
		best, err := optimum.SolveWithin(optimum.Servers(catalogue), workload.Groups, limit)
		Expect(err).NotTo(HaveOccurred())
		w := newSpecWorld(simulator.Config{},
			pool{requirements: families(catalogue.Families...), spec: fmt.Sprintf("limits: {cpu: %d}", limit)})
		chosen := w.plan(w.podsOf(workload)).Chosen
		Expect(podCount(chosen)).To(Equal(60))
		Expect(mostCores(chosen.NewNodeClaims)).To(BeNumerically("<=", limit))
		Expect(100 * chosen.Price).To(BeNumerically("<=", 1.05*best.Best))
	},
		Entry("of 42 CPUs, at 48", int64(48)),
		Entry("at 46", int64(46)),
		Entry("at 44", int64(44)),
	)

	It("are filled with cheap nodes if another pool takes the rest, in the same round", func() {
		w := newSpecWorld(simulator.Config{}, pool{name: "first", spec: "weight: 50, " + limit}, pool{name: "second"})
		pods := w.pods("web", 100, web, "")
		chosen := w.plan(pods).Chosen
		unlimited := w.ask(packing.Request{Pods: pods, PodsWait: true, Ignore: packing.Ignore{Limits: true}}).Chosen
		Expect(podCount(chosen)).To(Equal(100))
		Expect(cores(inPool(chosen, "first"))).To(BeEquivalentTo(32))
		Expect(chosen.Price).To(BeNumerically("<", 1.05*unlimited.Price))
	})

	It("are used in full by pods that must be apart, before the next pool gets any", func() {
		w := newSpecWorld(simulator.Config{}, pool{name: "first", spec: "weight: 50, " + limit}, pool{name: "second"})
		chosen := w.plan(w.pods("app", 40, web, apartFrom("app"))).Chosen
		Expect(podCount(inPool(chosen, "first"))).To(Equal(32))
		Expect(podCount(inPool(chosen, "second"))).To(Equal(8))
	})

	DescribeTable("hold for nodes in a burst, and in later rounds", func(class string) {
		w := newSpecWorld(simulator.Config{}, pool{class: class, spec: "limits: {nodes: 3}"})
		pods := w.pods("app", 9, web, apartFrom("app"))
		w.launch("early", w.plan(pods[:1]).Chosen.NewNodeClaims[0])
		bought, unplaced := w.buyInRounds(pods)
		Expect([]int{len(bought), unplaced}).To(Equal([]int{2, 6}))
	},
		Entry("in Cheapest", ""),
		Entry("in FewestNodes", fewestNodes),
	)

	It("leave core room to create every replacement while it still counts the old nodes", func() {
		w := newSpecWorld(simulator.Config{}, pool{spec: "limits: {nodes: 5}"})
		plan := w.ask(packing.Request{Pods: w.pods("web", 100, web, ""), Replaces: []string{"a", "b", "c"}})
		Expect(nodeCount(plan.Chosen.Results)).To(BeNumerically("<=", 3))
		Expect(plan.Changed).To(BeTrue())
	})

	DescribeTable("hold when provisioning and disruption buy at the same time", func(nodes int, outcome OmegaMatcher) {
		w := newSpecWorld(simulator.Config{}, pool{spec: fmt.Sprintf("limits: {nodes: %d}", nodes)})
		one, endOne := w.BeginTurn(w.ctx)
		defer endOne()
		other, endOther := w.BeginTurn(w.ctx)
		defer endOther()
		Expect(w.Commit(one, new(w.plan(w.pods("a", 2, web, apartFrom("a")))))).To(Succeed())
		Expect(w.Commit(other, new(w.plan(w.pods("b", 2, web, apartFrom("b")))))).To(outcome)
	},
		Entry("by dropping the second purchase", 3, MatchError(ContainSubstring("limits"))),
		Entry("and drop none that fits", 4, Succeed()),
	)

	It("leave no more pods waiting than FewestNodes does, on seeded batches that are about as large as they are", func() {
		for seed := uint64(40); seed < 60; seed++ {
			unplacedIn := func(class string) int {
				random := rand.New(rand.NewPCG(seed, 0))
				limit := int64(4 + random.IntN(40))
				limits := [...]string{"cpu: %d", "cpu: %d, nodes: 4", "cpu: %d, memory: 64Gi"}[random.IntN(3)]
				w := newSpecWorld(simulator.Config{}, pool{class: class, spec: fmt.Sprintf("limits: {"+limits+"}", limit)})
				var pods []*corev1.Pod
				for i, group := range workloads.Random(int64(seed)).Groups {
					app := fmt.Sprint("app-", i)
					spec := [...]string{"", "", "", apartFrom(app), spreadOver(corev1.LabelHostname, app, 3)}[random.IntN(5)]
					pods = append(pods, w.pods(app, min(group.Count, 25), requestsOf(group), spec)...)
				}
				bought, unplaced := w.buyInRounds(pods)
				Expect(cores(packing.Fleet{Results: scheduler.Results{NewNodeClaims: bought}})).
					To(BeNumerically("<=", limit), "seed %d", seed)
				return unplaced
			}
			Expect(unplacedIn("")).To(BeNumerically("<=", unplacedIn(fewestNodes)), "seed %d", seed)
		}
	})
})
