package packing

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
)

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
func (s *Snapshot) Plan(ctx context.Context, request Request) (Plan, error) {
	ctx = coreoptions.ToContext(log.IntoContext(ctx, logging.NopLogger), s.settings)
	p := &planning{Snapshot: s, Request: request, market: s.market.changedFor(&request)}
	var plan Plan
	if err := catchPanic(func() error { return p.solveFirst(ctx, &plan) }); err != nil {
		return Plan{}, err
	}
	if request.PodsWait && !request.Ignore.Booting {
		plan.Core.Results, plan.Changed = s.booting.dropNeedless(plan.Core.Results)
	}
	plan.Core = p.market.Priced(plan.Core.Results)
	plan.Chosen = plan.Core
	if request.Packing != PackNone && needsNodes(plan.Core.Results) {
		began := s.clock.Now()
		plan.Fallback = catchPanic(func() error { return p.findCheaper(ctx, &plan) })
		plan.searched = true
		plan.searchTime = s.clock.Since(began)
	}
	if !request.Ignore.Caps && s.budgets != nil && len(plan.Chosen.NewNodeClaims) > 0 {
		if err := catchPanic(func() error { p.holdToCaps(ctx, &plan); return nil }); err != nil {
			return Plan{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return Plan{}, err
	}
	return plan, nil
}

func needsNodes(results scheduler.Results) bool {
	return len(results.NewNodeClaims) > 0 || len(results.PodErrors) > 0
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
