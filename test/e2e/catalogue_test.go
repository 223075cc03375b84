//go:build e2e

package e2e

import (
	"net/http"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A missing part of the catalogue", long, func() {
	It("shows on the class, and holds up launches only while it is needed and missing", func() {
		b := startBed(cluster.BedOptions{NoController: true, Env: map[string]string{"DISABLE_LEADER_ELECTION": "true"}})
		allow := b.Simulator.Forbid(http.MethodGet, "/price")
		b.Simulator.Inject(simulator.Fault{Path: "/device/availability", Status: http.StatusServiceUnavailable, RetryAfter: 5 * time.Minute})
		var err error
		b.Controller, err = b.StartController(b.ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		b.apply(nodeClass("default"), pool{name: "default"}.manifest(), workload{name: "web", replicas: 1}.manifest())
		Eventually(func() *status.Condition {
			return b.class("default").StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)
		}).Should(And(HaveField("Reason", "PricesUnavailable"), HaveField("Message", ContainSubstring("GET /price"))))
		Expect(b.class("default").StatusConditions().Root().IsFalse()).To(BeTrue())

		allow()
		b.awaitRunning("web", 1)
		Expect(b.Simulator.CallsTo(http.MethodGet, "/device/availability")).To(HaveLen(1))
	})
})
