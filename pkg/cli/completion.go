package cli

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
)

// completionTimeout is how long a press of Tab waits for the cluster.
const completionTimeout = 3 * time.Second

var (
	classKind = schema.FromAPIVersionAndKind(v1alpha1.Group+"/v1alpha1", v1alpha1.Kind)
	poolKind  = schema.FromAPIVersionAndKind("karpenter.sh/v1", "NodePool")
)

// completer returns the candidates for the word being completed, of which typed is the start. The caller drops those
// without that prefix. The invocation has the flags and arguments so far. A candidate that ends in a slash gets no
// space after it.
type completer func(ctx context.Context, in *invocation, typed string) []string

func completionCommand() command {
	return command{
		name: "completion", arguments: "SHELL", summary: "Print the completion script for bash, zsh, fish or powershell.",
		details:  "Have the shell load the script when it starts, as with `controller completion bash >>~/.bash_completion`.",
		complete: oneOf("bash", "zsh", "fish", "powershell"),
		define:   func(*pflag.FlagSet) runner { return runCompletion },
	}
}

func runCompletion(_ context.Context, in *invocation) error {
	switch root := in.program.root(); lo.FirstOrEmpty(in.args) {
	case "bash":
		return root.GenBashCompletionV2(in.stdout, true)
	case "zsh":
		return root.GenZshCompletion(in.stdout)
	case "fish":
		return root.GenFishCompletion(in.stdout, true)
	case "powershell":
		return root.GenPowerShellCompletionWithDesc(in.stdout)
	default:
		return usagef("name a shell: bash, zsh, fish or powershell")
	}
}

// addCompletion registers completion for a command's arguments and flags. It picks a flag's completer by the flag's
// name, which means the same in every command.
func (c *command) addCompletion(built *cobra.Command, in *invocation) {
	adapt := func(complete completer) cobra.CompletionFunc {
		return func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			ctx, cancel := context.WithTimeout(built.Root().Context(), completionTimeout)
			defer cancel()
			in.args, in.stdout, in.stderr = args, io.Discard, io.Discard
			candidates := complete(ctx, in, typed)
			matches := lo.Filter(candidates, func(candidate string, _ int) bool { return strings.HasPrefix(candidate, typed) })
			if slices.ContainsFunc(matches, func(match string) bool { return strings.HasSuffix(match, "/") }) {
				return matches, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
			}
			return matches, cobra.ShellCompDirectiveNoFileComp
		}
	}
	built.ValidArgsFunction = adapt(func(ctx context.Context, in *invocation, typed string) []string {
		if c.complete == nil || len(in.args) >= len(strings.Fields(c.arguments)) {
			return nil
		}
		return c.complete(ctx, in, typed)
	})
	byFlag := map[string]completer{
		flagOutput: oneOf(c.formats...), "zone": oneOf(published.Zones...), flagClusterZone: oneOf(published.Zones...),
		"nodepool": storedNames(poolKind), "nodeclass": storedNames(classKind),
		"context": contextNames, "namespace": storedNames(corev1.SchemeGroupVersion.WithKind("Namespace")),
	}
	in.flags.VisitAll(func(flag *pflag.Flag) {
		// The shell completes these as paths.
		if slices.Contains([]string{flagFilename, "kubeconfig", "upcloud-credentials-dir"}, flag.Name) {
			return
		}
		// It fails only for a flag that does not exist or is registered already.
		_ = built.RegisterFlagCompletionFunc(flag.Name, adapt(lo.ValueOr(byFlag, flag.Name, oneOf())))
	})
}

func oneOf(values ...string) completer {
	return func(context.Context, *invocation, string) []string { return values }
}

func contextNames(_ context.Context, in *invocation, _ string) []string {
	config, err := kubeconfigRules(in.flagValue("kubeconfig")).Load()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(config.Contexts))
}

// storedNames offers the names of the cluster's objects of a kind. For a namespaced kind it takes the namespace from
// --namespace, or else from the kubeconfig. A failure leaves nothing to offer.
func storedNames(kind schema.GroupVersionKind) completer {
	return func(ctx context.Context, in *invocation, _ string) []string {
		if in.isSet(flagNoCluster) {
			return nil
		}
		kube, _, err := in.connect(ctx)
		if err != nil {
			return nil
		}
		namespace, _ := in.namespace()
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if kube.Client.List(ctx, list, client.InNamespace(namespace)) != nil {
			return nil
		}
		return lo.Map(list.Items, func(object metav1.PartialObjectMetadata, _ int) string { return object.Name })
	}
}
