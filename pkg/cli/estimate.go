package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
)

type estimateFlags struct {
	files                  *fileFlags
	zones                  []string
	listPrices, standalone bool
}

func estimateCommand() command {
	return command{
		name: "estimate", summary: "Work out the fleet that would be bought for some workloads, and its cost.", formats: []string{formatText, formatJSON},
		details: "The workloads are those in the files given with -f, or else those of the cluster, where nothing need be installed. For a\n" +
			"cluster it also gives today's bill, the saving and what stands in the way. NodePools and NodeClasses come from the files\n" +
			"or the cluster, or are defaults. With no credentials it uses a built-in list of published prices.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) func(context.Context, *invocation) error {
			f := &estimateFlags{files: addFileFlags(flags, "Files or folders with workloads, NodePools and NodeClasses.")}
			flags.StringSliceVar(&f.zones, "zone", nil, "Zones for a NodeClass that names none. The default is the cluster's.")
			flags.BoolVar(&f.listPrices, "list-prices", false, "Use the built-in list of published prices even if there are credentials.")
			flags.BoolVar(&f.standalone, "no-cluster", false, "Do not look at any cluster.")
			addSettingsFlags(flags)
			return f.run
		},
	}
}

func (f *estimateFlags) run(ctx context.Context, in *invocation) error {
	files, source := &manifests{}, fromAccountOrList
	if f.files.given() {
		var err error
		if files, err = f.files.read(ctx, in); err != nil {
			return err
		}
	}
	if f.listPrices {
		source = fromList
	}
	// If the files have workloads the cluster is not read, so the result does not depend on the kubeconfig.
	live := !estimate.HasWorkloads(files.others)
	s, err := openPriced(ctx, in, live && !f.standalone, source)
	if err != nil {
		return err
	}
	var workloads *estimate.Workloads
	switch {
	case !live:
		workloads, err = estimate.FromFiles(ctx, s.kube.Client, files.others)
	case s.offline == nil:
		workloads, err = estimate.FromCluster(ctx, s.kube.Client, files.others)
	case f.files.given():
		err = fmt.Errorf("the files have no Deployment, StatefulSet, DaemonSet, Job or Pod, and there is no cluster to take them from: %w", s.offline)
	default:
		err = errors.Join(fmt.Errorf("there is no cluster to read: %w", s.offline), errors.New("give workloads with -f, or a cluster with --kubeconfig"))
	}
	if err != nil {
		return err
	}
	report, err := estimate.Run(ctx, workloads, estimate.Config{Config: s.dryRun(), Pools: files.pools, Classes: files.classes, Zones: f.zones, ListPrices: s.listPrices})
	if err != nil {
		return advised(err)
	}
	if !live && len(files.foreign) > 0 {
		report.Assumptions = append(report.Assumptions,
			"Any pods that other projects' kinds make are not counted: "+pretty.Slice(slices.Compact(slices.Sorted(slices.Values(files.foreign))), shownSubjects)+".")
	}
	if in.format == formatText {
		return writeEstimate(in.stdout, report)
	}
	if s.listPrices {
		in.note("%s", listPricesRemark)
	}
	return writeJSON(in.stdout, report)
}
