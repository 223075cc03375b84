package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
)

const (
	flagClusterName     = "cluster-name"
	flagClusterZone     = "cluster-zone"
	flagClusterIdentity = "cluster-identity"
	flagNamespace       = "system-namespace"
	// serviceVariable is set by the chart, so it marks both the controller's Deployment and a shell in its pod.
	serviceVariable = "KARPENTER_SERVICE"

	settingsHelp = "Credentials come from UPCLOUD_TOKEN, or UPCLOUD_USERNAME and UPCLOUD_PASSWORD. " +
		"A setting comes from its flag, or else\n" +
		"the variable of that name in capitals, such as CLUSTER_NAME, or else the controller's Deployment."
)

// sharedSettings are the controller's flags that affect the subcommands' output. Each subcommand that reads settings
// has them as flags.
var sharedSettings = []string{
	flagClusterName, flagClusterZone, flagClusterIdentity, flagNamespace, "vm-memory-overhead-percent", "cloud-controller-manager",
	"disable-dry-run", "feature-gates", "disable-leader-election", "upcloud-client-timeout", "max-hourly-cost", "packing-node-limit",
	"soft-spread-nodes", "start-before-evict",
}

// inheritedSettings also affect the output, but are set too rarely to be worth a flag. They come from the environment
// or the controller's Deployment.
var inheritedSettings = []string{"leader-election-name", "preference-policy", "min-values-policy"}

func addSettingsFlags(flags *pflag.FlagSet) {
	flags.String("kubeconfig", "", "Path of the kubeconfig. The default is KUBECONFIG, ~/.kube/config or the pod's ServiceAccount.")
	flags.String("context", "", "Context of the kubeconfig to use.")
	// These two are defined here, because Karpenter core's own flags have a long default or do not keep their value.
	flags.String("feature-gates", "", "The controller's feature gates, such as NodeOverlay=true.")
	flags.Bool("disable-leader-election", false, "Whether the controller runs without a lease.")
	all, _ := options.NewFlagSet("")
	for _, name := range append(slices.Clone(sharedSettings), "upcloud-credentials-dir") {
		if flags.Lookup(name) == nil {
			setting := pflag.PFlagFromGoFlag(all.Lookup(name))
			setting.Usage = strings.TrimSuffix(setting.Usage, " Required.")
			flags.AddFlag(setting)
		}
	}
}

// settings are values of the controller's flags, by name.
type settings map[string]string

// loadOptions reads the controller's options from flags, then variables, then fallbacks. It returns every problem.
func loadOptions(flags *pflag.FlagSet, fallbacks settings) (*options.Options, []error) {
	fs, opts := options.NewFlagSet("")
	var args []string
	for name, value := range fallbacks {
		if os.Getenv(options.Variable(name)) == "" {
			args = append(args, "--"+name+"="+value)
		}
	}
	flags.Visit(func(f *pflag.Flag) {
		if fs.Lookup(f.Name) != nil {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	return opts, advice.Split(opts.Load(fs, args))
}

// installedSettings reads the settings of the controller's Deployment, so that a subcommand gives the same output
// outside the controller's pod as in it. It also returns the Deployment's name, which is empty if there is none.
func installedSettings(ctx context.Context, kube client.Reader) (settings, string, error) {
	list := &appsv1.DeploymentList{}
	if err := kube.List(ctx, list); err != nil {
		return nil, "", fmt.Errorf("listing Deployments, %w", err)
	}
	var names []string
	found := settings{}
	for i := range list.Items {
		deployment := &list.Items[i]
		for _, container := range deployment.Spec.Template.Spec.Containers {
			// The kubelet turns $$ into $.
			env := lo.SliceToMap(container.Env, func(v corev1.EnvVar) (string, string) {
				return v.Name, strings.ReplaceAll(v.Value, "$$", "$")
			})
			if env[serviceVariable] == "" || env[options.Variable(flagClusterZone)] == "" {
				continue
			}
			names = append(names, deployment.Namespace+"/"+deployment.Name)
			found[flagNamespace], found["leader-election-namespace"] = deployment.Namespace, deployment.Namespace
			for _, name := range slices.Concat(sharedSettings, inheritedSettings) {
				if value := env[options.Variable(name)]; value != "" {
					found[name] = value
				}
			}
		}
	}
	if len(names) > 1 {
		return nil, "", fmt.Errorf("several Deployments run the controller: %s", strings.Join(names, ", "))
	}
	return found, strings.Join(names, ""), nil
}
