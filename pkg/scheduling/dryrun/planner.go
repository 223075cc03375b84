package dryrun

import (
	"cmp"
	"math"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// PlannerConfig turns the settings into the planner's, for the controller and the subcommands alike. The caller adds
// the cloud provider and core's view of the cluster.
func PlannerConfig(p *providers.Providers, opts *options.Options, kube client.Client, clk clock.Clock) packing.Config {
	config := packing.Config{
		Kube: kube, Clock: clk, InstanceTypes: p.InstanceTypes, ClusterCap: spend.ClusterCap(opts.MaxHourlyCost),
		NodeLimit: opts.PackingNodeLimit,
		Scheduling: []scheduler.Options{
			scheduler.MinValuesPolicy(opts.Core.MinValuesPolicy), scheduler.NumConcurrentReconciles(int(math.Ceil(float64(opts.Core.CPURequests) / 1000))),
		},
		IgnorePreferences: opts.Core.PreferencePolicy == coreoptions.PreferencePolicyIgnore,
		Timeout:           cmp.Or(opts.PackingTimeout, options.DefaultPackingTimeout),
	}
	if config.IgnorePreferences {
		config.Scheduling = append(config.Scheduling, scheduler.IgnorePreferences)
	}
	return config
}
