// Package spendcap keeps the ledger of the spend caps current, saves it on the NodePools, and publishes events and metrics
// about the caps.
package spendcap

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// interval is short because a pass reads only memory.
const interval = 2 * time.Second

// Controller reviews the ledger at intervals.
type Controller struct {
	ledger   *spend.Ledger
	kube     client.Client
	recorder events.Recorder
}

func NewController(ledger *spend.Ledger, kube client.Client, recorder events.Recorder) *Controller {
	return &Controller{ledger: ledger, kube: kube, recorder: recorder}
}

func (*Controller) Name() string { return "spend" }

func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	status, err := c.ledger.Review(ctx, c.kube)
	if err != nil {
		return reconciler.Result{}, err
	}
	c.publishEvents(status)
	publishMetrics(status)
	// Returning the error would slow the reports down too.
	if err := c.ledger.Save(ctx, c.kube); err != nil {
		log.FromContext(ctx).Error(err, "failed saving which servers await a replacement")
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (c *Controller) publishEvents(status spend.Status) {
	poolAndCap := func(refused *spend.CapError) [2]string { return [2]string{refused.Pool, refused.Budget.Pool} }
	for _, refused := range lo.UniqBy(status.Refusals, poolAndCap) {
		if pool := status.NodePools[refused.Pool]; pool != nil {
			c.recorder.Publish(refused.Event(pool))
		}
	}
	for name, budget := range status.Pools {
		if budget.Cap.Err != nil {
			unreadable := &spend.CapError{Budget: budget}
			c.recorder.Publish(unreadable.Event(status.NodePools[name]))
		}
	}
}

func publishMetrics(status spend.Status) {
	// refusing has the caps that refuse a purchase, by NodePool name, or by "" for the cluster's cap.
	refusing := sets.New[string]()
	for _, refused := range status.Refusals {
		refusing.Insert(refused.Budget.Pool)
	}
	var caps, reached, unreadable metrics.Samples
	for _, budget := range append(lo.Values(status.Pools), status.Cluster) {
		if !budget.Cap.Set {
			continue
		}
		scope := "cluster"
		if budget.Pool != "" {
			scope = "nodepool"
			unreadable.AddBool(budget.Cap.Err != nil, budget.Pool)
		}
		if budget.Cap.Err == nil {
			caps.Add(budget.Cap.Hourly, scope, budget.Pool, budget.Currency)
		}
		reached.AddBool(refusing.Has(budget.Pool), scope, budget.Pool)
	}
	metrics.SpendCap.Replace(caps)
	metrics.SpendCapReached.Replace(reached)
	metrics.SpendCapUnreadable.Replace(unreadable)
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
