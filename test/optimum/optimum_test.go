package optimum_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	solver "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

func TestOptimum(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Optimum")
}

var _ = Describe("Servers", func() {
	DescribeTable("prices a whole node, and leaves room for pods of 500m and 1Gi", func(name string, cents float64, pods int) {
		server := lo.KeyBy(optimum.Servers(workloads.Catalogues[0]), func(s solver.Server) string { return s.Name })[name]
		Expect(server.Price).To(BeNumerically("~", cents, 0.005))
		Expect(min(server.MilliCPU/500, server.MemoryMiB/1024, server.Pods)).To(BeEquivalentTo(pods))
	},
		Entry(nil, "STARTER-2xCPU-4GB", 1.79, 2),
		Entry(nil, "STARTER-4xCPU-8GB", 2.98, 5),
		Entry(nil, "PREMIUM-4xCPU-8GB", 7.74, 5),
		Entry(nil, "CLOUDNATIVE-8xCPU-16GB", 13.92, 13),
		Entry(nil, "CLOUDNATIVE-12xCPU-24GB", 15.40, 20),
		Entry(nil, "CLOUDNATIVE-20xCPU-64GB", 44.42, 39),
		Entry(nil, "CLOUDNATIVE-64xCPU-192GB", 106.18, 109),
	)
})
