package cli_test

import (
	"context"
	"os"
	"regexp"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli"
)

var _ = Describe("The command line", func() {
	BeforeEach(func() { laptop() })

	DescribeTable("has help, whose flags are all in the manual", func(name string) {
		Expect(run("--help").stdout).To(ContainSubstring("controller " + name))
		help := run(name, "--help")
		Expect(help.code).To(BeZero())
		Expect(run("help", name)).To(Equal(help))
		flags := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`).FindAllStringSubmatch(help.stdout, -1)
		Expect(flags).NotTo(BeEmpty())
		for _, flag := range flags {
			Expect(string(lo.Must(os.ReadFile("../../docs/reference/commands.md")))).To(ContainSubstring("`" + flag[1] + "`"))
		}
	}, Entry(nil, "check"), Entry(nil, "plans"), Entry(nil, "render"), Entry(nil, "version"))

	DescribeTable("exits with 2 on a mistake", func(message string, args ...string) { expectFailure(2, message, args...) },
		Entry(nil, `no subcommand "chek"`, "chek"),
		Entry(nil, "unknown flag: --nope", "check", "--nope"),
		Entry(nil, "must be one of table, json", "plans", "-o", "yaml"),
		Entry(nil, `unexpected argument "x"`, "version", "x"),
		Entry(nil, "such as 16Gi", "plans", "--memory", "lots"),
		Entry(nil, "must not be negative", "plans", "--cpu", "-1"),
		Entry(nil, "not both", "plans", "--nodepool", "a", "--nodeclass", "b"),
		Entry(nil, "name a NodeClass", "render"),
		Entry(nil, "Did you mean check?", "chek", "-f", "a.yaml"),
		Entry(nil, `no subcommand "chek"`, "help", "chek"),
		Entry(nil, "name a shell", "completion", "csh"),
	)

	It("prints the version", func() {
		Expect(runJSON[map[string]string](0, "version")).To(SatisfyAll(HaveKeyWithValue("version", "unspecified"), HaveKeyWithValue("go", runtime.Version())))
		Expect(run("--version")).To(Equal(run("version")))
	})

	It("leaves the controller's flags to Go's flag package", func() {
		expectFailure(1, "CLUSTER_ZONE", "-cluster-name", "prod")
		Expect(run("-cluster-name", "prod").stderr).NotTo(ContainSubstring("CLUSTER_NAME"))
	})

	DescribeTable("prints a completion script", func(shell, line string) {
		Expect(run("completion", shell).stdout).To(ContainSubstring(line))
	},
		Entry(nil, "bash", "-F __start_controller controller"), Entry(nil, "zsh", "#compdef controller"),
		Entry(nil, "fish", "complete -c controller"), Entry(nil, "powershell", "-CommandName 'controller'"),
	)

	DescribeTable("completes", func(line string, want ...string) {
		Expect(completions(strings.Split(line, " ")...)).To(Equal(want))
	},
		Entry(nil, "pl", "plans", ":4"),
		Entry(nil, "plans --avail", "--available", ":4"),
		Entry(nil, "render -o ", "text", "json", "user-data", ":4"),
		Entry(nil, "plans --zone fi-", "fi-hel1", "fi-hel2", ":4"),
		Entry(nil, "render -f ", "json", "yaml", "yml", ":8"),
		Entry(nil, "completion z", "zsh", ":4"),
		Entry(nil, "completion zsh ", ":4"),
		Entry("nothing, with no cluster", "plans --nodepool ", ":4"),
	)

	It("completes the kubeconfig's contexts", func() {
		Expect(completions("check", "--kubeconfig", file("contexts: [{name: b}, {name: a}]"), "--context", "")).To(Equal([]string{"a", "b", ":4"}))
	})

	Describe("as a kubectl plugin", func() {
		plugin := cli.Program{Path: "/usr/local/bin/kubectl-upcloud_karpenter"}

		DescribeTable("never starts the controller", func(program cli.Program, name string) {
			help := runAs(program)
			Expect(help.code).To(BeZero())
			Expect(help.stdout).To(SatisfyAll(ContainSubstring("  "+name+" check "), Not(ContainSubstring("Run the controller"))))
			Expect(runAs(program, "--help")).To(Equal(help))
			Expect(runAs(program, "--cluster-name", "prod", "--cluster-zone", "fi-hel1").code).To(Equal(2))
		},
			Entry("by its name", plugin, "kubectl upcloud-karpenter"),
			Entry("under another name", cli.Program{Path: "bin/kup", SubcommandsOnly: true}, "kup"),
		)

		It("takes flags before the subcommand", func() {
			Expect(runAs(plugin, "-o", "json", "version")).To(Equal(run("version", "-o", "json")))
		})

		It("names itself in help and hints", func() {
			Expect(runAs(plugin, "plans", "--help").stdout).To(ContainSubstring("  kubectl upcloud-karpenter plans [flags]"))
			Expect(runAs(plugin, "plans", "--nope").stderr).To(ContainSubstring("`kubectl upcloud-karpenter plans --help`"))
			Expect(runAs(plugin, "render", "-f", file(class("zones: [fi-hel1]")), "--plan", "none").stderr).To(ContainSubstring("`kubectl upcloud-karpenter plans`"))
		})

		It("completes for kubectl", func() {
			Expect(runAs(cli.Program{Path: "kubectl_complete-upcloud_karpenter"}, "version", "-o", "j").stdout).To(Equal("json\n:4\n"))
		})
	})
})

func runAs(program cli.Program, args ...string) result {
	var stdout, stderr strings.Builder
	code := program.Run(context.Background(), args, &stdout, &stderr)
	return result{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

// completions returns the candidates without their descriptions, and then cobra's directive to the shell.
func completions(args ...string) []string {
	GinkgoHelper()
	return strings.Fields(run(append([]string{"__completeNoDesc"}, args...)...).stdout)
}
