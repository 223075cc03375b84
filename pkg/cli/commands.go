// Package cli is the command line of the controller binary: the controller itself, and subcommands that look at
// a cluster and an account without changing either.
package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitDiffError is above exitFailure, which diff keeps for a change that replaces nodes.
	exitDiffError = 2

	flagOutput = "output"
	title      = "Karpenter for UpCloud.\n\n"
)

// command is a subcommand.
type command struct {
	name, arguments, summary, details string
	// formats are the values of --output, the default first.
	formats []string
	// files, if set, adds -f and -R. It is a sentence that says what the command looks for in the files.
	files string
	// define adds the command's own flags, and returns what to run once they are parsed.
	define func(*pflag.FlagSet) runner
	// readsSettings adds the flags for the cluster and the controller's settings, and their help.
	readsSettings bool
	// complete offers values for the command's arguments. It may be nil.
	complete completer
	// failure is the exit code for an error, if that is not exitFailure.
	failure int
}

type runner func(context.Context, *invocation) error

// invocation is one run of a command.
type invocation struct {
	args           []string
	format         string
	flags          *pflag.FlagSet
	stdout, stderr io.Writer
	program        Program
	// filenames and recursive are -f and -R, which accept the same values as in kubectl.
	filenames []string
	recursive bool
}

// flagValue is empty for a flag that the command lacks.
func (in *invocation) flagValue(name string) string {
	if flag := in.flags.Lookup(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

// isSet reports whether a boolean flag is true.
func (in *invocation) isSet(name string) bool { return in.flagValue(name) == "true" }

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func subcommands() []command {
	return []command{
		estimateCommand(), importCommand(), checkCommand(), diffCommand(), whyCommand(), costCommand(),
		plansCommand(), renderCommand(), versionCommand(), completionCommand(),
	}
}

// Run runs the subcommand that args name, or else the controller if the program has one, and returns the exit code.
func (p Program) Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	switch first := lo.FirstOrEmpty(args); {
	case p.completesForKubectl():
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case first == "help":
		args = append(slices.Clone(args[1:]), "--help")
	case first == "--version":
		args = append([]string{"version"}, args[1:]...)
	}
	// The controller's flags are core's, in the syntax of Go's flag package, which cobra does not read.
	if p.hasController() && (len(args) == 0 || strings.HasPrefix(args[0], "-")) {
		return p.runController(ctx, args, stdout, stderr)
	}
	// Discard the providers' logs, since the subcommands report problems themselves.
	log.SetLogger(logr.Discard())
	root := p.root()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	chosen, err := root.ExecuteContextC(ctx)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDiffers):
		return exitFailure
	case chosen == root:
		name := lo.FirstOrEmpty(args)
		fmt.Fprintf(stderr, "There is no subcommand %q.", name)
		if nearest := advice.Nearest(name, lo.Map(subcommands(), func(c command, _ int) string { return c.name })); nearest != "" {
			fmt.Fprintf(stderr, " Did you mean %s?", nearest)
		}
		fmt.Fprint(stderr, "\n\n", p.overview())
		return exitUsage
	case misused:
		fmt.Fprintf(stderr, "%s: %s; see `%s %s --help`\n", chosen.Name(), p.inHints(err.Error()), p.name(), chosen.Name())
		return exitUsage
	}
	fmt.Fprintf(stderr, "%s: %s\n", chosen.Name(), strings.ReplaceAll(p.inHints(err.Error()), "\n", "\n  "))
	failed, _ := lo.Find(subcommands(), func(c command) bool { return c.name == chosen.Name() })
	return cmp.Or(failed.failure, exitFailure)
}

func (p Program) root() *cobra.Command {
	root := &cobra.Command{
		Use: p.file(), SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		// Flags are not parsed here, so that an unknown subcommand is reported before any bad flag or --help after it.
		DisableFlagParsing: true, Args: cobra.ArbitraryArgs,
		RunE: func(root *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "--help" || args[0] == "-h" {
				_, err := fmt.Fprint(root.OutOrStdout(), title, p.overview(), "\nEach has --help.\n")
				return err
			}
			return usagef("no subcommand")
		},
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	for _, c := range subcommands() {
		root.AddCommand(c.build(p))
	}
	return root
}

func (c *command) build(p Program) *cobra.Command {
	built := &cobra.Command{Use: c.name, Short: c.summary, Args: cobra.ArbitraryArgs}
	in := &invocation{flags: built.Flags(), program: p}
	in.flags.SortFlags = false
	if len(c.formats) > 0 {
		in.flags.StringVarP(&in.format, flagOutput, "o", c.formats[0], "Format of the output: "+strings.Join(c.formats, ", ")+".")
	}
	if c.files != "" {
		in.addFileFlags(c.files)
	}
	run := c.define(in.flags)
	details := c.details
	if c.readsSettings {
		addSettingsFlags(in.flags)
		details += "\n\n" + settingsHelp
	}
	in.flags.BoolP("help", "h", false, "Print this help.")
	built.SetHelpFunc(func(*cobra.Command, []string) {
		fmt.Fprintf(built.OutOrStdout(), "%s\n\nUsage:\n  %s %s [flags]\n\n%s\n\nFlags:\n%s",
			c.summary, p.name(), strings.TrimSpace(c.name+" "+c.arguments), p.inHints(details), in.flags.FlagUsagesWrapped(120))
	})
	built.RunE = func(_ *cobra.Command, args []string) error {
		in.args, in.stdout, in.stderr = args, built.OutOrStdout(), built.ErrOrStderr()
		switch {
		case len(c.formats) > 0 && !slices.Contains(c.formats, in.format):
			return usagef("--output is %q, and must be one of %s", in.format, strings.Join(c.formats, ", "))
		case len(args) > len(strings.Fields(c.arguments)):
			return usagef("unexpected argument %q", args[len(args)-1])
		}
		return run(built.Context(), in)
	}
	c.addCompletion(built, in)
	return built
}

func (p Program) overview() string {
	var text strings.Builder
	text.WriteString("Usage:\n")
	if p.hasController() {
		fmt.Fprintf(&text, "  %s %-10s %s\n", p.name(), "[flags]", "Run the controller.")
	}
	for _, c := range subcommands() {
		fmt.Fprintf(&text, "  %s %-10s %s\n", p.name(), c.name, c.summary)
	}
	return text.String()
}

func (p Program) runController(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	fs, opts := options.NewFlagSet("controller")
	err := opts.Load(fs, args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, title, p.overview(),
			"\nCredentials come from UPCLOUD_TOKEN, or UPCLOUD_USERNAME and UPCLOUD_PASSWORD.\n"+
				"Each flag falls back to the variable of its name in capitals, such as CLUSTER_NAME.\n\n")
		fs.SetOutput(stdout)
		fs.PrintDefaults()
		return 0
	}
	if err == nil {
		err = operator.Run(ctx, opts)
	}
	if err != nil {
		fmt.Fprintf(stderr, "The controller cannot run:\n  - %s\n", strings.ReplaceAll(err.Error(), "\n", "\n  - "))
		return exitFailure
	}
	return 0
}

const (
	controllerName = "controller"
	// kubectl runs a file whose name starts with pluginPrefix as a plugin, and asks one with completerPrefix to
	// complete the plugin's arguments.
	pluginPrefix    = "kubectl-"
	completerPrefix = "kubectl_complete-"
)

// Program is a binary that has the subcommands.
type Program struct {
	// Path is what the binary was started as. Under the name of a kubectl plugin it has no controller.
	Path string
	// SubcommandsOnly leaves the controller out under any name.
	SubcommandsOnly bool
}

func (p Program) file() string { return strings.TrimSuffix(filepath.Base(p.Path), ".exe") }

func (p Program) completesForKubectl() bool { return strings.HasPrefix(p.file(), completerPrefix) }

func (p Program) hasController() bool {
	return !p.SubcommandsOnly && !p.completesForKubectl() && !strings.HasPrefix(p.file(), pluginPrefix)
}

// name is what the user types. In a plugin's file name, a dash stands for a space and an underscore for a dash.
func (p Program) name() string {
	if strings.HasPrefix(p.file(), pluginPrefix) {
		return strings.NewReplacer("-", " ", "_", "-").Replace(p.file())
	}
	return p.file()
}

// inHints puts the program's name in a text that suggests a command, which is written like `controller plans`.
func (p Program) inHints(text string) string {
	return strings.ReplaceAll(text, "`"+controllerName+" ", "`"+p.name()+" ")
}
