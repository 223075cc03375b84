// Package static keeps static NodePools at their size, as far as their NodeClaims can launch.
//
// Karpenter core creates a static NodePool's NodeClaims without checking the offerings, and replaces a failed one at
// once. While a plan is sold out or a spend cap is reached, there would always be an unlaunched NodeClaim, and that
// blocks provisioning in all other NodePools.
package static

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

// recheckInterval is how often a NodePool that is held back is looked at again. A look reads only memory.
const recheckInterval = time.Second

type Config struct {
	// Core is Karpenter core's controller for static NodePools. It must not be registered itself.
	Core         reconcile.ObjectReconciler[*karpv1.NodePool]
	Cloud        *cloudprovider.CloudProvider
	Cluster      *state.Cluster
	Ledger       *spend.Ledger
	Availability *availability.Record
	Clock        clock.PassiveClock
}

// Controller decides how many of a static NodePool's missing NodeClaims to create now, and has core create them.
type Controller struct{ config Config }

func NewController(config Config) *Controller { return &Controller{config: config} }

// Name is that of core's controller, so that logs and metrics stay as they are.
func (*Controller) Name() string { return "static.provisioning" }

// Reconcile creates the NodeClaims that a NodePool lacks and may have.
func (c *Controller) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	fillable := nodepoolutils.IsStatic(pool) && pool.DeletionTimestamp.IsZero() && pool.StatusConditions().Root().IsTrue()
	if !fillable {
		return reconcile.Result{}, nil
	}
	if now, hours := c.config.Clock.Now(), timetable.Of(pool); hours.Asleep(now) {
		return reconcile.Result{RequeueAfter: min(hours.Next(now).Start.Sub(now), time.Minute)}, nil
	}
	active, _, disrupted := c.config.Cluster.NodePoolState.GetNodeCount(pool.Name)
	missing := *pool.Spec.Replicas - int64(active)
	if missing <= int64(disrupted) {
		// The pool is full once the replacements of its disrupted nodes have been created.
		return c.config.Core.Reconcile(ctx, pool)
	}
	allowed, err := c.allowed(ctx, pool, missing)
	if err != nil {
		return reconcile.Result{}, err
	}
	if allowed == 0 {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	// If these are not all that is missing, their creation starts another pass.
	pool = pool.DeepCopy()
	pool.Spec.Replicas = new(int64(active) + allowed)
	return c.config.Core.Reconcile(ctx, pool)
}

// allowed returns how many of the missing NodeClaims may be created now.
func (c *Controller) allowed(ctx context.Context, pool *karpv1.NodePool, missing int64) (int64, error) {
	claim := scheduler.NewNodeClaimTemplate(pool).ToNodeClaim()
	// A NodePool that gets no quote cannot launch either. The launch of its one NodeClaim below reports the error.
	quote, _ := c.config.Cloud.Quote(ctx, pool, claim)
	if quote.Priced {
		var err error
		if missing, err = c.affordable(ctx, claim, quote.Price, missing); err != nil || missing == 0 {
			return 0, err
		}
	}
	if quote.Launchable {
		return missing, nil
	}
	// Now and then the NodePool still gets one NodeClaim, whose events tell the user why it cannot launch.
	probe := availability.Scope{Source: availability.SourceStaticPool, Pool: v1alpha1.RevisionOf(pool)}
	if c.config.Availability.InForce(probe) {
		return 0, nil
	}
	c.config.Availability.Strike(availability.Block{Scope: probe})
	return 1, nil
}

// affordable returns how many such NodeClaims fit under the spend caps together, up to wanted.
func (c *Controller) affordable(ctx context.Context, claim *karpv1.NodeClaim, price float64, wanted int64) (int64, error) {
	// The budgets do not count a NodeClaim until its launch begins, and the cluster state is not synced until it ends.
	allLaunched := c.config.Cluster.Synced(ctx)
	budgets, err := c.config.Ledger.Budgets(ctx)
	switch {
	case err != nil:
		return 0, fmt.Errorf("reading the spend caps, %w", err)
	case !budgets.Capped():
		return wanted, nil
	case !allLaunched:
		return 0, nil
	}
	for fitted := range wanted {
		if refusal := budgets.TakeFor(claim, price); refusal != nil {
			c.config.Ledger.StaticPoolWaits(refusal)
			return fitted, nil
		}
	}
	return wanted, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return watchStaticPools(m, c.config.Cloud).Named(c.Name()).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// watchStaticPools reconciles a static NodePool when it or one of its NodeClaims changes.
func watchStaticPools(m manager.Manager, cloud corecloudprovider.CloudProvider) *builder.Builder {
	ours := builder.WithPredicates(nodepoolutils.IsManagedPredicateFuncs(cloud), nodepoolutils.IsStaticPredicateFuncs())
	toStaticPool := nodepoolutils.NodeClaimEventHandler(nodepoolutils.WithClient(m.GetClient()), nodepoolutils.WithStaticOnly)
	return controllerruntime.NewControllerManagedBy(m).For(&karpv1.NodePool{}, ours).Watches(&karpv1.NodeClaim{}, toStaticPool)
}
