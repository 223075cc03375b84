package upcloud

import (
	"context"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2/dsl/core"
	. "github.com/onsi/ginkgo/v2/dsl/table"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Backing off", func() {
	const stock, prices, servers = "/device/availability", "/price", "/server"
	var sim *simulator.Simulator
	var client *Client
	BeforeEach(func() {
		sim = simulator.New(simulator.Config{})
		Expect(sim.Start()).To(Succeed())
		DeferCleanup(sim.Close)
		client = clientFor(sim.URL(), sim.Token())
		// No pause in these specs is then short enough to be waited out.
		client.config.Timeout = 10 * time.Second
	})
	ask := func(ctx context.Context, path string) (err error) {
		switch path {
		case stock:
			_, err = client.GetGPUStock(ctx)
		case prices:
			_, err = client.GetPrices(ctx)
		default:
			_, err = client.ListServers(ctx, "a", "b")
		}
		return err
	}
	refuse := func(ctx context.Context, path string, status int, retryAfter time.Duration) {
		GinkgoHelper()
		sim.Inject(simulator.Fault{Method: http.MethodGet, Path: path, Status: status, RetryAfter: retryAfter, Times: 1})
		Expect(AsError(ask(ctx, path)).Status).To(Equal(status))
	}
	beHeldFor := func(pause time.Duration) OmegaMatcher {
		return WithTransform(AsError, And(
			HaveField("Kind", KindThrottled), HaveField("Unsent", true), HaveField("RetryAfter", And(BeNumerically("<=", pause), BeNumerically(">", pause/2))),
		))
	}
	stopped := func() string { return sim.SeedServer(simulator.Server{Hostname: "x", State: simulator.StateStopped}) }
	expectOthersToWork := func(ctx context.Context) {
		GinkgoHelper()
		Expect(client.CreateServer(ctx, smallServer())).Error().NotTo(HaveOccurred())
		Expect(client.DeleteServer(ctx, stopped())).To(Succeed())
		Expect(client.ListZones(ctx)).NotTo(BeEmpty())
	}

	DescribeTable("holds back only the endpoint that failed", func(ctx SpecContext, path string, status int, retryAfter, pause time.Duration) {
		refuse(ctx, path, status, retryAfter)
		expectOthersToWork(ctx)
		Expect(ask(ctx, path)).To(beHeldFor(pause))
		Expect(sim.CallsTo(http.MethodGet, path)).To(HaveLen(1))
	},
		Entry("an outage of an optional one", stock, 503, 5*time.Minute, 5*time.Minute),
		Entry("a throttle on an optional one", stock, 429, 5*time.Minute, 5*time.Minute),
		Entry("a throttle on a needed one", prices, 429, 5*time.Minute, 5*time.Minute),
		Entry("an outage of a needed one, for a minute at most", servers, 503, 5*time.Minute, time.Minute),
		Entry("a throttle of a day, for a minute", servers, 429, 24*time.Hour, time.Minute),
	)

	It("holds back one server's calls, and the endpoint's only briefly once a second server fails", func(ctx SpecContext) {
		first, second := stopped(), stopped()
		for _, uuid := range []string{first, second} {
			sim.Inject(simulator.Fault{Path: "/server/" + uuid, Status: 503, RetryAfter: time.Minute})
		}
		Expect(client.DeleteServer(ctx, first)).NotTo(Succeed())
		Expect(client.DeleteServer(ctx, first)).To(beHeldFor(time.Minute))
		Expect(client.DeleteServer(ctx, stopped())).To(Succeed())

		Expect(client.DeleteServer(ctx, second)).NotTo(Succeed())
		Expect(client.DeleteServer(ctx, second)).To(beHeldFor(time.Minute))
		Expect(client.DeleteServer(ctx, stopped())).To(Succeed())
	})

	It("holds back every call, briefly, when two needed endpoints in a row are throttled", func(ctx SpecContext) {
		refuse(ctx, prices, 429, 5*time.Minute)
		refuse(ctx, servers, 429, 5*time.Minute)
		Expect(client.DeleteServer(ctx, stopped())).To(beHeldFor(30 * time.Second))
	})

	It("sees no limit on the account in an optional endpoint's throttle, or with an answer in between", func(ctx SpecContext) {
		refuse(ctx, stock, 429, 5*time.Minute)
		refuse(ctx, prices, 429, 5*time.Minute)
		expectOthersToWork(ctx)
		refuse(ctx, servers, 429, 5*time.Minute)
		expectOthersToWork(ctx)
	})

	It("holds back no call because other callers stopped waiting", func(ctx SpecContext) {
		mend := sim.Inject(simulator.Fault{Path: stock, Hang: simulator.Forever})
		for range failuresBeforeBackoff {
			brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			Expect(ask(brief, stock)).NotTo(Succeed())
			cancel()
		}
		mend()
		Expect(ask(ctx, stock)).To(Succeed())
	})

	It("leaves an optional endpoint alone after it has hung, and reports no trouble", func(ctx SpecContext) {
		sim.Inject(simulator.Fault{Path: stock, Hang: simulator.Forever})
		client.config.Timeout = 200 * time.Millisecond
		Expect(ask(ctx, stock)).NotTo(Succeed())
		client.config.Timeout = 10 * time.Second
		Expect(ask(ctx, stock)).To(beHeldFor(30 * time.Second))
		trouble, _ := client.Trouble()
		Expect(trouble).NotTo(HaveOccurred())
		expectOthersToWork(ctx)
	})
})
