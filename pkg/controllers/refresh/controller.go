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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

const (
	catalogueInterval    = 30 * time.Minute
	availabilityInterval = 2 * time.Minute
	// soon is the longest wait before a failed load is tried again, and how often the data is asked whether it is stale.
	soon = 15 * time.Second
)

// Controller reloads one thing at intervals, and sooner if it is stale or a load has failed.
type Controller struct {
	name     string
	load     func(context.Context) error
	interval func() time.Duration
	// stale reports whether to reload before the interval is over. It may be nil.
	stale func(context.Context) bool
	// A standby loads the catalogue and the credentials too, so that it has them if it takes over during an outage.
	leaderOnly bool
}

func NewPlans(kube client.Reader, instanceTypes *instancetype.Provider) *Controller {
	return newCatalogue("refresh.plans", instanceTypes.PlansState(), func(ctx context.Context) error {
		claims := &karpv1.NodeClaimList{}
		if err := kube.List(ctx, claims, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing NodeClaims, %w", err)
		}
		return instanceTypes.RefreshPlans(ctx, claims.Items)
	})
}

func NewPrices(prices *pricing.Provider) *Controller {
	return newCatalogue("refresh.prices", prices.State(), prices.Refresh)
}

func newCatalogue(name string, state *lookup.State, load func(context.Context) error) *Controller {
	return &Controller{
		name: name,
		load: load,
		// A list that has just changed may have been incomplete, so the waits start short and double.
		interval: func() time.Duration { return min(max(state.Age(), 2*soon), catalogueInterval) },
		stale:    func(context.Context) bool { return state.Stale() },
	}
}

// NewAvailability returns the controller that reloads the GPU stock and the quota. Launches work without either, and
// an account may not be allowed to read them, so a failure is no error.
func NewAvailability(instanceTypes *instancetype.Provider) *Controller {
	var stockRead time.Time
	load := func(ctx context.Context) error {
		var stock sync.WaitGroup
		defer stock.Wait()
		// A stale quota is no reason to read the stock early.
		if time.Since(stockRead) >= availabilityInterval {
			stockRead = time.Now()
			stock.Go(func() {
				if err := instanceTypes.RefreshStock(ctx); err != nil {
					log.FromContext(ctx).V(1).Info("carrying on without the GPU stock", "error", err.Error())
				}
			})
		}
		// The first provisioning round or a refused launch may have just read the quota.
		if err := instanceTypes.Quota.RefreshIfOlder(ctx, soon); err != nil {
			log.FromContext(ctx).V(1).Info("carrying on without the account's quota", "error", err.Error())
		}
		return nil
	}
	return &Controller{
		name:       "refresh.availability",
		load:       load,
		interval:   func() time.Duration { return availabilityInterval },
		stale:      instanceTypes.Quota.Stale,
		leaderOnly: true,
	}
}

func (c *Controller) Name() string { return c.name }

func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if err := c.load(ctx); err != nil {
		return reconciler.Result{}, err
	}
	return reconciler.Result{RequeueAfter: wait.Jitter(c.interval(), 0.1)}, nil
}

func (c *Controller) reloadWhenStale(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if c.stale != nil && c.stale(ctx) {
			queue.Add(reconcile.Request{})
		}
	}, soon)
	return nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		WatchesRawSource(source.Func(c.reloadWhenStale)).
		WithOptions(controller.Options{
			RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, soon),
			NeedLeaderElection: &c.leaderOnly,
		}).
		Complete(singleton.AsReconciler(c))
}
