package simulator_test

import (
	"encoding/json"
	"time"

	sdk "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The bill", func() {
	const starter, cloudNative, address, standard, maxIOPS = 1.7857, 2.2321, 0.4812, 0.0160, 0.0306
	const hour = time.Minute
	var api account
	BeforeEach(func() { api = start(simulator.Config{Hour: hour}) })
	about := func(cents float64) OmegaMatcher { return BeNumerically("~", cents, 1e-9) }

	DescribeTable("charges each started hour", func(plan string, size int, running, stopped float64) {
		uuid := api.launch(object{"plan": plan}, object{"size": size})
		api.pass(hour)
		Expect(api.Bill().Total()).To(about(running))
		api.pass(time.Second)
		Expect(api.StopServer(uuid)).To(Succeed())
		api.pass(hour)
		Expect(api.call("DELETE", "/server/"+uuid+"?storages=1").outcome()).To(Equal("204"))
		api.pass(10 * hour)
		Expect(api.Bill().Total()).To(about(2*running + stopped))
	},
		Entry("within the bundle", "STARTER-2xCPU-4GB", 30, starter, starter),
		Entry("a large disk in full", "STARTER-2xCPU-4GB", 80, starter+80*standard, starter+80*standard),
		Entry("Cloud Native only while on", "CLOUDNATIVE-2xCPU-4GB", 50, cloudNative+50*maxIOPS+address, 50*maxIOPS+address),
	)

	DescribeTable("counts the hours of a short life over a full hour", func(byTheClock bool, hours int) {
		api.believe(simulator.Facts{BillByTheClock: byTheClock})
		created := api.server(api.launch()).Created
		api.pass(created.Truncate(hour).Add(hour-5*time.Second).Sub(created) + hour)
		uuid := api.launch()
		api.pass(10 * time.Second)
		Expect(api.Bill()).To(ContainElement(And(HaveField("UUID", uuid), HaveField("Hours", hours), HaveField("Cents", about(float64(hours)*starter)))))
	},
		Entry("from its creation", false, 1),
		Entry("or by the clock", true, 2),
	)

	It("caps a month of the plan, but not of the disk or the address", func() {
		api.launch(object{"plan": "CLOUDNATIVE-2xCPU-4GB"}, object{"size": 50})
		api.pass(720 * hour)
		Expect(api.Bill().Total()).To(about(672*cloudNative + 720*(50*maxIOPS+address)))
	})

	It("charges a leaked disk from its next hour", func() {
		Expect(api.DeleteServer(api.launch())).To(Succeed())
		api.pass(3 * hour)
		Expect(api.Bill().Total()).To(about(starter + 2*30*standard))
	})

	It("applies a new price from the next hour", func() {
		api.launch()
		api.pass(time.Second)
		api.SetPrice("STARTER-2xCPU-4GB", "fi-hel2", 5)
		api.pass(hour)
		Expect(api.Bill().Total()).To(about(starter + 5))
		Expect(api.call("GET", "/price").at("prices", "zone")).To(ContainElement(HaveKeyWithValue("server_plan_STARTER-2xCPU-4GB", HaveKeyWithValue("price", 5.0))))
	})
})

var _ = Describe("The billing summary", func() {
	const path = "/account/billing/summary/"
	var api account
	var server simulator.Server
	BeforeEach(func() {
		api = start(simulator.Config{})
		server = api.server(api.launch(object{}, object{"size": 80}))
	})
	summary := func(query string) (read sdk.BillingSummary) {
		GinkgoHelper()
		got := api.call("GET", path+query)
		Expect(got.outcome()).To(Equal("200"))
		Expect(json.Unmarshal([]byte(got.Body), &read)).To(Succeed())
		return read
	}

	It("gives each resource's hours that have passed, in whole units and in the SDK's shape", func() {
		Expect(summary("2027-01")).To(Equal(sdk.BillingSummary{Currency: "EUR"}))
		Expect(api.SetServerLabels(server.UUID, map[string]string{"team": "shop"})).To(Succeed())
		api.pass(150 * time.Minute)
		read := summary("2027-01")
		Expect(read.Servers.Server.Resources).To(ConsistOf(sdk.BillingResource{
			ResourceID: server.UUID, Amount: 0.03571, Hours: 2,
			Details: []sdk.BillingResourceDetail{{Amount: 0.03571, Hours: 2, Labels: []sdk.Label{{Key: "team", Value: "shop"}}}},
		}))
		Expect(read.Storages.Storage.TotalAmount).To(Equal(0.0256))
		Expect(read.TotalAmount).To(Equal(0.06131))
	})

	It("keeps to one resource and one month", func() {
		api.pass(20 * 24 * time.Hour)
		january, february := summary("2027-01?resource_id="+server.Disks[0].UUID), summary("2027-02?resource_id="+server.Disks[0].UUID)
		Expect(january.Servers).To(BeNil())
		Expect(january.Storages.Storage.Resources).To(ConsistOf(HaveField("Hours", 400)))
		Expect(february.Storages.Storage.Resources).To(ConsistOf(HaveField("Hours", 80)))
	})

	It("refuses what is not a month", func() {
		Expect(api.call("GET", path+"2027-13").Status).To(Equal(400))
	})
})

var _ = Describe("The catalogue", func() {
	It("has invented plans only in the synthetic profile", func() {
		Expect(start(simulator.Config{}).call("GET", "/plan").Body).NotTo(ContainSubstring("SYNTHETIC"))
		names := map[string]bool{}
		for _, plan := range simulator.New(simulator.Config{Profile: simulator.Synthetic}).Plans() {
			names[plan.Name] = true
		}
		Expect(names).To(HaveLen(174))
	})

	It("follows a UKS upgrade with the node image", func() {
		api := start(simulator.Config{})
		cluster := api.AddUKSCluster(simulator.UKSCluster{Version: "1.34"})
		Expect(api.UpgradeUKSCluster(cluster.UUID, "1.35")).To(Succeed())
		const image = "01000000-0000-4000-8000-000160150100"
		Expect(api.call("GET", "/kubernetes/"+cluster.UUID).at("node_groups")).To(ConsistOf(HaveKeyWithValue("storage", image)))
		Expect(api.call("GET", "/storage/"+image).at("storage", "title")).To(Equal("UpCloud K8s 1.35"))
	})
})
