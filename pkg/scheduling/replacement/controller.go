// Package replacement adapts core's disruption methods to the planner, and adds one of its own, which splits nodes.
package replacement

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Config sets up a Controller.
type Config struct {
	Planner *packing.Planner
	// Provisioner, Queue and Costs are core's.
	Provisioner *provisioning.Provisioner
	Queue       *disruption.Queue
	Costs       *cost.ClusterCost
	Recorder    events.Recorder
	// BillingHour is an hour, except in tests.
	BillingHour time.Duration
}

// Controller stands in for core's disruption controller.
type Controller struct {
	core  *disruption.Controller
	split *split
	// methods are core's, as adapted, and split.
	methods []disruption.Method
}

// NewController runs core's disruption methods in their order, and splitting after them.
func NewController(ctx context.Context, config Config) *Controller {
	p := config.Planner
	shared := disruption.MakeConsolidation(p.Clock, p.Cluster, p.Kube, config.Provisioner, p.Cloud, config.Recorder, config.Queue)
	split := newSplit(config, disruption.NewSingleNodeConsolidation(shared).ShouldDisrupt)
	cores := disruption.NewMethods(ctx, p.Clock, p.Cluster, p.Kube, config.Provisioner, p.Cloud, config.Recorder, config.Queue)
	methods := lo.Map(cores, func(method disruption.Method, _ int) disruption.Method {
		switch method.(type) {
		case *disruption.Drift, *disruption.StaticDrift, *disruption.Repair:
			return newRepacking(method, config)
		case *disruption.MultiNodeConsolidation:
			c := &consolidation{planner: p, split: split, validator: disruption.NewMultiConsolidationValidator(shared)}
			c.consolidator = disruption.NewMultiNodeConsolidation(shared, disruption.WithValidator(c))
			return c
		case *disruption.SingleNodeConsolidation:
			c := &consolidation{planner: p, split: split, validator: disruption.NewSingleConsolidationValidator(shared)}
			c.consolidator = disruption.NewSingleNodeConsolidation(shared, disruption.WithValidator(c))
			return c
		default:
			return method
		}
	})
	methods = append(methods, split)
	return &Controller{split: split, methods: methods, core: disruption.NewController(ctx, p.Clock, p.Kube, config.Provisioner, p.Cloud, config.Recorder,
		p.Cluster, config.Queue, config.Costs, disruption.WithMethods(recorded(methods)...))}
}

// Name is that of core's controller, so that its logs and metrics stay as they are.
func (c *Controller) Name() string { return c.core.Name() }

// Reconcile makes one pass. The outcomes of splits are recorded here rather than in the split method, because core does
// not call a method that has no candidates.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	c.split.noteOutcomes(ctx)
	return c.core.Reconcile(ctx)
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
