package operator

import (
	"context"
	"errors"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/samber/lo"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	metricsnodepool "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	coreconditions "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	corestatic "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/state/cost"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/metrics/savings"
	conditions "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/disruption"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/static"
	provisioner "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
)

// packer connects the planner to the controllers of Karpenter core that buy nodes.
type packer struct {
	opts      *options.Options
	core      *coreoperator.Operator
	providers *providers.Providers
	cloud     corecloudprovider.CloudProvider
	own       *cloudprovider.CloudProvider
	cluster   *state.Cluster
}

// wrap replaces core's provisioning and disruption controllers with ones that use the planner. Core's controllers must
// have been built with provisioner.Client.
func (p packer) wrap(ctx context.Context, cores []controller.Controller) ([]controller.Controller, error) {
	coreProvisioner := find[*provisioning.Provisioner](cores)
	if coreProvisioner == nil || find[*disruption.Queue](cores) == nil || find[*disruption.Controller](cores) == nil {
		return nil, errors.New("this version of Karpenter core lacks a controller that packing builds on")
	}
	kube, recorder, planner := p.core.GetClient(), p.core.EventRecorder, p.planner()
	// Core exposes neither its ClusterCost, which the disruption controller needs, nor its back-off of drift. So every
	// controller that shares them is rebuilt with new ones.
	costs, driftBackoff := cost.NewClusterCost(ctx, p.cloud, kube), nodepoolbackoff.NewState(p.core.Clock)
	queue := disruption.NewQueue(kube, recorder, p.cluster, p.core.Clock, coreProvisioner, driftBackoff)
	return append(lo.Map(cores, func(c controller.Controller, _ int) controller.Controller {
		switch typed := c.(type) {
		case *corestatic.Controller:
			return static.NewController(static.Config{
				Core: typed, Kube: kube, Cloud: p.own, Cluster: p.cluster, Ledger: p.providers.Ledger, Clock: p.core.Clock,
			})
		case *coreconditions.Controller:
			return conditions.NewController(typed, kube, p.own)
		case *provisioning.Provisioner:
			return provisioner.NewController(coreProvisioner, planner, recorder)
		case *disruption.Queue:
			return queue
		case *disruption.Controller:
			return replacement.NewController(ctx, replacement.Config{
				Planner: planner, Provisioner: coreProvisioner, Queue: queue, Costs: costs, Recorder: recorder, BillingHour: p.opts.BillingHour,
			})
		case *informer.NodePoolController:
			return informer.NewNodePoolController(kube, p.cloud, p.cluster, costs, driftBackoff)
		case *informer.NodeClaimController:
			return informer.NewNodeClaimController(kube, p.cloud, p.cluster, costs)
		case *informer.PricingController:
			return informer.NewPricingController(kube, p.cloud, costs)
		case *metricsnodepool.Controller:
			return metricsnodepool.NewController(kube, p.cloud, costs, driftBackoff)
		default:
			return c
		}
	}), savings.NewController(planner)), nil
}

func (p packer) planner() *packing.Planner {
	config := dryrun.PlannerConfig(p.providers, p.opts, p.core.GetClient(), p.core.Clock)
	config.Cloud, config.Cluster, config.Ledger = p.cloud, p.cluster, p.providers.Ledger
	return packing.NewPlanner(config)
}

// find returns the controller of a type, or nil.
func find[T controller.Controller](all []controller.Controller) (found T) {
	for _, c := range all {
		if typed, ok := c.(T); ok {
			return typed
		}
	}
	return found
}
