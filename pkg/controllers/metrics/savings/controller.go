// Package savings publishes what repacking each NodePool would save.
package savings

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// publishInterval is how often the gauges are replaced, which drops the series of deleted NodePools.
	publishInterval = 10 * time.Second
	planningTimeout = 30 * time.Second
	// The pause between two planning runs is at least leastPause, and at least pauseFactor times the last run's duration.
	leastPause  = 2 * time.Minute
	pauseFactor = 60
)

// Controller publishes what repacking would save. Like every controller, it runs only on the leader.
type Controller struct {
	planner  *packing.Planner
	repacker *bill.Repacker
	due      time.Time
	savings  map[string]bill.Saving
}

func NewController(planner *packing.Planner) *Controller {
	return &Controller{planner: planner, repacker: bill.NewRepacker(planner)}
}

func (*Controller) Name() string { return "metrics.upcloud.savings" }

// Reconcile plans if that is due, and replaces the gauges.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	currency := c.planner.InstanceTypes.Currency()
	if currency != "" && c.planner.Cluster.HasSynced() && !c.planner.Clock.Now().Before(c.due) {
		c.plan(ctx)
	}
	pools := &karpv1.NodePoolList{}
	if err := c.planner.Kube.List(ctx, pools, client.UnsafeDisableDeepCopy); err != nil {
		return reconciler.Result{}, fmt.Errorf("listing NodePools, %w", err)
	}
	var hourly, monthly metrics.Samples
	for _, pool := range lo.ToSlicePtr(pools.Items) {
		// A new NodePool shows no saving until the next plan.
		saving := c.savings[pool.Name]
		if saving.Err != nil || nodepoolutils.IsStatic(pool) || !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
			continue
		}
		hourly.Add(saving.Cost.Hourly, pool.Name, currency)
		monthly.Add(saving.Cost.Monthly, pool.Name, currency)
	}
	metrics.RepackHourlySaving.Replace(hourly)
	metrics.RepackMonthlySaving.Replace(monthly)
	return reconciler.Result{RequeueAfter: publishInterval}, nil
}

// plan recomputes the savings. If the cluster cannot be read it keeps the previous ones and logs at debug level, since
// only metrics depend on them.
func (c *Controller) plan(ctx context.Context) {
	began := c.planner.Clock.Now()
	defer func() { c.due = c.planner.Clock.Now().Add(max(leastPause, pauseFactor*c.planner.Clock.Since(began))) }()
	ctx, cancel := context.WithTimeout(ctx, planningTimeout)
	defer cancel()
	var savings []bill.Saving
	b, err := bill.Read(ctx, bill.Source{Kube: c.planner.Kube, InstanceTypes: c.planner.InstanceTypes})
	if err == nil {
		savings, err = c.repacker.Savings(ctx, b)
	}
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not work out what repacking would save", "error", err.Error())
		return
	}
	c.savings = lo.KeyBy(savings, func(s bill.Saving) string { return s.Pool })
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
