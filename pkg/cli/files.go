package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
)

const flagFilename = "filename"

func (in *invocation) addFileFlags(usage string) {
	in.flags.StringSliceVarP(&in.filenames, flagFilename, "f", nil,
		usage+" Give a file, a folder, a URL, or - for standard input. It may be repeated.")
	in.flags.BoolVarP(&in.recursive, "recursive", "R", false, "Read the folders given with -f recursively.")
	in.flags.Lookup(flagFilename).Annotations = map[string][]string{cobra.BashCompFilenameExt: {"json", "yaml", "yml"}}
}

func (in *invocation) hasFiles() bool { return in.flags.Changed(flagFilename) }

// loadFiles reads the files, of which there are none without -f.
func (in *invocation) loadFiles(ctx context.Context) (*manifests.Set, error) {
	switch {
	case !in.hasFiles():
		return &manifests.Set{}, nil
	case len(in.filenames) == 0 || slices.Contains(in.filenames, ""):
		return nil, usagef("-f is empty; give a file, a folder, a URL, or - for standard input")
	default:
		return manifests.Load(ctx, in.filenames, in.recursive)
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
