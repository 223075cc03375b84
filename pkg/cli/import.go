package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/nodegroups"
)

func importCommand() command {
	return command{
		name: "import", arguments: "[CLUSTER]", summary: "Print NodePools and NodeClasses for a UKS cluster's node groups.",
		formats: []string{"yaml", formatJSON}, readsSettings: true,
		details: "CLUSTER is a name or a UUID, and may be left out if the account has one cluster. The output says what was chosen and\n" +
			"what could not be carried over. With the cluster's kubeconfig it also keeps the Node labels that pods select on,\n" +
			"avoids the names of existing NodePools and NodeClasses, and gives a group whose pods have volumes a pool that is safe\n" +
			"for data.",
		define: func(flags *pflag.FlagSet) runner {
			flags.Bool(flagNoCluster, false, "Read only the UpCloud account, and not the Kubernetes API.")
			return runImport
		},
	}
}

func runImport(ctx context.Context, in *invocation) error {
	s, err := in.openLoaded(ctx, true, needsAccount)
	if err != nil {
		return err
	}
	result, err := nodegroups.Import(ctx, s, lo.FirstOrEmpty(in.args))
	if err != nil {
		return err
	}
	if in.format == formatJSON {
		return writeJSON(in.stdout, result)
	}
	if err := writeImport(in.stdout, result); err != nil {
		return err
	}
	// Also say so on standard error, since a user who pipes the output to kubectl never sees the YAML comments.
	omitted := lo.SumBy(result.NodeGroups, func(g nodegroups.Conversion) int { return len(g.Omissions) })
	if omitted > 0 {
		in.note("%s could not be carried over. The comments in the output list them.", advice.Count(omitted, "setting"))
	}
	return nil
}

func writeImport(out io.Writer, r *nodegroups.Report) error {
	var text strings.Builder
	// Use Printable, because a line break in a name from the account would end the YAML comment.
	comment := func(format string, args ...any) {
		text.WriteString(strings.TrimSpace("# "+advice.Printable(fmt.Sprintf(format, args...))) + "\n")
	}
	comment("NodePools and NodeClasses for the node groups of UKS cluster %s (%s) in %s.", r.Cluster.Name, r.Cluster.UUID, r.Cluster.Zone)
	comment("Install the chart with bootstrap.uks.enabled=true, and keep one small node group for the controller: " +
		"see docs/recipes/move.md.")
	for _, warning := range r.Warnings {
		comment("%s", warning)
	}
	for i := range r.NodeGroups {
		group := &r.NodeGroups[i]
		if i == 0 {
			comment("")
		} else {
			text.WriteString("---\n")
		}
		comment("Node group %s: %s of plan %s.", group.Name, advice.Count(group.Count, "server"), group.Plan)
		comment("Chosen:")
		for _, choice := range group.Choices {
			comment("  - %s", choice)
		}
		if len(group.Omissions) > 0 {
			comment("Not carried over:")
		}
		for _, omission := range group.Omissions {
			comment("  - %s: %s.", omission.Setting, omission.Reason)
			comment("    Fix: %s.", omission.Fix)
		}
		class, err := yaml.Marshal(group.Class)
		if err != nil {
			return err
		}
		pool, err := yaml.Marshal(group.Pool)
		if err != nil {
			return err
		}
		fmt.Fprintf(&text, "%s---\n%s", class, pool)
	}
	_, err := io.WriteString(out, text.String())
	return err
}
