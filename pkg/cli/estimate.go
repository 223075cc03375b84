package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
)

type estimateFlags struct {
	files *fileFlags
	zones []string
}

func estimateCommand() command {
	return command{
		name: "estimate", summary: "Work out the fleet that would be bought for some workloads, and its cost.",
		formats: []string{formatText, formatJSON},
		details: "The workloads are those in the files given with -f, or else those of the cluster, where nothing need be installed. " +
			"For a\ncluster it also gives today's bill, the saving and what stands in the way. NodePools and NodeClasses come from the files\n" +
			"or the cluster, or are defaults. With no credentials it uses a built-in list of published prices.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) runner {
			f := &estimateFlags{files: addFileFlags(flags, "Files or folders with workloads, NodePools and NodeClasses.")}
			flags.StringSliceVar(&f.zones, "zone", nil, "Zones for a NodeClass that names none. The default is the cluster's.")
			flags.Bool(flagListPrices, false, "Use the built-in list of published prices even if there are credentials.")
			flags.Bool(flagNoCluster, false, "Do not look at any cluster.")
			addSettingsFlags(flags)
			return f.run
		},
	}
}

func (f *estimateFlags) run(ctx context.Context, in *invocation) error {
	files, err := f.files.load(ctx)
	if err != nil {
		return err
	}
	if err := in.reportFlaws(files.Flaws); err != nil {
		return err
	}
	// If the files have workloads the cluster is not read, so the result does not depend on the kubeconfig.
	live := !estimate.HasWorkloads(files.Others)
	s, err := in.openLoaded(ctx, live && !in.isSet(flagNoCluster), accountIfAny)
	if err != nil {
		return err
	}
	var workloads *estimate.Workloads
	switch {
	case !live:
		workloads, err = estimate.FromFiles(ctx, s.Kube.Client, files.Others)
	case s.Offline == nil:
		workloads, err = estimate.FromCluster(ctx, s.Kube.Client, files.Others)
	case f.files.given():
		err = fmt.Errorf("the files have no Deployment, StatefulSet, DaemonSet, Job or Pod, "+
			"and there is no cluster to take them from: %w", s.Offline)
	default:
		err = fmt.Errorf("there is no cluster to read: %w\ngive workloads with -f, or a cluster with --kubeconfig", s.Offline)
	}
	if err != nil {
		return err
	}
	report, err := estimate.Run(ctx, workloads, estimate.Config{
		Config: s.DryRun(), Pools: files.Pools, Classes: files.Classes, Zones: f.zones, ListPrices: s.ListPrices,
	})
	if err != nil {
		return s.Advised(err)
	}
	if !live && len(files.Foreign) > 0 {
		kinds := pretty.Slice(slices.Compact(slices.Sorted(slices.Values(files.Foreign))), shownSubjects)
		report.Assumptions = append(report.Assumptions, "Any pods that other projects' kinds make are not counted: "+kinds+".")
	}
	if in.format == formatText {
		return writeEstimate(in.stdout, report)
	}
	if s.ListPrices {
		in.note("%s", listPricesRemark)
	}
	return writeJSON(in.stdout, report)
}
