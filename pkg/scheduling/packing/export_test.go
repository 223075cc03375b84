package packing

import (
	"context"

	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
)

// SearchUntil looks for a cheaper fleet than core's until limit ends, which a test can time exactly.
func (s *Snapshot) SearchUntil(ctx, limit context.Context, core Fleet) (Fleet, bool, error) {
	return (&search{planning: &planning{Snapshot: s, market: s.market}, core: core}).run(ctx, limit)
}

// SolveUntil runs core's scheduler until limit ends.
func (s *Snapshot) SolveUntil(limit context.Context, request Request) (plan Plan, err error) {
	err = (&planning{Snapshot: s, Request: request, market: s.market}).solveFirst(limit, &plan)
	return plan, err
}

// StrandedPrice is that of a move that drains some nodes into a result.
func (s *Snapshot) StrandedPrice(drained state.StateNodes, results scheduler.Results) float64 {
	return s.strandedPrice(drained, results)
}
