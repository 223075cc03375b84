package nodeclass_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Refused launches", func() {
	It("do not hide a sold-out plan behind a quota", func() {
		r := rig.New(simulator.Config{})
		class := r.Class(v1alpha1.UpCloudNodeClassSpec{})
		for plan, kind := range map[string]upcloud.Kind{"a": upcloud.KindQuota, "b": upcloud.KindQuota, "c": upcloud.KindSoldOut, "d": upcloud.KindSoldOut, "e": upcloud.KindSoldOut} {
			r.InstanceTypes.Availability.Strike(availability.Block{
				Scope: availability.Scope{Source: availability.SourceRefusal, Plan: plan}, Kind: kind, Cause: "refused",
			})
		}
		r.Resolve(class)
		Expect(class.StatusConditions().Get(v1alpha1.ConditionLaunchesHealthy)).To(SatisfyAll(
			HaveField("Reason", string(upcloud.KindQuota)),
			HaveField("Message", HavePrefix("refused (and 1 more like it, and 3 for SoldOut, such as plan c); not launching plan a until")),
		))
	})
})
