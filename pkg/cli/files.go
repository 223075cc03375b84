package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
)

const flagFilename = "filename"

// fileFlags are -f and -R, which accept the same values as in kubectl.
type fileFlags struct {
	names     []string
	recursive bool
	flags     *pflag.FlagSet
}

// addFileFlags adds -f and -R. usage is a sentence that says what the command looks for in the files.
func addFileFlags(flags *pflag.FlagSet, usage string) *fileFlags {
	f := &fileFlags{flags: flags}
	flags.StringSliceVarP(&f.names, flagFilename, "f", nil,
		usage+" Give a file, a folder, a URL, or - for standard input. It may be repeated.")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "Read the folders given with -f recursively.")
	flags.Lookup(flagFilename).Annotations = map[string][]string{cobra.BashCompFilenameExt: {"json", "yaml", "yml"}}
	return f
}

func (f *fileFlags) given() bool { return f.flags.Changed(flagFilename) }

// load reads the files, of which there are none without -f.
func (f *fileFlags) load(ctx context.Context) (*manifests.Set, error) {
	switch {
	case !f.given():
		return &manifests.Set{}, nil
	case len(f.names) == 0 || slices.Contains(f.names, ""):
		return nil, usagef("-f is empty; give a file, a folder, a URL, or - for standard input")
	default:
		return manifests.Load(ctx, f.names, f.recursive)
	}
}

// reportFlaws prints the flaws that kubectl would tolerate to standard error, and returns the others as one error.
func (in *invocation) reportFlaws(flaws []manifests.Flaw) error {
	tolerated, fatal := lo.FilterReject(flaws, func(f manifests.Flaw, _ int) bool { return f.Tolerated })
	for _, line := range flawLines(tolerated) {
		in.note("%s", line)
	}
	if len(fatal) > 0 {
		return errors.New(strings.Join(flawLines(fatal), "\n"))
	}
	return nil
}

func flawLines(flaws []manifests.Flaw) []string {
	var lines []string
	for i, f := range flaws {
		if i == manifests.MaxFlaws {
			return append(lines, fmt.Sprintf("and %d more", len(flaws)-i))
		}
		line := f.String() + ": " + strings.Join(lo.Compact([]string{f.Message, f.Fix}), "; ")
		lines = append(lines, advice.Printable(sizelimit.Message(line)))
	}
	return lines
}
