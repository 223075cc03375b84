package compat_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

// test/e2e makes these two checks of the running binary.
var _ = Describe("The check of", func() {
	DescribeTable("metrics notices", func(changed cluster.Sample, fact string) {
		released := cluster.Sample{Name: "karpenter_upcloud_quota_used", Labels: map[string]string{"resource": "cores"}}
		Expect(snapshot.Lost(compat.MetricsFile, compat.Metrics(cluster.Metrics{released}))).NotTo(ContainElement(fact))
		Expect(snapshot.Lost(compat.MetricsFile, compat.Metrics(cluster.Metrics{changed}))).To(ContainElement(fact))
	},
		Entry("another name", cluster.Sample{Name: "karpenter_upcloud_quota"}, "karpenter_upcloud_quota_used"),
		Entry("a lost label", cluster.Sample{Name: "karpenter_upcloud_quota_used"}, "karpenter_upcloud_quota_used{resource=cores}"),
		Entry("another label value", cluster.Sample{Name: "karpenter_upcloud_quota_used", Labels: map[string]string{"resource": "cpus"}},
			"karpenter_upcloud_quota_used{resource=cores}"),
	)

	DescribeTable("JSON output notices", func(changed string) {
		const fact = "plans .plans[].cpu number"
		Expect(snapshot.Lost(compat.OutputFile, lo.Must(compat.Output("plans", `{"plans": [{"cpu": 1, "new": true}]}`)))).NotTo(ContainElement(fact))
		Expect(snapshot.Lost(compat.OutputFile, lo.Must(compat.Output("plans", changed)))).To(ContainElement(fact))
	},
		Entry("another name", `{"plans": [{"cores": 1}]}`),
		Entry("another type", `{"plans": [{"cpu": "1"}]}`),
		Entry("a list that became an object", `{"plans": {"cpu": 1}}`),
	)
})
