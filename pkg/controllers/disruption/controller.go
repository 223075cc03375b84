// Package disruption decides which nodes to remove or replace.
package disruption

import (
	"context"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
)

// Controller runs Karpenter core's disruption loop with the methods of package replacement.
type Controller struct {
	core    *disruption.Controller
	methods *replacement.Methods
	planner *packing.Planner
}

// NewController takes the ClusterCost that core's informers keep up to date.
func NewController(ctx context.Context, config replacement.Config, costs *cost.ClusterCost) *Controller {
	p := config.Planner
	methods := replacement.NewMethods(ctx, config)
	core := disruption.NewController(ctx, p.Clock, p.Kube, config.Provisioner, p.Cloud, config.Recorder, p.Cluster, config.Queue, costs,
		disruption.WithMethods(methods.All...))
	return &Controller{core: core, methods: methods, planner: p}
}

// Name is that of core's controller, so that logs and metrics stay as they are.
func (c *Controller) Name() string { return c.core.Name() }

func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	ctx, end := c.planner.BeginTurn(ctx)
	defer end()
	c.methods.NoteOutcomes(ctx)
	return c.core.Reconcile(ctx)
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
