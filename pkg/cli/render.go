package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/render"
)

const formatUserData = "user-data"

func renderCommand() command {
	return command{
		name: "render", arguments: "[NODECLASS]", summary: "Print the create request and user data that a NodeClass would produce.",
		formats: []string{formatText, formatJSON, formatUserData}, complete: storedNames(classKind), readsSettings: true,
		details: "The class is a stored one, or one in the files given with -f. Tokens, keys and the content of Secrets are masked, and\n" +
			"nothing is created. The exit code is 1 if the class could not launch a server.",
		files: "Manifests with the NodeClass, and perhaps the NodePool.",
		define: func(flags *pflag.FlagSet) runner {
			r := &render.Request{}
			flags.StringVar(&r.NodePool, "nodepool", "",
				"NodePool to take labels, taints and requirements from, in the file or the cluster.")
			flags.StringVar(&r.Plan, "plan", "", "Plan of the server. The default is the cheapest that is available.")
			flags.StringVar(&r.Zone, "zone", "", "Zone of the server. The default is the cheapest that is available.")
			flags.Bool(flagNoCluster, false, "Do not look at any cluster.")
			return func(ctx context.Context, in *invocation) error { return runRender(ctx, in, r) }
		},
	}
}

func runRender(ctx context.Context, in *invocation, r *render.Request) error {
	r.NodeClass = lo.FirstOrEmpty(in.args)
	if r.NodeClass == "" && !in.hasFiles() && r.NodePool == "" {
		return usagef("name a NodeClass, or give -f or --nodepool")
	}
	var err error
	if r.Files, err = in.loadFiles(ctx); err != nil {
		return err
	}
	// A fault in an object of another kind has no bearing on the server.
	relevant := lo.Filter(r.Files.Flaws, func(flaw manifests.Flaw, _ int) bool {
		return flaw.Kind == "" || flaw.Kind == v1alpha1.Kind || flaw.Kind == manifests.KindNodePool
	})
	if err := in.reportFlaws(relevant); err != nil {
		return err
	}
	s, err := in.openLoaded(ctx, true, needsAccount)
	if err != nil {
		return err
	}
	server, err := render.Render(ctx, s, r)
	if server == nil {
		return err
	}
	return cmp.Or(err, writeServer(in, server))
}

func writeServer(in *invocation, r *render.Server) error {
	switch in.format {
	case formatJSON:
		return writeJSON(in.stdout, r)
	case formatUserData:
		_, err := io.WriteString(in.stdout, r.UserData)
		return err
	}
	fmt.Fprintf(in.stdout, "# POST /1.3/server, for %s in %s\n", r.Plan, r.Zone)
	if err := writeJSON(in.stdout, r.Request); err != nil {
		return err
	}
	if r.UserData == "" {
		_, err := fmt.Fprintln(in.stdout, "\n# No user_data is sent.")
		return err
	}
	_, err := fmt.Fprintf(in.stdout, "\n# Its user_data\n%s\n", strings.TrimSuffix(r.UserData, "\n"))
	return err
}
