//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Errors from UpCloud", Ordered, ContinueOnFailure, long, func() {
	var r *rig
	var healthy rigNode
	var began time.Time
	broken := []string{"broken", "broken-static", "busy-template"}
	expectReported := func(kind, class, advice string) {
		GinkgoHelper()
		r.awaitEvent(kind, advice)
		Eventually(r.metric("launch_failures_total", "reason", kind)).Should(BeNumerically(">", 0))
		r.awaitCondition(class, v1alpha1.ConditionLaunchesHealthy, "^False "+kind+": .*"+advice)
	}
	claimsMade := func(poolName string) float64 {
		metrics, err := r.Controller.Metrics(r.ctx)
		Expect(err).NotTo(HaveOccurred())
		return metrics.Sum("karpenter_nodeclaims_created_total", map[string]string{"nodepool": poolName})
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{
			Set: []string{"settings.featureGates.staticCapacity=true"}, Account: simulator.Config{Facts: simulator.Facts{UserDataLimit: 1000}},
		})
		r.apply(nodeClass("default"), nodeClass("unused"))
	})
	AfterEach(func() { r.sim.ClearFaults() })

	It("takes a broken class out of use, while a healthy pool launches", func() {
		tooLong := "userData: " + strings.Repeat("x", 2000)
		template := r.sim.AddTemplate("fi-hel1", "busy", nil)
		Expect(r.sim.SetDiskState(template, simulator.StateMaintenance)).To(Succeed())
		r.apply(nodeClass("broken", tooLong), nodeClass("broken-static", tooLong), nodeClass("busy-template", "storage: {template: "+template+"}"))
		began = time.Now()
		r.scenario(pool{name: "broken", class: "broken"}, workload{replicas: 2})
		for _, name := range broken[1:] {
			r.apply(pool{name: name, spec: "replicas: 1"}.manifest())
		}
		for _, name := range broken {
			expectReported("ConfigurationRefused", name, "until .*; correct the UpCloudNodeClass")
			r.awaitCondition(name, "Ready", "^False")
		}
		r.scenario(pool{name: "healthy"}, workload{})
		healthy = r.awaitNode("healthy")
		Expect(r.condition("default", v1alpha1.ConditionLaunchesHealthy)).To(HavePrefix("True"))
	})

	It("waits out a throttle for as long as it is told to, and benches nothing", func() {
		r.sim.ResetCalls()
		r.sim.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Times: 1, Status: http.StatusTooManyRequests, RetryAfter: 4 * time.Second})
		r.scenario(pool{name: "throttled"}, workload{})
		Expect(r.awaitNode("throttled").server.Plan).To(Equal(healthy.server.Plan))
		calls := r.creations()
		Expect(calls).To(HaveLen(2))
		Expect(calls[1].Time.Sub(calls[0].Time)).To(BeNumerically(">=", 4*time.Second))
		Expect(claimsMade("throttled")).To(BeEquivalentTo(1))
		r.awaitEvent("Throttled", "tried again")
		Expect(r.metric("launch_failures_total", "reason", "Throttled")()).To(BeEquivalentTo(1))
	})

	It("takes a class out of use for a missing permission", func() {
		r.sim.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Times: 1, Status: http.StatusForbidden, Code: "STORAGE_FORBIDDEN"})
		r.apply(nodeClass("forbidden"))
		r.scenario(pool{name: "forbidden", class: "forbidden"}, workload{})
		expectReported("PermissionDenied", "forbidden", "until .*; give the UpCloud account access")
		Eventually(r.claims).WithArguments("forbidden").Should(BeEmpty())
		r.delete(workload{name: "forbidden"}.manifest())
	})

	It("rides out an outage, and takes no gateway's 404 for a server that is gone", func() {
		leaving := r.awaitNode("throttled")
		r.sim.Inject(simulator.Fault{Path: "/server/*", Status: http.StatusNotFound, Format: simulator.NotJSON})
		Expect(r.Client.Delete(r.ctx, &leaving.claim)).To(Succeed())
		r.delete(workload{name: "throttled"}.manifest())
		Eventually(r.metric("api_requests_total", "operation", "get server", "result", "APIUnavailable")).Should(BeNumerically(">", 0))

		r.sim.ClearFaults()
		r.sim.Inject(simulator.Fault{Status: http.StatusServiceUnavailable})
		r.scenario(pool{name: "outage"}, workload{})
		r.remove(r.class("unused"))
		Eventually(func() error {
			return r.Client.Get(r.ctx, client.ObjectKey{Name: "unused"}, &v1alpha1.UpCloudNodeClass{})
		}).Should(MatchError(ContainSubstring("not found")))
		expectReported("APIUnavailable", "default", "nothing needs changing")
		Expect(r.condition("default", "Ready")).To(HavePrefix("True"))
		Expect(r.claimOf(leaving)).NotTo(BeNil())

		r.sim.ClearFaults()
		Expect(r.awaitNode("outage").server.Plan).To(Equal(healthy.server.Plan))
		Eventually(r.claimOf).WithArguments(leaving).Should(BeNil())
		Expect(r.exists(leaving.server.UUID)).To(BeFalse())
		Expect(r.live(healthy)).To(BeTrue())
		r.awaitCondition("default", v1alpha1.ConditionLaunchesHealthy, "^True")
	})

	It("tries the next plan for the same claim when one is sold out, and remembers it", func() {
		refusals := func() int {
			return lo.CountBy(r.creations(), func(call simulator.Call) bool { return call.Code == "SERVER_RESOURCES_UNAVAILABLE" })
		}
		plans := "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB, PREMIUM-2xCPU-8GB, PREMIUM-4xCPU-8GB]}"
		r.sim.SetSoldOut("PREMIUM-2xCPU-4GB", "", true)
		for replicas := 1; replicas <= 2; replicas++ {
			r.scenario(pool{name: "sold-out", requirements: plans}, workload{replicas: replicas})
			r.awaitNodes("sold-out", replicas)
		}
		Expect(r.launchedFor("sold-out")).To(HaveEach(HaveField("Plan", "PREMIUM-2xCPU-8GB")))
		Expect(claimsMade("sold-out")).To(BeEquivalentTo(2))
		Expect(refusals()).To(Equal(1))
		expectReported("SoldOut", "default", "PREMIUM-2xCPU-4GB in fi-hel1 until .*; allow more plans")
	})

	It("launches for other pools while a static pool's only plan is sold out", func() {
		static := pool{name: "static", class: "default", spec: "replicas: 1", requirements: "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB]}"}
		r.apply(static.manifest())
		since := time.Now()
		r.awaitEvent("InsufficientCapacityError", "^static-")
		r.scenario(pool{name: "beside"}, workload{})
		r.awaitNode("beside")
		AddReportEntry(fmt.Sprintf("static made %v claims in %s", claimsMade("static"), time.Since(since).Round(time.Second)), ReportEntryVisibilityFailureOrVerbose)
		Expect(r.launchedFor("static")).To(BeEmpty())
		r.delete(static.manifest())
	})

	It("stops at a quota without walking through the plans", func() {
		r.sim.Inject(simulator.Fault{Method: http.MethodGet, Path: "/account/resource-usage", Status: http.StatusForbidden})
		r.sim.SetQuota(simulator.QuotaCores, lo.SumBy(r.sim.Servers(), func(s simulator.Server) int { return s.Cores }))
		r.scenario(pool{name: "quota"}, workload{})
		expectReported("QuotaExceeded", "default", "raise the account's limit")
		Eventually(r.claims).WithArguments("quota").Should(BeEmpty())

		By("freeing a core")
		r.delete(workload{name: "healthy"}.manifest())
		r.remove(&healthy.claim)
		r.awaitNode("quota")
		Expect(lo.CountBy(r.creations(), func(call simulator.Call) bool { return call.Code == "SERVER_CORE_LIMIT_REACHED" })).To(Equal(1))
		r.sim.SetQuota(simulator.QuotaCores, simulator.Unlimited)
	})

	It("lets a broken class make at most 10 claims in five minutes", func() {
		// The second pause ends after the five minutes, so no claim can follow it in that time.
		until := regexp.MustCompile(`until (\S+);`)
		for _, name := range broken {
			Eventually(func() time.Time {
				end, _ := time.Parse(time.RFC3339, lo.LastOrEmpty(until.FindStringSubmatch(r.condition(name, v1alpha1.ConditionValidationSucceeded))))
				return end
			}).WithTimeout(4*time.Minute).Should(BeTemporally(">", began.Add(5*time.Minute)), name)
			Eventually(r.claims).WithArguments(name).Should(BeEmpty())
		}
		for _, name := range broken {
			Expect(claimsMade(name)).To(BeNumerically("<=", 10), name)
			AddReportEntry(fmt.Sprintf("%s made %v claims", name, claimsMade(name)), ReportEntryVisibilityFailureOrVerbose)
		}
	})
})
