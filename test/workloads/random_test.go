package workloads_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

func TestWorkloads(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Workloads")
}

func shapes(w workloads.Workload) int {
	return len(lo.UniqBy(w.Groups, func(g workloads.Group) [2]int64 { return [2]int64{g.MilliCPU, g.MemoryMiB} }))
}

var _ = Describe("Drawn workloads", func() {
	It("depend on the seed alone", func() {
		first := workloads.Random(1)
		Expect(workloads.Random(2).Groups).NotTo(Equal(first.Groups))
		Expect(workloads.Random(1)).To(Equal(first))
	})

	It("keep to 10 to 500 pods of 1 to 8 shapes, now and then with large ones", func() {
		large := 0
		for seed := range int64(1000) {
			mix := workloads.Random(seed)
			Expect(mix.Pods()).To(BeNumerically("~", 255, 245))
			Expect(shapes(mix)).To(BeElementOf(lo.RangeFrom(1, 8)))
			Expect(mix.Groups).To(HaveEach(HaveField("Count", BeNumerically(">", 0))))
			large += lo.CountBy(mix.Groups, func(g workloads.Group) bool { return g.MilliCPU >= 4000 })
		}
		Expect(large).To(BeNumerically("~", 200, 70))
	})

	It("have every kind of constraint among a few dozen scenarios, each fixed by its seed", func() {
		scenarios := lo.Times(60, func(seed int) workloads.Scenario { return workloads.Constrained(int64(seed)) })
		Expect(workloads.Constrained(1)).To(Equal(scenarios[1]))
		limits := lo.FlatMap(scenarios, func(s workloads.Scenario, _ int) []corev1.ResourceName { return lo.Keys(s.Limits) })
		Expect(lo.Uniq(limits)).To(HaveLen(3))
		services := lo.FlatMap(scenarios, func(s workloads.Scenario, _ int) []workloads.Service { return s.Services })
		rules := lo.UniqMap(services, func(s workloads.Service, _ int) workloads.Rule {
			return workloads.Rule{Kind: s.Rule.Kind, TopologyKey: s.Rule.TopologyKey, Required: s.Rule.Required}
		})
		Expect(rules).To(HaveLen(1+3*2*2), "no rule, and each kind by hostname and zone, required and preferred")
		for _, field := range []string{"HostPort", "VolumeZones", "HighPriority", "Late"} {
			Expect(services).To(ContainElement(HaveField(field, Not(BeZero()))))
		}
	})

	DescribeTable("are as wide as asked", func(pods, different int) {
		mix := workloads.Wide(1, pods, different)
		Expect(mix.Pods()).To(Equal(pods))
		Expect(shapes(mix)).To(Equal(different))
	},
		Entry("with many replicas", 2000, 20),
		Entry("with every pod different", 100, 100),
	)
})
