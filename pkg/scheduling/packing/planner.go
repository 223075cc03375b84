// Package packing turns what Karpenter core would buy for a batch of pods into a cheaper set of NodeClaims.
//
// Core's scheduler first decides which pods need new nodes, and in which NodePool and zone: that is the outline.
// binpack then regroups each pool's pods for price, and core's scheduler checks every pod on its new NodeClaim.
// Nothing here changes the cluster.
package packing

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// The reasons for which core's own result is used.
const (
	fallbackTimeout  = "timeout"
	fallbackRejected = "rejected"
	fallbackError    = "error"
)

// rounding is below any real difference between two prices.
const rounding = 1e-9

// LeastSplitSaving is the share of the old nodes' price that a split must save.
const LeastSplitSaving = 0.1

// Config sets up a Planner.
type Config struct {
	// Kube reads from the manager's cache.
	Kube client.Client
	// Cloud must have any NodeOverlays applied.
	Cloud         cloudprovider.CloudProvider
	Cluster       *state.Cluster
	Clock         clock.Clock
	InstanceTypes *instancetype.Provider
	// NodeLimit counts as one more quota, on all of the cluster's nodes. 0 is no limit.
	NodeLimit int
	// ClusterCap is the cluster's cap on spend. Those of NodePools are read from their annotations.
	ClusterCap spend.Cap
	// Ledger adds the launches under way, and has the cluster's cap itself. It is nil outside the controller.
	Ledger *spend.Ledger
	// Devices is nil while core ignores dynamic resource allocation.
	Devices *deviceallocation.Controller
	// Scheduling and IgnorePreferences repeat what core's settings tell its scheduler.
	Scheduling        []scheduler.Options
	IgnorePreferences bool
	// Timeout bounds the search for a cheaper fleet, and again that for the part of it that a cap on spend allows.
	Timeout time.Duration
}

// Planner is safe for concurrent use.
type Planner struct {
	Config
	booting booting
}

// NewPlanner returns a Planner.
func NewPlanner(config Config) *Planner {
	for _, reason := range []string{fallbackTimeout, fallbackRejected, fallbackError} {
		metrics.PackingFallbacks.WithLabelValues(reason)
	}
	return &Planner{Config: config, booting: booting{fleets: map[string]bootingFleet{}}}
}

// Batch is a purchase that core has worked out.
type Batch struct {
	Core scheduler.Results
	// Options are those that core's scheduler had beyond Config.Scheduling.
	Options []scheduler.Options
	// PodsWait is true for pending pods, which are bound to each node as soon as it is ready. It is false for the pods
	// of a node that is drained only once all its replacements are ready.
	PodsWait bool
	// NoMoreNodes forbids buying more nodes than core would.
	NoMoreNodes bool
	// Replaces names the running NodeClaims that are deleted once the purchase is ready.
	Replaces []string
}

// Fleet is a result of scheduling, with the hourly price of its new nodes.
type Fleet struct {
	scheduler.Results
	Price float64
	// Expected adds the likely price of nodes for pods that kube-scheduler leaves over, as it does not follow the plan.
	Expected float64
}

// Plan is the fleet that the planner chose, with the one that Karpenter core would buy.
type Plan struct {
	Chosen, Core Fleet
	// Changed is false if Chosen is core's own result.
	Changed bool
}

// Repack looks for a cheaper fleet than core's. It never fails: if time runs out or anything goes wrong, it uses
// core's. Either fleet is then cut down to the spend caps, and each pod that is left out gets a *spend.CapError.
func (p *Planner) Repack(ctx context.Context, batch Batch) Plan {
	plan := p.cheapestPlan(ctx, batch)
	if len(plan.Chosen.NewNodeClaims) > 0 {
		p.holdToCaps(ctx, batch, &plan)
	}
	return plan
}

func (p *Planner) cheapestPlan(ctx context.Context, batch Batch) (plan Plan) {
	if batch.PodsWait {
		batch.Core, plan.Changed = p.booting.without(batch.Core, p.Clock.Now())
	}
	plan.Core = Fleet{Results: batch.Core}
	plan.Chosen = plan.Core
	if len(batch.Core.NewNodeClaims) == 0 && len(batch.Core.PodErrors) == 0 {
		return plan
	}
	defer func(began time.Time) {
		if cause := recover(); cause != nil {
			p.FallBack(ctx, fmt.Errorf("%v\n%s", cause, debug.Stack()))
		}
		metrics.PackingDuration.Observe(time.Since(began).Seconds())
	}(time.Now())
	market, err := p.Market(ctx)
	if err != nil {
		p.FallBack(ctx, err)
		return plan
	}
	plan.Core = market.Priced(batch.Core)
	plan.Chosen = plan.Core
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	chosen, found, err := (&search{Planner: p, Batch: batch, market: market, core: plan.Core}).run(ctx)
	if err = lo.CoalesceOrEmpty(ctx.Err(), err); err != nil {
		p.FallBack(ctx, err)
	} else if found {
		plan.Chosen, plan.Changed = chosen, true
	}
	return plan
}

// LeavesReserve reports whether a quarter of each quota would stay free after a purchase.
func (p *Planner) LeavesReserve(ctx context.Context, market *Market, claims []*scheduler.NodeClaim) bool {
	free, err := p.room(ctx)
	return err == nil && market.usage(claims).Within(free.BeyondReserve)
}

// FallBack logs and counts a failure after which core's own result is used.
func (*Planner) FallBack(ctx context.Context, err error) {
	reason := fallbackError
	switch {
	case errors.Is(err, context.Canceled):
		return
	case errors.Is(err, context.DeadlineExceeded):
		reason = fallbackTimeout
	case errors.Is(err, errRejected):
		reason = fallbackRejected
	}
	metrics.PackingFallbacks.WithLabelValues(reason).Inc()
	log.FromContext(ctx).Info("using Karpenter's own packing for this batch", "reason", reason, "error", err.Error())
}

// Commit must be called for a plan that is about to be bought. It remembers the fleet while that boots, and records its
// price for the NodeClaims, the log and the metrics.
func (p *Planner) Commit(ctx context.Context, plan *Plan) {
	if len(plan.Chosen.NewNodeClaims) == 0 {
		return
	}
	purchase.Planned(ctx, plan.Chosen.NewNodeClaims, plan.Chosen.Price, plan.Core.NewNodeClaims, plan.Core.Price)
	p.booting.remember(plan, p.Clock.Now())
	metrics.PackingPrice.WithLabelValues("chosen").Set(plan.Chosen.Price)
	metrics.PackingPrice.WithLabelValues("core").Set(plan.Core.Price)
	short := func(price float64) float64 { return math.Round(price*1e4) / 1e4 }
	log.FromContext(ctx).Info("planned a fleet",
		"pods", len(podsOnClaims(plan.Chosen.NewNodeClaims)), "nodes", len(plan.Chosen.NewNodeClaims), "price", short(plan.Chosen.Price),
		"core-pods", len(podsOnClaims(plan.Core.NewNodeClaims)), "core-nodes", len(plan.Core.NewNodeClaims), "core-price", short(plan.Core.Price),
		"currency", p.InstanceTypes.Currency())
}
