package live_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/process"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/live"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// endAfterGuest makes a run fail at the step after the questions to the guest, which saves the time of the rest.
func (a *account) endAfterGuest(ctx context.Context) *live.Report {
	GinkgoHelper()
	a.Inject(simulator.Fault{Method: "POST", Path: "/server/*/stop", Times: 1, Status: 400})
	report, err := a.run(ctx)
	Expect(err).To(MatchError(ContainSubstring("stop server")))
	return report
}

var _ = Describe("The server's script", func() {
	DescribeTable("runs from the user data, and tells how the registry answered", func(ctx context.Context, status int, want string) {
		// The real registry redirects, and either of the two hosts may refuse.
		mux := http.NewServeMux()
		mux.Handle("/manifest", http.RedirectHandler("/backend", http.StatusTemporaryRedirect))
		mux.HandleFunc("/backend", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		registry := httptest.NewServer(mux)
		DeferCleanup(registry.Close)
		var ports process.Ports
		DeferCleanup(ports.Release)
		free := netip.MustParseAddrPort(fmt.Sprint("127.0.0.1:", lo.Must(ports.Reserve(1))[0]))

		a := newAccount(simulator.Config{}, 0)
		a.config.Guest = live.Guest{Listen: free, Manifest: registry.URL + "/manifest"}
		// The script is a real process, so the wait for it takes real time.
		a.config.Clock = nil
		var boot sync.Once
		a.config.Dial = func(dialCtx context.Context, network, address string) (net.Conn, error) {
			server, err := a.reach(address)
			if err != nil {
				return nil, err
			}
			boot.Do(func() {
				script := filepath.Join(GinkgoT().TempDir(), "user-data")
				Expect(os.WriteFile(script, []byte(server.UserData), 0o700)).To(Succeed())
				cmd := exec.CommandContext(ctx, script)
				cmd.Env, cmd.Stderr = append(os.Environ(), "no_proxy=*"), GinkgoWriter
				Expect(cmd.Start()).To(Succeed())
				DeferCleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
			})
			return new(net.Dialer).DialContext(dialCtx, network, free.String())
		}
		expectAnswers(a.endAfterGuest(ctx), answers{"registry.k8s.io": want, "whole": "yes: all 96 KiB"})
	},
		Entry("with the manifest", 200, "yes"),
		Entry("with a block", 403, "no: 403"),
		Entry("with a fault", 502, "open: it answered 502"),
	)
})

var _ = Describe("The timing of the firewall", func() {
	timing := func(report *live.Report) (closing, opening time.Duration) {
		GinkgoHelper()
		before, after, _ := strings.Cut(answer(report, "rules take to apply"), ", and ")
		return took(before), took(after)
	}

	It("finds no delay where there is none", func(ctx context.Context) {
		closing, opening := timing(newAccount(simulator.Config{}, 0).endAfterGuest(ctx))
		Expect([]time.Duration{closing, opening}).To(HaveEach(BeNumerically("<", 3*tick)))
	})

	It("finds the delay of rules that apply late", func(ctx context.Context) {
		a := newAccount(simulator.Config{Delays: simulator.Delays{FirewallRules: 1500 * time.Millisecond}}, 0)
		closing, opening := timing(a.endAfterGuest(ctx))
		Expect([]time.Duration{closing, opening}).To(HaveEach(BeNumerically("~", 1500*time.Millisecond, 10*tick)))
	})

	It("does not take a server that died for a rule", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 0)
		dials := 0
		a.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials++; dials > 1 {
				return nil, net.ErrClosed
			}
			return a.dial(ctx, network, address)
		}
		expectAnswers(a.endAfterGuest(ctx), answers{"rules take to apply": "open: gave up waiting for the port to open again"})
	})
})
