package live_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The command", Ordered, ContinueOnFailure, func() {
	var binary, file string
	BeforeAll(func(ctx context.Context) {
		binary = filepath.Join(GinkgoT().TempDir(), "smoke")
		output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "./smoke").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})
	BeforeEach(func() { file = filepath.Join(GinkgoT().TempDir(), "report.md") })
	start := func(ctx context.Context, a *account, typed string, env ...string) *gexec.Session {
		cmd := exec.CommandContext(ctx, binary)
		cmd.Stdin = strings.NewReader(typed)
		cmd.Env = append([]string{
			"LIVE_UPCLOUD_URL=" + a.URL(), "UPCLOUD_DEBUG_API_BASE_URL=" + a.URL(), "UPCLOUD_TOKEN=" + a.Token(),
			"LIVE_UPCLOUD_TOKEN=" + a.Token(), "LIVE_UPCLOUD_REPORT=" + file, "LIVE_UPCLOUD_BILL_WAIT=0",
		}, env...)
		return lo.Must(gexec.Start(cmd, GinkgoWriter, GinkgoWriter))
	}

	DescribeTable("sends nothing", func(ctx context.Context, setting string) {
		a := newAccount(simulator.Config{}, 0)
		session := start(ctx, a, "yes\n", setting)
		Eventually(session).Should(gexec.Exit(2))
		Expect(session.Err).To(gbytes.Say(strings.Split(setting, "=")[0]))
		Expect(a.Calls()).To(BeEmpty())
	},
		Entry("with only the usual credentials", "LIVE_UPCLOUD_TOKEN="),
		Entry("with a wait that has no unit", "LIVE_UPCLOUD_BILL_WAIT=70"),
		Entry("with a wait of days", "LIVE_UPCLOUD_BILL_WAIT=70h"),
	)

	DescribeTable("creates nothing", func(ctx context.Context, typed, setting, said string) {
		a := newAccount(simulator.Config{}, 0)
		session := start(ctx, a, typed, setting)
		Eventually(session).Should(gexec.Exit(1))
		Expect(session.Err).To(gbytes.Say(said))
		Expect(a.Calls()).To(HaveEach(HaveField("Method", "GET")))
		Expect(file).NotTo(BeAnExistingFile())
	},
		Entry("with no answer", "", "LIVE_UPCLOUD_BILL_WAIT=", `(?s)a server STARTER-1xCPU-1GB with 20 GB.*within 5 hours and costs at most 0\.\d\d EUR.*nothing was created`),
		Entry("with another answer", "no\n", "LIVE_UPCLOUD_CONFIRM=no", "nothing was created"),
		Entry("if the report cannot be saved", "yes\n", "LIVE_UPCLOUD_REPORT=.", "LIVE_UPCLOUD_REPORT"),
		Entry("in a zone with no prices", "yes\n", "LIVE_UPCLOUD_ZONE=xx-non1", "choose another zone"),
	)

	It("saves and prints the report, and dials none of a simulator's addresses", func(ctx context.Context) {
		a := newAccount(simulator.Config{}, 1)
		session := start(ctx, a, "yes\n")
		Eventually(session).Should(gexec.Exit(0))
		report := string(lo.Must(os.ReadFile(file)))
		Expect(report).To(ContainSubstring("Does a discontinued plan launch?\n  - Settled: yes"))
		Expect(report).To(ContainSubstring("answer a server?\n  - Not settled: this run connects to no server"))
		Expect(report).To(ContainSubstring("not at UpCloud's own address"))
		Expect(string(session.Out.Contents())).To(Equal(report))
		a.expectNoSecret(report)
		Expect(string(session.Err.Contents())).NotTo(ContainSubstring(a.Token()))
	})

	It("cleans up after Ctrl-C in the middle of a creation, and through a second one", func(ctx context.Context) {
		a := newAccount(simulator.Config{Delays: simulator.Delays{Create: time.Second, Boot: 2 * tick}}, 1)
		session := start(ctx, a, "", "LIVE_UPCLOUD_CONFIRM=yes")
		Eventually(a.Launched).Should(HaveLen(1))
		session.Signal(os.Interrupt)
		Eventually(session.Err).Should(gbytes.Say("Deleting"))
		session.Signal(os.Interrupt)
		Eventually(session).Should(gexec.Exit(1))
		Expect(os.ReadFile(file)).To(ContainSubstring("ended early: it was interrupted"))
		Expect(a.Launched()).To(HaveLen(1))
	})
})
