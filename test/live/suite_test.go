package live_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/live"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestLive(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	RunSpecs(t, "Live test, against the simulator")
}

const (
	owner     = "acme-owner"
	developer = "DEV-1xCPU-1GB-10GB"
)

// account is a simulator that already holds resources of its owner's, and the settings of a run against it.
type account struct {
	*simulator.Simulator
	config live.Config
	quote  *live.Quote
	// registry is the HTTP status that the guest reports, and lost is how many bytes of its user data it lacks.
	registry, lost int
}

// tick is how far a countingClock moves each time it is read.
const tick = 25 * time.Millisecond

// countingClock moves only when it is read or waited on, so a simulated delay spans as many calls on any machine.
type countingClock struct {
	start   time.Time
	elapsed atomic.Int64
}

func (c *countingClock) Now() time.Time {
	return c.start.Add(time.Duration(c.elapsed.Add(int64(tick))))
}

func (c *countingClock) After(d time.Duration) <-chan time.Time {
	c.elapsed.Add(int64(max(d, 0)))
	return time.After(0)
}

// newAccount also checks, after the spec, that the account holds just what its owner had, untouched.
func newAccount(config simulator.Config, ownersServers int) *account {
	GinkgoHelper()
	clock := &countingClock{start: time.Now()}
	config.Username, config.Now = owner, clock.Now
	a := &account{Simulator: simulator.New(config), registry: 200}
	Expect(a.Start()).To(Succeed())
	DeferCleanup(a.Close)
	a.SetPrice(developer, "", 0.45)
	a.SetCredits(73519)
	for i := range ownersServers {
		a.SeedServer(simulator.Server{Hostname: fmt.Sprint(owner, i)})
		a.AddTemplate("fi-hel1", fmt.Sprint(owner, " K8s NVIDIA ", i), nil)
	}
	DeferCleanup(func() {
		Expect(a.Servers()).To(HaveLen(ownersServers))
		Expect(a.Disks()).To(HaveLen(2 * ownersServers))
		for _, change := range a.Changes() {
			Expect(change.Title).To(HavePrefix("karpenter-live-"))
		}
		for _, call := range a.CallsTo("POST", "/server") {
			Expect(call.Body).NotTo(ContainSubstring("GPU"))
		}
	})
	a.config = live.Config{
		Token: a.Token(), BaseURL: a.URL(), Zone: "fi-hel1", Progress: GinkgoWriter, Poll: 2 * time.Millisecond, Patience: 2 * time.Minute,
		Clock: clock, Dial: a.dial, Guest: live.Guest{Listen: netip.MustParseAddrPort("127.0.0.1:80")},
		Approve: func(_ context.Context, quote *live.Quote) error {
			Expect(a.Changes()).To(BeEmpty())
			a.quote = quote
			return nil
		},
	}
	return a
}

// reach returns the server that a connection would arrive at. Its errors hold the address, as real ones do.
func (a *account) reach(address string) (simulator.Server, error) {
	ours, theirs := netip.MustParseAddrPort("192.0.2.1:40000"), netip.MustParseAddrPort(address)
	server, found := lo.Find(a.Servers(), func(s simulator.Server) bool {
		return slices.Contains(s.Interfaces[0].Addresses, theirs.Addr().String())
	})
	if !found || server.State != simulator.StateStarted ||
		!a.Admits(server.UUID, simulator.Packet{Direction: "in", Protocol: "tcp", Source: ours, Destination: theirs}) ||
		!a.Admits(server.UUID, simulator.Packet{Direction: "out", Protocol: "tcp", Source: theirs, Destination: ours}) {
		return server, errors.New("no route to " + address)
	}
	return server, nil
}

// dial plays the guest's script, in memory.
func (a *account) dial(_ context.Context, _, address string) (net.Conn, error) {
	server, err := a.reach(address)
	if err != nil {
		return nil, err
	}
	return greeter(fmt.Sprintln(server.Labels["karpenter_live_test"], len(server.UserData)-a.lost, a.registry)), nil
}

func greeter(line string) net.Conn {
	ours, theirs := net.Pipe()
	go func() {
		_, _ = theirs.Write([]byte(line))
		_ = theirs.Close()
	}()
	return ours
}

// run also checks that the report has no secret, and that no more was made than was quoted.
func (a *account) run(ctx context.Context) (*live.Report, error) {
	GinkgoHelper()
	report, err := live.Run(ctx, a.config)
	if report != nil {
		a.expectNoSecret(report.Markdown())
		Expect(len(a.Launched())).To(BeNumerically("<=", len(a.quote.Items)-2))
	}
	return report, err
}

func (a *account) pass(ctx context.Context) *live.Report {
	GinkgoHelper()
	report, err := a.run(ctx)
	Expect(err).NotTo(HaveOccurred())
	return report
}

func (a *account) expectNoSecret(text string) {
	GinkgoHelper()
	for _, secret := range []string{
		a.Token(), owner, simulator.RemoteAccessPassword, simulator.RootPassword, "karpenter-live-", "ssh-ed25519", "AAAAC3", "python3", "padding", "73519", "735.19",
	} {
		Expect(text).NotTo(ContainSubstring(secret))
	}
	Expect(text).NotTo(MatchRegexp(`\d+\.\d+\.\d+\.\d+|2001:db8`))
	for _, uuid := range regexp.MustCompile(`\w{8}(-\w{4}){3}-\w{12}`).FindAllString(text, -1) {
		Expect(uuid).To(HavePrefix("01000000-0000-4000-8000-"), "only public templates may be named")
	}
}

// answer returns the answer to the one question that contains the text.
func answer(report *live.Report, question string) string {
	GinkgoHelper()
	found := lo.Filter(report.Findings, func(f live.Finding, _ int) bool { return strings.Contains(f.Question, question) })
	Expect(found).To(HaveLen(1), question)
	return lo.Ternary(found[0].Settled, "", "open: ") + found[0].Answer
}

// answers maps a part of each question to a pattern for the start of its answer.
type answers map[string]string

func expectAnswers(report *live.Report, want answers) {
	GinkgoHelper()
	Expect(InterceptGomegaFailures(func() {
		for question, pattern := range want {
			Expect(answer(report, question)).To(MatchRegexp("^"+pattern), question)
		}
	})).To(BeEmpty())
}

// took reads the duration that starts an answer.
func took(text string) time.Duration {
	GinkgoHelper()
	d, err := time.ParseDuration(strings.Fields(text)[0])
	Expect(err).NotTo(HaveOccurred(), text)
	return d
}
