package dryrun

import (
	"cmp"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// PlannerConfig turns the settings into the planner's, for the controller and the subcommands alike. The caller adds
// the cloud provider and core's view of the cluster.
func PlannerConfig(p *providers.Providers, opts *options.Options, kube client.Client, clk clock.Clock) packing.Config {
	return packing.Config{
		Kube: kube, Clock: clk, InstanceTypes: p.InstanceTypes, ClusterCap: spend.ClusterCap(opts.MaxHourlyCost),
		NodeLimit: opts.PackingNodeLimit,
		Timeout:   cmp.Or(opts.PackingTimeout, options.DefaultPackingTimeout),
	}
}
