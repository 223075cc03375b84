package operator

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/samber/lo"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	metricsnodepool "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/provisioner"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/replacement"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator/options"
)

// packer puts the planner behind core's controllers that buy nodes.
type packer struct {
	opts      *options.Options
	core      *coreoperator.Operator
	providers *Providers
	cloud     corecloudprovider.CloudProvider
	cluster   *state.Cluster
}

// wrap takes core's controllers, which must have been given provisioner.Client.
func (p packer) wrap(ctx context.Context, cores []controller.Controller) ([]controller.Controller, error) {
	coreProvisioner, queue := find[*provisioning.Provisioner](cores), find[*disruption.Queue](cores)
	if coreProvisioner == nil || queue == nil || find[*disruption.Controller](cores) == nil {
		return nil, errors.New("this version of Karpenter core lacks a controller that packing builds on")
	}
	kube, recorder, planner := p.core.GetClient(), p.core.EventRecorder, p.planner(find[*deviceallocation.Controller](cores))
	// Core keeps its tally of costs to itself, so the controllers that share it with disruption get a new one.
	costs := cost.NewClusterCost(ctx, p.cloud, kube)
	return lo.Map(cores, func(c controller.Controller, _ int) controller.Controller {
		switch c.(type) {
		case *provisioning.Provisioner:
			return provisioner.NewController(coreProvisioner, planner, recorder)
		case *disruption.Controller:
			return replacement.NewController(ctx, replacement.Config{
				Planner: planner, Provisioner: coreProvisioner, Queue: queue, Costs: costs, Recorder: recorder, BillingHour: p.opts.BillingHour,
			})
		case *informer.NodePoolController:
			return informer.NewNodePoolController(kube, p.cloud, p.cluster, costs)
		case *informer.NodeClaimController:
			return informer.NewNodeClaimController(kube, p.cloud, p.cluster, costs)
		case *informer.PricingController:
			return informer.NewPricingController(kube, p.cloud, costs)
		case *metricsnodepool.Controller:
			return metricsnodepool.NewController(kube, p.cloud, costs)
		default:
			return c
		}
	}), nil
}

func (p packer) planner(devices *deviceallocation.Controller) *packing.Planner {
	kube, settings := p.core.GetClient(), p.opts.Core
	config := packing.Config{
		Kube: kube, Cloud: p.cloud, Cluster: p.cluster, Clock: p.core.Clock, InstanceTypes: p.providers.InstanceTypes, Devices: devices,
		Account: packing.NewAccount(packing.AccountConfig{
			Client: p.providers.Client, InstanceTypes: p.providers.InstanceTypes, Kube: kube, Clock: p.core.Clock, NodeLimit: p.opts.PackingNodeLimit,
		}),
		Scheduling: []scheduler.Options{
			scheduler.MinValuesPolicy(settings.MinValuesPolicy), scheduler.NumConcurrentReconciles(int(math.Ceil(float64(settings.CPURequests) / 1000))),
		},
		IgnorePreferences: settings.PreferencePolicy == coreoptions.PreferencePolicyIgnore,
		Timeout:           cmp.Or(p.opts.PackingTimeout, options.DefaultPackingTimeout),
	}
	if config.IgnorePreferences {
		config.Scheduling = append(config.Scheduling, scheduler.IgnorePreferences)
	}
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
