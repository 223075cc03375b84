package simulator_test

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/client"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/service"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Faults", func() {
	var api account
	BeforeEach(func() { api = start(simulator.Config{Username: "user", Password: "secret"}) })

	DescribeTable("can be aimed at some creations", func(fault simulator.Fault, spared object) {
		fault.Status = 503
		api.Inject(fault)
		for _, body := range []string{order(), order(spared)} {
			Expect(api.try(context.Background(), "POST", "/server", body, "Bearer "+api.Token())).Error().NotTo(HaveOccurred())
		}
		Expect(api.CallsTo("POST", "/server")).To(HaveExactElements(HaveField("Status", 503), HaveField("Status", 202)))
	},
		Entry("by zone", simulator.Fault{Zone: "fi-hel2"}, object{"zone": "fi-hel1", "title": "fi-hel2"}),
		Entry("by text", simulator.Fault{Body: "STARTER-2xCPU-4GB"}, object{"plan": "PREMIUM-2xCPU-4GB"}),
	)

	DescribeTable("spoil one call, before or after its effect", func(fault simulator.Fault, status int) {
		fault.Method, fault.Path, fault.Times = "POST", "/server", 1
		for servers, after := range []bool{false, true} {
			fault.After = after
			api.Inject(fault)
			ctx, cancel := context.WithCancel(context.Background())
			if fault.Hang > 0 {
				go func() {
					defer GinkgoRecover()
					defer cancel()
					Eventually(api.FaultsInjected, time.Minute).Should(Equal(servers + 1))
					Eventually(api.Servers, time.Minute).Should(HaveLen(servers))
				}()
			}
			got, _ := api.try(ctx, "POST", "/server", order(), "Bearer "+api.Token())
			cancel()
			Expect(got.Status).To(Equal(status))
			Expect(api.Servers()).To(HaveLen(servers))
		}
		api.launch()
		Expect(api.FaultsInjected()).To(Equal(2))
		Expect(api.CallsTo("POST", "/server")).To(HaveExactElements(HaveField("Status", status), HaveField("Status", status), HaveField("Status", 202)))
	},
		Entry("an error", simulator.Fault{Status: 503}, 503),
		Entry("a dropped connection", simulator.Fault{Drop: true}, 0),
		Entry("a hang", simulator.Fault{Hang: simulator.Forever}, 0),
	)

	DescribeTable("reach the SDK as problems", func(ctx context.Context, format simulator.Format) {
		api.Inject(simulator.Fault{Status: 409, Code: "BUSY", Format: format})
		_, err := service.New(client.New("", "", client.WithBearerAuth(api.Token()), client.WithBaseURL(api.URL()))).GetZones(ctx)
		Expect(err).To(MatchError(func(err error) bool {
			problem, isProblem := err.(*upcloud.Problem) //nolint:errorlint // The SDK returns it unwrapped.
			return isProblem && problem.Status == 409 && problem.ErrorCode() == "BUSY"
		}, "409 BUSY"))
	}, Entry("legacy", simulator.Legacy), Entry("problem+json", simulator.Problem))

	It("last until cleared, with Retry-After and any body", func() {
		end := api.Inject(simulator.Fault{Path: "/zone", Status: 429, Format: simulator.NotJSON, RetryAfter: 1500 * time.Millisecond})
		got := api.call("GET", "/zone/")
		Expect(got.Header.Get("Retry-After")).To(Equal("2"))
		Expect(got.Body).To(HavePrefix("<html>"))
		Expect(api.call("GET", "/plan").Status).To(Equal(200))
		end()
		api.Inject(simulator.Fault{Oversize: 1 << 20})
		got = api.call("GET", "/zone")
		Expect(len(got.Body)).To(BeNumerically(">", 1<<20))
		Expect(got.at("zones", "zone")).To(HaveLen(15))
	})

	It("repeat with the seed", func() {
		run := func(seed int64) (statuses []int) {
			api := start(simulator.Config{Seed: seed})
			api.Inject(simulator.Fault{Status: 500, Probability: 0.5})
			for range 20 {
				statuses = append(statuses, api.call("GET", "/zone").Status)
			}
			return statuses
		}
		Expect(run(1)).To(And(ContainElements(200, 500), Equal(run(1)), Not(Equal(run(2)))))
	})

	It("include revoked credentials and missing permissions", func(ctx context.Context) {
		old := api.Token()
		basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
		for authorization, status := range map[string]int{
			"": 401, "Bearer " + old: 401, "Bearer " + api.RotateToken(): 200, basic("user:secret"): 200, basic("user:guess"): 401,
		} {
			Expect(api.try(ctx, "GET", "/zone", "", authorization)).To(HaveField("Status", status), authorization)
		}
		api.Forbid("GET", "/account/*")
		Expect(api.call("GET", "/account/resource-usage").Status).To(Equal(403))
	})
})
