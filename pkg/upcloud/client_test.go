package upcloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2/dsl/core"
	. "github.com/onsi/ginkgo/v2/dsl/table"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func clientFor(url, token string) *Client {
	GinkgoHelper()
	client, err := NewClient(Config{Credentials: Credentials{Token: token}, BaseURL: url + "/"})
	Expect(err).NotTo(HaveOccurred())
	return client
}

func serve(handler http.Handler) *Client {
	server := httptest.NewServer(handler)
	DeferCleanup(server.Close)
	return clientFor(server.URL, "ucat_secret")
}

func answering(status int, body string) *Client {
	return serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
}

func smallServer() *ServerSpec {
	return &ServerSpec{
		Hostname: "node", Zone: "fi-hel1", Plan: "STARTER-1xCPU-1GB", UserData: "#!/bin/sh\njoin --token abcdef.0123456789abcdef\n",
		Disk: DiskSpec{Template: simulator.UbuntuTemplate, Title: "node-root"}, Interfaces: []InterfaceSpec{{Type: "utility", Family: "IPv4"}},
	}
}

var _ = Describe("The client", func() {
	var sim *simulator.Simulator
	var client *Client
	BeforeEach(func() {
		sim = simulator.New(simulator.Config{})
		Expect(sim.Start()).To(Succeed())
		DeferCleanup(sim.Close)
		client = clientFor(sim.URL(), sim.Token())
	})

	DescribeTable("sorts a failed creation, in either error format, and never repeats it", func(ctx SpecContext, status int, code string, kind Kind) {
		for _, format := range []simulator.Format{simulator.Legacy, simulator.Problem} {
			sim.Inject(simulator.Fault{Status: status, Code: code, Format: format, Times: 1})
			_, err := clientFor(sim.URL(), sim.Token()).CreateServer(ctx, smallServer())
			Expect(AsError(err)).To(And(HaveField("Kind", kind), HaveField("Code", code)))
			Expect(AsError(err).Unclear()).To(Equal(status >= 500))
		}
		Expect(sim.Calls()).To(HaveLen(2))
	},
		Entry("sold out", 409, "SERVER_RESOURCES_UNAVAILABLE", KindSoldOut),
		Entry("no device", 400, "DEVICES_NOT_AVAILABLE", KindSoldOut),
		Entry("anti-affinity", 409, "STRICT_ANTI_AFFINITY_NOT_MET", KindSoldOut),
		Entry("too many creations", 409, "SERVER_CREATING_LIMIT_REACHED", KindThrottled),
		Entry("429", 429, "TOO_MANY_REQUESTS", KindThrottled),
		Entry("quota", 403, "STANDARD_STORAGE_LIMIT_REACHED", KindQuota),
		Entry("a limit on one server", 409, "LABEL_LIMIT_REACHED", KindInvalid),
		Entry("credits", 402, "INSUFFICIENT_CREDITS", KindNoCredits),
		Entry("credentials", 401, "AUTHENTICATION_FAILED", KindUnauthorized),
		Entry("permission", 403, "STORAGE_FORBIDDEN", KindForbidden),
		Entry("a code with a hyphen", 409, "METADATA_DISABLED_ON_CLOUD-INIT", KindInvalid),
		Entry("outage", 503, "SERVICE_UNAVAILABLE", KindUnavailable),
	)

	It("answers that a call is forbidden if it has no account", func(ctx SpecContext) {
		_, err := NoAccount().GetAccount(ctx)
		Expect(AsError(err)).To(And(HaveField("Kind", KindForbidden), HaveField("Message", ContainSubstring("UPCLOUD_TOKEN"))))
	})

	It("knows that a creation was not sent when it could not connect", func(ctx SpecContext) {
		sim.Close()
		_, err := client.CreateServer(ctx, smallServer())
		Expect(AsError(err)).To(And(HaveField("Kind", KindUnavailable), HaveField("Unsent", true)))
	})

	It("ends a hanging call with an error that core does not take for its own deadline", func(ctx SpecContext) {
		sim.Inject(simulator.Fault{Hang: simulator.Forever})
		client.config.Timeout = 2 * time.Second
		_, err := client.CreateServer(ctx, smallServer())
		Expect(AsError(err).Unclear()).To(BeTrue())
		Expect(errors.Is(err, context.DeadlineExceeded)).To(BeFalse())
	})

	It("repeats a read, no sooner than Retry-After", func(ctx SpecContext) {
		sim.Inject(simulator.Fault{Status: 503, RetryAfter: time.Second, Times: 1})
		Expect(client.ListZones(ctx)).NotTo(BeEmpty())
		calls := sim.Calls()
		Expect(calls).To(HaveLen(2))
		Expect(calls[1].Time.Sub(calls[0].Time)).To(BeNumerically(">=", time.Second))
	})

	It("keeps a label filter whole, whatever is in the value", func(ctx SpecContext) {
		const name = "a;b%c&d+e f=g"
		wanted := sim.SeedServer(simulator.Server{Hostname: "ours", Labels: map[string]string{"cluster": name}})
		sim.SeedServer(simulator.Server{Hostname: "theirs", Labels: map[string]string{"cluster": "a"}})
		Expect(client.ListServers(ctx, "cluster", name)).To(HaveExactElements(HaveField("UUID", wanted)))
	})

	It("reads every page, or fails", func(ctx SpecContext) {
		for range 250 {
			sim.SeedDisk(simulator.Disk{Labels: map[string]string{"of": "us"}})
		}
		Expect(client.ListStorages(ctx, "of", "us")).To(HaveLen(250))
		broken := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("offset") == "0" {
				sim.ServeHTTP(w, r)
			}
		}))
		broken.SetCredentials(Credentials{Token: sim.Token()})
		Expect(broken.ListStorages(ctx, "of", "us")).Error().To(HaveOccurred())
	})

	It("keeps text that is not a UUID out of the path", func(ctx SpecContext) {
		Expect(client.GetStorage(ctx, "../account")).Error().To(MatchError(IsNotFound, "IsNotFound"))
		Expect(client.DeleteServer(ctx, sim.SeedServer(simulator.Server{Hostname: "x"})+"/?storages=1")).NotTo(Succeed())
		Expect(sim.Calls()).To(BeEmpty())
	})

	DescribeTable("does not read a strange answer as an empty list", func(ctx SpecContext, body string) {
		_, err := answering(200, body).ListServers(ctx, "a", "b")
		Expect(KindOf(err)).To(Equal(KindUnavailable))
	}, Entry("nothing", ""), Entry("HTML", "<html>"), Entry("another object", "{}"), Entry("null", `{"servers": {"server": null}}`), Entry("an entry with no UUID", `{"servers": {"server": [{}]}}`))

	DescribeTable("keeps secrets that UpCloud repeats out of the error", func(ctx SpecContext, secret string) {
		_, err := answering(400, `{"error": {"error_code": "REQUEST_INVALID", "error_message": "Bad: `+secret+`"}}`).CreateServer(ctx, smallServer())
		Expect(err).To(MatchError(And(ContainSubstring("REQUEST_INVALID"), Not(ContainSubstring(secret)))))
	}, Entry("the token", "ucat_secret"), Entry("user data", "abcdef.0123456789abcdef"))

	DescribeTable("refuses a base URL for which the SDK would choose the real API", func(url string) {
		Expect(NewClient(Config{Credentials: Credentials{Token: "t"}, BaseURL: url})).Error().To(MatchError(ContainSubstring("UPCLOUD_DEBUG_API_BASE_URL")))
	}, Entry(nil, "localhost:8080"), Entry(nil, "127.0.0.1:8080"), Entry(nil, "http://"), Entry(nil, " "), Entry(nil, "http://[::1"))
})
