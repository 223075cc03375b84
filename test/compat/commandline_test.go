package compat_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

var _ = Describe("The command line", func() {
	// lost edits the help before it is read.
	lost := func(ctx context.Context, edit *strings.Replacer) ([]string, error) {
		return snapshot.Lost(compat.CommandLineFile, lo.Must(compat.CommandLine(func(args ...string) (string, error) {
			var out strings.Builder
			if code := (cli.Program{Path: "controller"}).Run(ctx, args, &out, &out); code != 0 {
				return "", fmt.Errorf("%v exited with %d: %s", args, code, &out)
			}
			return edit.Replace(out.String()), nil
		})))
	}

	// Core prints a variable's value as the flag's default.
	BeforeEach(func() {
		flags, _ := options.NewFlagSet("controller")
		flags.VisitAll(func(f *flag.Flag) {
			GinkgoT().Setenv(options.Variable(f.Name), "")
			Expect(os.Unsetenv(options.Variable(f.Name))).To(Succeed())
		})
	})

	It("has the release's subcommands, flags, defaults and formats", func(ctx context.Context) {
		Expect(lost(ctx, strings.NewReplacer())).To(BeEmpty())
	})

	DescribeTable("would fail the check", func(ctx context.Context, before, after, fact string) {
		Expect(lost(ctx, strings.NewReplacer(before, after))).To(ContainElement(fact))
	},
		Entry("without a flag", "-billing-hour", "-hour", "controller --billing-hour duration"),
		Entry("with another type", "-billing-hour duration", "-billing-hour int", "controller --billing-hour duration"),
		Entry("with another default", "(default 0.075)", "(default 0.1)", "controller --vm-memory-overhead-percent defaults to 0.075"),
		Entry("without a subcommand", "  controller plans ", "", "plans --cpu int"),
		Entry("without a subcommand's flag", "--available", "--free", "plans --available bool"),
		Entry("without a shorthand", "-f, ", "    ", "render -f string"),
		Entry("with a list that takes only one value", "--zone strings", "--zone string", "plans --zone strings"),
		Entry("without a format", "json, user-data", "json", "render prints user-data"),
	)

	It("takes each released flag from its variable", func() {
		// Core's switches do not keep their value, so a switch is given one that it must refuse.
		samples := map[string]string{"bool": "neither", "duration": "7m0s", "float": "0.5", "int": "7", "string": "sample"}
		facts := strings.Join(lo.Must(snapshot.Facts(compat.CommandLineFile)), "\n")
		released := regexp.MustCompile(`(?m)^controller --(\S+) (\w+)$`).FindAllStringSubmatch(facts, -1)
		Expect(released).NotTo(BeEmpty())
		for _, match := range released {
			name, kind := match[1], match[2]
			variable := strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			GinkgoT().Setenv(variable, samples[kind])
			flags, opts := options.NewFlagSet("controller")
			Expect(flags.Lookup(name)).NotTo(BeNil(), name)
			if kind == "bool" {
				Expect(opts.Load(flags, nil)).To(MatchError(MatchRegexp(`\b%s\b.*neither`, variable)))
			} else {
				// Load reads every variable before it acts on the request for help.
				Expect(opts.Load(flags, []string{"--help"})).To(MatchError(flag.ErrHelp))
				Expect(flags.Lookup(name).Value.String()).To(Equal(samples[kind]), variable)
			}
			Expect(os.Unsetenv(variable)).To(Succeed())
		}
	})
})
