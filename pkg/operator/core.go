package operator

import (
	"context"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/capacitybuffer"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	metricsnodepool "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	coreclaimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	deprovisioning "sigs.k8s.io/karpenter/pkg/controllers/static/deprovisioning"
	corestatic "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/state/cost"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/disruption"
	claimdisruption "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/disruption"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/static"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
)

// substitutes has what the controllers that stand in for Karpenter core's are made of.
type substitutes struct {
	planner *packing.Planner
	// cloud is the cloud provider without the metrics and NodeOverlays that the planner's has.
	cloud    *cloudprovider.CloudProvider
	recorder events.Recorder
}

// substitute returns core's controllers with ours in place of those that buy nodes, shrink static NodePools or set the
// Drifted condition.
//
// Core's provisioner and disruption controller share state with other controllers, and core does not expose it: the
// triggers, the placeholder pods of CapacityBuffers, the disruption queue, the cost of the cluster, and the back-off of
// drift. That state is made anew here, and every controller that uses it is built again.
func (s substitutes) substitute(ctx context.Context, cores []controller.Controller) []controller.Controller {
	p := s.planner
	devices := deviceallocation.NewController(p.Kube)
	virtualPods := headroom.NewCache(p.Kube, p.Clock)
	provisionerFor := func(kube client.Client) *coreprovisioning.Provisioner {
		kube = p.ClientForCore(kube)
		return coreprovisioning.NewProvisioner(kube, s.recorder, p.Cloud, p.Cluster, p.Clock, devices, virtualPods, p.Predictions)
	}
	provisioner := provisionerFor(p.Kube)
	triggers := provisioning.NewTriggers(p.Clock, p.Cluster)
	costs := cost.NewClusterCost(ctx, p.Cloud, p.Kube)
	driftBackoff := nodepoolbackoff.NewState(p.Clock)
	queue := replacement.NewQueue(p, provisioner, s.recorder, driftBackoff)

	all := []controller.Controller{triggers}
	for _, c := range cores {
		switch core := c.(type) {
		case *coreprovisioning.PodController, *coreprovisioning.NodeController:
			// triggers does the work of both.
			continue
		case *coreprovisioning.Provisioner:
			c = provisioning.NewController(provisioner, p, triggers, s.recorder)
		case *coredisruption.Controller:
			c = disruption.NewController(ctx, replacement.Config{
				Planner: p, Provisioner: provisioner, ProvisionerFor: provisionerFor, Queue: queue, Recorder: s.recorder,
			}, costs)
		case *corestatic.Controller:
			c = static.NewController(static.Config{
				Core: core, Cloud: s.cloud, Cluster: p.Cluster, Ledger: p.Ledger, Clock: p.Clock,
				Availability: p.InstanceTypes.Availability,
			})
		case *deprovisioning.Controller:
			c = &static.Deprovisioning{Core: core, Kube: p.Kube, Cloud: s.cloud, Clock: p.Clock}
		case *coreclaimdisruption.Controller:
			c = claimdisruption.NewController(core, p.Kube, s.cloud)
		case *coredisruption.Queue:
			c = queue
		case *deviceallocation.Controller:
			c = devices
		case *capacitybuffer.Controller:
			c = headroom.NewController(p.Kube, p.Clock, triggers, virtualPods)
		case *informer.NodePoolController:
			c = informer.NewNodePoolController(p.Kube, p.Cloud, p.Cluster, costs, driftBackoff)
		case *informer.NodeClaimController:
			c = informer.NewNodeClaimController(p.Kube, p.Cloud, p.Cluster, costs)
		case *informer.PricingController:
			c = informer.NewPricingController(p.Kube, p.Cloud, costs)
		case *metricsnodepool.Controller:
			c = metricsnodepool.NewController(p.Kube, p.Cloud, costs, driftBackoff)
		}
		all = append(all, c)
	}
	return all
}
