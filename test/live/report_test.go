package live_test

import (
	"context"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/live"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// bootLaterServersIn saves time, as only the first server is asked anything while it boots.
func (a *account) bootLaterServersIn(boot time.Duration) {
	a.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		a.Configure(func(c *simulator.Config) { c.Delays.Boot = boot })
		return a.dial(ctx, network, address)
	}
}

var _ = Describe("The report", func() {
	It("follows an account that is as documented, and settles what docs/reference/limits.md says", func(ctx context.Context) {
		a := newAccount(simulator.Config{Delays: simulator.Delays{
			Boot: 3 * time.Second, Start: 500 * time.Millisecond, SoftStop: 100 * time.Millisecond, Copy: 100 * time.Millisecond,
		}}, 26)
		a.config.BillWait = 70 * time.Minute
		a.bootLaterServersIn(0)
		a.Inject(simulator.Fault{Method: "POST", Path: "/server", Body: "NONESUCH", Hang: 300 * time.Millisecond})
		report := a.pass(ctx)
		expectAnswers(report, answers{
			"list of servers cut short": "yes", "list of storages cut short": "yes", "listed as soon": "yes", "carry labels": "yes",
			"leave out other": "yes", "ignore the case": "no", "disk keep the labels": "yes", "clone inherit": "no", "backup inherit": "no",
			"dots": "yes", "no SSH key": "yes", "labelled while": "no: 409 SERVER_STATE_ILLEGAL", "rules be set while": "no: 409",
			"run at once": "open: 3 were accepted together", "rate limit": "open: no call got 429",
			"Starter plan take the tier maxiops": "yes", "Developer plan take the tier maxiops": "no: 409 TIER_INVALID", "Developer plan take the tier standard": "yes",
			"Cloud Native plan take the tier maxiops": `yes \(CLOUDNATIVE-1xCPU-4GB\)`, "Cloud Native plan take the tier hdd": "yes",
			"not in the catalogue": "no: 400 PLAN_INVALID", "discontinued plan": "yes", "billed in full": "yes: .* charged as 20.0 GB",
			"by the clock": "from its creation: .* were 1$", "usage": "yes", "GPU stock": "yes", "GPU images": ".*" + simulator.UbuntuGPUTemplate,
			"up to 96 KiB": "96 KiB$", "more than 96 KiB": "yes: 256 KiB$", "whole": "yes: all 96 KiB", "registry.k8s.io": "yes",
			"this a trial": "no", "trial account set": "open: it takes", "allowance for debt": "no", "balance of zero": "open: the balance is above",
			"GPU over the quota": "open: .*would buy", "in error": "open", "IP filter": "open: it takes a UKS cluster",
		})
		for question, least := range map[string]time.Duration{
			"a refusal take": 300 * time.Millisecond, "stopped server take": 500 * time.Millisecond, "new server take": 3 * time.Second, "to stop": 100 * time.Millisecond,
		} {
			Expect(took(answer(report, question))).To(BeNumerically(">=", least), question)
		}
		Expect(report.Markdown()).To(ContainSubstring("- Does a clone inherit labels?\n  - Settled: no\n  - How: Cloned"))
		Expect(report.Markdown()).To(ContainSubstring("  - Not settled: it takes a UKS cluster"))

		byUnknown := lo.GroupBy(report.Findings, func(f live.Finding) string { return f.Unknown })
		_, table, _ := strings.Cut(string(lo.Must(os.ReadFile("../../docs/reference/limits.md"))), "|---|\n")
		documented := []string{"Documented billing", "Timings", "Public images"}
		for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| .+ \| (.+) \|$`).FindAllStringSubmatch(table, -1) {
			documented = append(documented, row[1])
			Expect(lo.EveryBy(byUnknown[row[1]], func(f live.Finding) bool { return f.Settled })).To(Equal(strings.HasPrefix(row[2], "Yes")), row[1])
		}
		Expect(lo.Keys(byUnknown)).To(ConsistOf(documented))
	})

	It("follows an account that is the other way", func(ctx context.Context) {
		a := newAccount(simulator.Config{
			Delays:        simulator.Delays{Boot: 3 * time.Second, Listing: 3 * time.Second},
			CreationLimit: simulator.CreationLimit{Max: 1, UntilStarted: true},
			Facts: simulator.Facts{
				NoDefaultListLimit: true, UserDataLimit: 70000, ModifyInMaintenance: true, FirewallRulesInMaintenance: true, ListWithoutLabels: true,
				LabelValuesIgnoreCase: true, IgnoreDiskLabels: true, StarterRefusesMaxIOPS: true, DiscontinuedPlansRefused: true, StartedWhileStopping: true,
				CloudNativeRefusesMaxIOPS: true, CopiesInheritLabels: true, BillByTheClock: true,
				PlanRefusal: simulator.Refusal{Status: 409, Code: "PLAN_GONE"}, TierRefusal: simulator.Refusal{Status: 400, Code: "VALIDATION_ERROR"},
			},
		}, 26)
		a.config.BillWait, a.registry, a.lost = 70*time.Minute, 403, 536
		a.bootLaterServersIn(700 * time.Millisecond)
		approve := a.config.Approve
		a.config.Approve = func(ctx context.Context, quote *live.Quote) error {
			// The disk is charged half of what the price list said, as if only its excess were.
			a.SetItemPrice("storage_standard", "", 0.008)
			return approve(ctx, quote)
		}
		for _, fault := range []simulator.Fault{
			{Method: "POST", Path: "/server", Body: `"login_user":{"create_password":"no"}`, Status: 400, Code: "SSH_KEYS_MISSING"},
			{Method: "PUT", Path: "/server/*", Body: "karpenter.sh/", Status: 400, Code: "KEY_INVALID"},
			{Method: "POST", Path: "/server/*/stop", Times: 1, Status: 429},
			// A success with the body of an error is in no form that the product knows.
			{Path: "/account/resource-usage", Status: 200}, {Path: "/device/availability", Status: 200},
		} {
			a.Inject(fault)
		}
		expectAnswers(a.pass(ctx), answers{
			"list of servers cut short": "no", "list of storages cut short": "no", "listed as soon": "no", "carry labels": "no", "ignore the case": "yes",
			"disk keep the labels": "no", "clone inherit": "yes", "backup inherit": "yes", "dots": "no: 400 KEY_INVALID", "no SSH key": "no: 400 SSH_KEYS_MISSING",
			"labelled while": "yes", "rules be set while": "yes", "run at once": "1, .* 409 SERVER_CREATING_LIMIT_REACHED", "rate limit": "yes",
			"Starter plan take the tier maxiops": "no: 400 VALIDATION_ERROR", "Starter plan take the tier standard": "yes", "Cloud Native plan take the tier standard": "yes",
			"Cloud Native plan take the tier maxiops": "no: 400 VALIDATION_ERROR",
			"Developer plan take the tier maxiops":    "open: .* launched with no tier", "not in the catalogue": "no: 409 PLAN_GONE", "discontinued plan": "no: 409 PLAN_GONE",
			"billed in full": "no: .* charged as (9.9|10.0|10.1) GB", "usage": "no", "GPU stock": "no", "registry.k8s.io": "no: 403",
			"by the clock": "by the clock: .* were 2$",
			"up to 96 KiB": "64 KiB, but not 80 KiB: 400 USER_DATA_INVALID", "more than 96 KiB": "no", "whole": "no: 65000 of 65536",
		})
	})

	It("claims nothing that the account could not show", func(ctx context.Context) {
		a := newAccount(simulator.Config{Facts: simulator.Facts{IgnoreLabelFilter: true, UserDataLimit: 200000}}, 0)
		a.config.BillWait = 70 * time.Minute
		a.config.Dial = func(context.Context, string, string) (net.Conn, error) { return greeter("a-proxy 98304 200\n"), nil }
		for _, path := range []string{"/account", "/account/resource-usage", "/account/billing/summary/*"} {
			a.Forbid("GET", path)
		}
		a.Forbid("POST", "/storage/*/backup")
		a.SetSoldOut("1xCPU-1GB", "", true)
		a.SetSoldOut("CLOUDNATIVE-1xCPU-4GB", "", true)
		a.SetPrice(developer, "", 0)
		expectAnswers(a.pass(ctx), answers{
			"list of servers cut short": "open", "usage": "open: .*403", "leave out other": "no", "ignore the case": "open", "labelled while": "open",
			"discontinued plan": "open: .*SoldOut", "Cloud Native plan take the tier hdd": "open: .*SoldOut", "Developer plan take the tier hdd": "open: no small plan",
			"backup inherit": "open: .*403", "billed in full": "open: .*403", "this a trial": "open", "balance of zero": "open: the token cannot",
			"by the clock": "open: .*403",
			"whole":        "open: gave up", "registry.k8s.io": "open: gave up", "rules take to apply": "open: gave up", "more than 96 KiB": "yes: 128 KiB, but not 256 KiB",
		})
		Expect(a.Launched()).NotTo(ContainElement(HaveField("Plan", developer)))
	})

	It("says so if the bill is late, and stays within its quote", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 0)
		a.config.BillWait = 100 * time.Millisecond
		a.AddPlan(simulator.Plan{Name: "GPU-1xCPU-1GB-1xL4", Family: "gpu", Cores: 1, MemoryMiB: 1024, StorageGB: 10, StorageTier: "standard", Price: 0.01})
		expectAnswers(a.pass(ctx), answers{"billed in full": "open: gave up waiting for the disk to show", "by the clock": "open: it takes a wait"})
		Expect(a.Bill().Total() / 100 * float64(a.quote.Hours)).To(And(BeNumerically("<=", a.quote.Ceiling), BeNumerically(">", a.quote.Ceiling/2)))
		for plan, count := range lo.CountValuesBy(a.Launched(), func(s simulator.Server) string { return s.Plan }) {
			Expect(strings.Count(a.quote.String(), " "+plan+" ")).To(BeNumerically(">=", count), plan)
		}
	})
})
