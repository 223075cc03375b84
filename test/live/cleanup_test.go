package live_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/live"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The clean-up", func() {
	It("finds a server whose creation got no answer, even among all the others", func(ctx context.Context) {
		a := newAccount(simulator.Config{Delays: simulator.Delays{Listing: 300 * time.Millisecond}, Facts: simulator.Facts{IgnoreLabelFilter: true}}, 2)
		a.Inject(simulator.Fault{Method: "POST", Path: "/server", After: true, Drop: true})
		report, err := a.run(ctx)
		Expect(err).To(MatchError(ContainSubstring("create server")))
		Expect(a.Launched()).To(HaveLen(1))
		Expect(report.Outcome).To(ContainSubstring("ended early: the call to create server failed"))
		expectAnswers(report, answers{"GPU stock": "yes", "clone inherit": "open: the run ended before"})
	})

	It("finds copies and later servers whose creation got no answer", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 60)
		a.Inject(simulator.Fault{Method: "POST", Path: "/storage/*/*", After: true, Status: 503})
		a.Inject(simulator.Fault{Method: "POST", Path: "/server", Body: "CLOUDNATIVE", After: true, Drop: true})
		expectAnswers(a.pass(ctx), answers{"clone inherit": "open", "backup inherit": "open", "Cloud Native plan take the tier standard": "open"})
		Expect(a.CallsTo("POST", "/storage/*/*")).To(HaveLen(2))
	})

	DescribeTable("follows an interrupt, and the report keeps what was learned", func(ctx context.Context, method, path, unreached string) {
		a := newAccount(simulator.Config{Delays: simulator.Delays{Copy: 200 * time.Millisecond}}, 1)
		a.config.BillWait = time.Hour
		ctx, interrupt := context.WithCancel(ctx)
		defer interrupt()
		// The interrupt comes before the answer to the call, so the run cannot get any further.
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			a.ServeHTTP(w, request)
			if len(a.CallsTo(method, path)) > 0 {
				interrupt()
			}
		}))
		defer api.Close()
		a.config.BaseURL = api.URL
		report, err := a.run(ctx)
		Expect(err).To(MatchError("it was interrupted"))
		expectAnswers(report, answers{"up to 96 KiB": "96 KiB", unreached: "open: the run ended before"})
	},
		Entry("while a disk is copied", "POST", "/storage/*/backup", "backup inherit"),
		Entry("in the wait for the bill", "GET", "/account/billing/summary/*", "billed in full"),
	)

	It("follows a panic, and keeps a volume that someone attached", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 0)
		volume := a.AddVolume("fi-hel1", "data", 10)
		a.config.Dial = func(context.Context, string, string) (net.Conn, error) {
			Expect(a.AttachDisk(a.Servers()[0].UUID, volume)).To(Succeed())
			panic("a bug")
		}
		Expect(func() { _, _ = a.run(ctx) }).To(PanicWith("a bug"))
		Expect(a.DeleteDisk(volume)).To(Succeed())
	})

	It("is not misled by one wrong 'not found'", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 0)
		a.Inject(simulator.Fault{Method: "GET", Path: "/server/*", Times: 4, Status: 404, Code: "SERVER_NOT_FOUND"})
		_, err := a.run(ctx)
		Expect(err).To(MatchError(ContainSubstring("SERVER_NOT_FOUND")))
		Expect(a.FaultsInjected()).To(Equal(4))
	})

	It("names what it could not delete, and buys no more", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 0)
		a.Forbid("DELETE", "/storage/*")
		report, err := a.run(ctx)
		Expect(report.Outcome).To(ContainSubstring("could not delete all"))
		Expect(a.Launched()).To(HaveLen(1))
		Expect(a.Disks()).To(HaveLen(2))
		for _, disk := range a.Disks() {
			Expect(err).To(MatchError(ContainSubstring(disk.Title + " may be left")))
			Expect(a.DeleteDisk(disk.UUID)).To(Succeed())
		}
	})

	It("has nothing to do if the quote is declined", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 0)
		a.config.Approve = func(context.Context, *live.Quote) error { return errors.New("too dear") }
		_, err := a.run(ctx)
		Expect(err).To(MatchError("too dear"))
		Expect(a.Calls()).To(HaveEach(HaveField("Method", "GET")))
	})
})
