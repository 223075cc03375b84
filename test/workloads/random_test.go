package workloads_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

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

	DescribeTable("are as wide as asked", func(pods, different int) {
		mix := workloads.Wide(1, pods, different)
		Expect(mix.Pods()).To(Equal(pods))
		Expect(shapes(mix)).To(Equal(different))
	},
		Entry("with many replicas", 2000, 20),
		Entry("with every pod different", 100, 100),
	)
})
