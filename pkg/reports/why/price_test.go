package why_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
)

// Node runs the controller's own disruption methods, so these specs are as much about them.
var _ = Describe("Consolidation of a node whose disk decides its price", func() {
	const (
		// These bundle 50 GB, 100 GB and no disk.
		premium4, premium8 = "PREMIUM-2xCPU-4GB", "PREMIUM-2xCPU-8GB"
		native4, native8   = "CLOUDNATIVE-2xCPU-4GB", "CLOUDNATIVE-2xCPU-8GB"

		perGB = 0.000306
	)
	type node struct {
		plan string
		// diskGB is storage.size at the launch, and sizeNow and maxSizeNow are what the class says afterwards.
		diskGB, sizeNow, maxSizeNow int
		// storage is what its pod requests, and other is a second plan that its NodePool allows.
		storage, other string
	}

	DescribeTable("goes by what the node really costs", func(n node, price float64, code why.Code) {
		for _, earlierRelease := range []bool{false, true} {
			s := newScene()
			s.Edit(s.class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Storage.Size = n.diskGB })
			own, claim := s.node(n.plan)
			if earlierRelease {
				delete(claim.Annotations, v1alpha1.AnnotationBilling)
				claim.Annotations[v1alpha1.AnnotationHourlyPrice] = "0.0100"
			}
			s.Edit(s.class, func(spec *v1alpha1.UpCloudNodeClassSpec) {
				spec.Storage.Size, spec.Storage.MaxSize = n.sizeNow, n.maxSizeNow
			})
			s.allow(n.plan, n.other)
			s.running("web", own, requesting("cpu: 1500m, ephemeral-storage: "+n.storage))
			Expect(s.whyNode(own.Name)).To(SatisfyAll(
				HaveField("HourlyPrice", BeNumerically("~", price, 1e-6)), HaveField("Stays", ConsistOf(HaveField("Code", code)))))
		}
	},
		Entry("and keeps it when its own plan is all there is",
			node{plan: premium8, diskGB: 120, sizeNow: 120, storage: "1Gi", other: premium8}, 0.093267, why.NothingCheaper),
		Entry("and replaces it when a plan without a bundle is cheaper",
			node{plan: premium8, diskGB: 120, sizeNow: 120, storage: "1Gi", other: native8}, 0.093267, why.MovePlanned),
		Entry("and keeps it from a plan that is cheaper only by the excess over its bundle",
			node{plan: native8, diskGB: 120, sizeNow: 120, storage: "1Gi", other: premium8}, 0.040526+120*perGB, why.NothingCheaper),
		Entry("and keeps it when its class has since asked for a dearer disk",
			node{plan: premium4, sizeNow: 60, storage: "1Gi", other: native4}, 0.03869, why.NothingCheaper),
		Entry("and keeps it from a plan whose disk would have to grow over its bundle",
			node{plan: premium8, maxSizeNow: 200, storage: "60Gi", other: premium4}, 0.056547, why.NothingCheaper),
		Entry("and keeps a grown disk that its pod still nearly needs",
			node{plan: premium4, diskGB: 80, maxSizeNow: 200, storage: "60Gi", other: premium4}, 0.03869+80*perGB, why.NothingCheaper),
		Entry("and replaces a grown disk once the bundle would do",
			node{plan: premium4, diskGB: 80, maxSizeNow: 200, storage: "1Gi", other: premium4}, 0.03869+80*perGB, why.CanGo),
	)
})
