package packing

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

// Request says what to plan for. Plan changes nothing in it.
type Request struct {
	// Pods need a node. Those that have one are taken to be leaving it.
	Pods []*corev1.Pod
	// Solved is a result that core's disruption methods have already worked out. If it is set, its pods and nodes are
	// used in place of Pods, Without and Full.
	Solved *scheduler.Results

	// Without holds the provider IDs of nodes to leave out. They take no pods, and do not count against limits.
	Without sets.Set[string]
	// FreeQuota also treats the servers of those nodes as deleted, so that their share of the account's quotas is free.
	FreeQuota bool
	// Full selects nodes that take no more pods. They still count against limits, and their pods for spread and affinity.
	Full func(*state.StateNode) bool
	// Pool, if set, is the only NodePool that may buy nodes.
	Pool   string
	Ignore Ignore

	Packing Packing
	// PodsWait is true for pending pods, for which their nodes are reserved. It is false for the pods of a node that is
	// drained only once all its replacements are open, which kube-scheduler places as it likes.
	PodsWait bool
	// Ahead lets a NodePool that is growing buy room for the pods that will come next.
	Ahead bool
	// FreeLimits looks for a Shortage, and may leave the account's last address to its Merge. It is for the pending pods.
	FreeLimits bool
	// Consolidation keeps running pods off the nodes whose consolidateAfter has not passed. Such a plan may fail with
	// ErrNearQuota.
	Consolidation bool
	// NoMoreNodes forbids buying more nodes than core would.
	NoMoreNodes bool
	// Replaces names the running NodeClaims that are deleted once the new ones are ready.
	Replaces []string

	Budget Budget
	// Workers is how many goroutines core's scheduler may use. With 0 it follows core's settings.
	Workers int
	// Log gets what core's scheduler logs while it first solves for the pods. The zero value discards that.
	Log logr.Logger
}

// Ignore names the constraints that a plan leaves out.
type Ignore struct {
	// Limits are those of NodePools, and Caps those on spend.
	Limits, Caps bool
	// Quotas are those of the account, and the limit on the cluster's nodes.
	Quotas bool
	// Availability makes every offering available, whatever its stock, quota or past failures.
	Availability bool
	DaemonSets   bool
}

// Packing says which NodePools are packed for price.
type Packing int

const (
	// PackByClass follows the packing.mode of each NodePool's class.
	PackByClass Packing = iota
	// PackAll treats every class as if its mode were Cheapest.
	PackAll
	// PackNone keeps the NodeClaims of core's scheduler as they are.
	PackNone
)

// Budget is the real time that each part of a plan may take. Zero is no limit, which makes the answer independent of
// the machine's speed.
type Budget struct {
	// Solve bounds core's scheduler, after which the plan is for the pods that it has got to.
	Solve time.Duration
	// Search bounds the search for a cheaper fleet, and again that for the part of it that the spend caps allow. The best
	// fleet so far is then checked and used.
	Search time.Duration
}

// Plan is the fleet to buy, with the one that Karpenter core would buy.
type Plan struct {
	Chosen, Core Fleet
	// Changed is false if Chosen is core's own result.
	Changed bool
	// Partial is true if core's scheduler ran out of time. The pods that it did not get to have neither a place nor an
	// error.
	Partial bool
	// Events are those that core's scheduler would have published about NodePools.
	Events []events.Event
	// Fallback, if set, says why some of core's NodeClaims were kept without a search for cheaper ones.
	Fallback error
	// Shortage is nil unless the request has FreeLimits, and pods wait for a quota or a limit.
	Shortage *Shortage
	// WokeAt has the time at which each NodePool last woke. It is zero for one that never sleeps.
	WokeAt map[string]time.Time

	market     *Market
	freeLimits bool
	searched   bool
	searchTime time.Duration
}

// Servers returns what the chosen fleet's NodeClaims would launch.
func (p *Plan) Servers() []Server {
	return lo.FilterMap(p.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) (Server, bool) { return p.market.Server(claim) })
}

// InPool returns the parts of the chosen fleet and of core's that one NodePool buys.
func (p *Plan) InPool(name string) (chosen, core Fleet) {
	part := func(fleet Fleet) Fleet {
		own := lo.Filter(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool { return claim.NodePoolName == name })
		if len(own) == len(fleet.NewNodeClaims) {
			return fleet
		}
		return p.market.Priced(scheduler.Results{NewNodeClaims: own})
	}
	return part(p.Chosen), part(p.Core)
}

// Fleet is a result of scheduling, with the hourly price of its new nodes.
type Fleet struct {
	scheduler.Results
	Price float64
}

// planning is one call of Plan.
type planning struct {
	*Snapshot
	Request
	// market is the snapshot's, with the changes that the request asks for.
	market *Market
}

// Plan returns what would be bought for a request. It reads only the snapshot, and changes nothing. The one trace that it
// leaves is in the metrics that core's scheduler keeps of its own work, under the controller name in ctx.
//
// It fails if ctx ends, or if core's scheduler cannot run, as with provisioning.ErrNodePoolsNotFound. If the search for a
// cheaper fleet fails, core's is used. Each pod that a spend cap leaves out gets a *spend.CapError.
func (s *Snapshot) Plan(ctx context.Context, request Request) (plan Plan, err error) {
	ctx = coreoptions.ToContext(log.IntoContext(ctx, logging.NopLogger), s.settings)
	err = catchPanic(func() (err error) {
		plan, err = s.realPodsFirst(ctx, request)
		return err
	})
	return plan, err
}

// plan takes the pods' rules as they are.
func (s *Snapshot) plan(ctx context.Context, request Request) (Plan, error) {
	p := &planning{Snapshot: s, Request: request, market: s.marketFor(&request)}
	plan := Plan{market: p.market}
	plan.WokeAt = lo.MapValues(p.market.pools, func(pool *pool, _ string) time.Time { return timetable.Of(pool).Next(s.taken).Start })
	if err := p.solveFirst(ctx, &plan); err != nil {
		return Plan{}, err
	}
	plan.Core = p.market.Priced(plan.Core.Results)
	plan.Chosen = plan.Core
	needsNodes := len(plan.Core.NewNodeClaims) > 0 || len(plan.Core.PodErrors) > 0
	if needsNodes && request.Packing != PackNone {
		began := s.clock.Now()
		plan.Fallback = catchPanic(func() error { return p.findCheaper(ctx, &plan) })
		plan.searched = true
		plan.searchTime = s.clock.Since(began)
	}
	if request.Ahead && !plan.Partial {
		// Pending pods get their nodes even if this fails.
		plan.Fallback = cmp.Or(plan.Fallback, catchPanic(func() error { return p.buyAhead(ctx, &plan) }))
	}
	if !request.Ignore.Caps && s.budgets != nil && len(plan.Chosen.NewNodeClaims) > 0 {
		p.holdToCaps(ctx, &plan)
	}
	if err := p.fitToQuotas(ctx, &plan); err != nil {
		return Plan{}, err
	}
	if err := ctx.Err(); err != nil {
		return Plan{}, err
	}
	return plan, nil
}

// findCheaper replaces the plan's chosen fleet if it finds a better one. It may do so and still return an error, if time
// ran out before it got to every NodePool.
func (p *planning) findCheaper(ctx context.Context, plan *Plan) error {
	limit, cancel := withBudget(ctx, p.Budget.Search)
	defer cancel()
	s := &search{planning: p, core: plan.Core}
	fleet, found, err := s.run(ctx, limit)
	if found {
		plan.Chosen = fleet
		plan.Changed = true
	}
	return err
}

func withBudget(ctx context.Context, budget time.Duration) (context.Context, context.CancelFunc) {
	if budget == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, budget)
}

// catchPanic turns a panic into an error, so that a bug in packing does not keep pods from getting nodes.
func catchPanic(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("planning failed: %v\n%s", cause, debug.Stack())
		}
	}()
	return step()
}
