package options_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
)

var _ = Describe("Options", func() {
	load := func(env map[string]string, args ...string) (*options.Options, error) {
		for name, value := range env {
			GinkgoT().Setenv(name, value)
		}
		fs, opts := options.NewFlagSet("test")
		return opts, opts.Load(fs, args)
	}
	BeforeEach(func() {
		fs, _ := options.NewFlagSet("test")
		unset := func(name string) {
			GinkgoT().Setenv(name, "")
			Expect(os.Unsetenv(name)).To(Succeed())
		}
		fs.VisitAll(func(f *flag.Flag) { unset(options.Variable(f.Name)) })
		for _, name := range []string{"UPCLOUD_USERNAME", "UPCLOUD_PASSWORD", "UPCLOUD_DEBUG_API_BASE_URL"} {
			unset(name)
		}
		for name, value := range map[string]string{"CLUSTER_NAME": "prod", "CLUSTER_ZONE": "fi-hel1", "UPCLOUD_TOKEN": "ucat_env"} {
			GinkgoT().Setenv(name, value)
		}
	})

	It("have the published defaults, and let a flag beat its variable", func() {
		Expect(load(map[string]string{"DISABLE_LEADER_ELECTION": "1", "BATCH_MAX_DURATION": "3s"}, "--cluster-name=other")).To(And(
			HaveField("ClusterName", "other"), HaveField("VMMemoryOverheadPercent", 0.075), HaveField("ClientTimeout", 30*time.Second), HaveField("DisableDryRun", false),
			HaveField("Core.DisableLeaderElection", true), HaveField("Core.BatchMaxDuration", 3*time.Second),
		))
	})

	DescribeTable("refuse one wrong setting with one line that names it", func(name, value string) {
		_, err := load(map[string]string{name: value})
		Expect(err).To(MatchError(And(ContainSubstring(name), Not(ContainSubstring("ucat_")))))
		Expect(strings.Split(err.Error(), "\n")).To(HaveLen(1))
	},
		Entry(nil, "CLUSTER_NAME", "prod\n"), Entry(nil, "CLUSTER_ZONE", "Helsinki 1"),
		Entry(nil, "VM_MEMORY_OVERHEAD_PERCENT", "7.5"), Entry(nil, "VM_MEMORY_OVERHEAD_PERCENT", "NaN"), Entry(nil, "VM_MEMORY_OVERHEAD_PERCENT", "0,075"),
		Entry(nil, "UPCLOUD_CLIENT_TIMEOUT", "30"), Entry(nil, "UPCLOUD_CLIENT_TIMEOUT", "0s"), Entry(nil, "DISABLE_DRY_RUN", "yes"),
		Entry(nil, "UPCLOUD_USERNAME", "too"), Entry(nil, "UPCLOUD_TOKEN", "Bearer ucat_env"), Entry(nil, "UPCLOUD_DEBUG_API_BASE_URL", "localhost:1"),
		Entry(nil, "MAX_HOURLY_COST", "0,50"), Entry(nil, "MAX_HOURLY_COST", "NaN"),
		Entry(nil, "METRICS_PORT", "http"), Entry(nil, "LOG_LEVEL", "loud"), Entry(nil, "FEATURE_GATES", "NodeRepiar=true"),
	)

	It("give the spelling of a zone in capitals", func() {
		_, err := load(map[string]string{"CLUSTER_ZONE": "DE-FRA1"})
		Expect(err).To(MatchError(HaveSuffix("set it to de-fra1")))
	})

	It("prefer mounted credentials, as an editor saves them", func() {
		dir := GinkgoT().TempDir()
		Expect(load(map[string]string{"UPCLOUD_CREDENTIALS_DIR": dir})).To(And(HaveField("Credentials.Token", "ucat_env"), HaveField("CredentialsReload", false)))
		Expect(os.WriteFile(filepath.Join(dir, "UPCLOUD_TOKEN"), []byte("\uFEFFucat_file\r\n"), 0o600)).To(Succeed())
		Expect(load(nil)).To(And(HaveField("Credentials.Token", "ucat_file"), HaveField("CredentialsReload", true)))
	})
})
