package refresh_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/refresh"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = It("shares the first reading of the quota with the planner, and reads only the quota early", func(ctx SpecContext) {
	r := rig.New(simulator.Config{})
	controller := refresh.NewAvailability(r.InstanceTypes)
	r.InstanceTypes.Quota.ForPlanning(ctx)
	Expect(controller.Reconcile(ctx)).Error().NotTo(HaveOccurred())
	Expect(r.Simulator.CallsTo(http.MethodGet, "/account/resource-usage")).To(HaveLen(1))

	r.Clock.Step(30 * time.Second)
	Expect(controller.Reconcile(ctx)).Error().NotTo(HaveOccurred())
	Expect(r.Simulator.CallsTo(http.MethodGet, "/account/resource-usage")).To(HaveLen(2))
	Expect(r.Simulator.CallsTo(http.MethodGet, "/device/availability")).To(HaveLen(1))
})
