// Package refresh keeps the plans, prices, stock, quota and credentials in memory current.
package refresh

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lastgood"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

const (
	catalogueInterval    = 30 * time.Minute
	availabilityInterval = 2 * time.Minute
	// soon is the longest wait before a reload while launches are blocked by a missing plan list or price list, or by a
	// missing entry in one.
	soon = 15 * time.Second
)

// Controller reloads one thing at intervals, and sooner after a failure.
type Controller struct {
	name     string
	interval time.Duration
	load     func(context.Context) error
	// state is nil for data that launches can do without: the GPU stock and the quota.
	state *lastgood.State
	// A standby loads the catalogue too, so that it has one if it takes over during an outage.
	leaderOnly bool
}

// NewPlans returns the controller that reloads the plans.
func NewPlans(kube client.Reader, instanceTypes *instancetype.Provider) *Controller {
	return &Controller{name: "refresh.plans", interval: catalogueInterval, state: instanceTypes.PlansState(), load: func(ctx context.Context) error {
		claims := &karpv1.NodeClaimList{}
		if err := kube.List(ctx, claims, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing NodeClaims, %w", err)
		}
		return instanceTypes.RefreshPlans(ctx, claims.Items)
	}}
}

// NewPrices returns the controller that reloads the prices.
func NewPrices(prices *pricing.Provider) *Controller {
	return &Controller{name: "refresh.prices", interval: catalogueInterval, state: prices.State(), load: prices.Refresh}
}

// NewAvailability returns the controller that reloads the GPU stock and the quota. Launches work without either, and
// an account may not be allowed to read them, so a failure is no error.
func NewAvailability(instanceTypes *instancetype.Provider) *Controller {
	return &Controller{name: "refresh.availability", interval: availabilityInterval, leaderOnly: true, load: func(ctx context.Context) error {
		var stock sync.WaitGroup
		defer stock.Wait()
		stock.Go(func() {
			if err := instanceTypes.RefreshStock(ctx); err != nil {
				log.FromContext(ctx).V(1).Info("carrying on without the GPU stock", "error", err.Error())
			}
		})
		if err := instanceTypes.RefreshQuota(ctx); err != nil {
			log.FromContext(ctx).V(1).Info("carrying on without the account's quota", "error", err.Error())
		}
		return nil
	}}
}

// Name identifies the controller in logs and metrics.
func (c *Controller) Name() string { return c.name }

// Reconcile loads once.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if err := c.load(ctx); err != nil {
		return reconciler.Result{}, err
	}
	next := c.interval
	if c.state != nil {
		// A list that has just changed may have been incomplete, so the waits start short and double.
		next = min(max(c.state.Age(), 2*soon), next)
	}
	return reconciler.Result{RequeueAfter: wait.Jitter(next, 0.1)}, nil
}

// onDoubt reloads the plans or prices early when a NodeClass has found no price for one of its zones.
func (c *Controller) onDoubt(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	if c.state != nil {
		go wait.UntilWithContext(ctx, func(context.Context) {
			if c.state.Doubted() {
				queue.Add(reconcile.Request{})
			}
		}, soon)
	}
	return nil
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		WatchesRawSource(source.Func(c.onDoubt)).
		WithOptions(controller.Options{
			RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, soon),
			NeedLeaderElection: &c.leaderOnly,
		}).
		Complete(singleton.AsReconciler(c))
}
