package replacement

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing"
)

// retryTime bounds the search for another command after one has proved too dear.
const retryTime = time.Minute

var errNotCheaper = errors.New("the replacement saves too little with the root disk that its pods need")

var simulation = []scheduler.Options{scheduler.IsConsolidationSimulation}

type consolidator interface {
	disruption.Method
	disruption.NodePoolTotalsSetter
}

// consolidation is one of core's methods, with grown root disks priced on both sides of a replacement.
type consolidation struct {
	consolidator
	validator disruption.Validator
	planner   *packing.Planner

	// These last for one pass.
	totals  map[string]disruption.NodePoolTotals
	market  *packing.Market
	refused *disruption.Candidate
}

func (c *consolidation) SetNodePoolTotals(totals map[string]disruption.NodePoolTotals) {
	c.totals = totals
	c.consolidator.SetNodePoolTotals(totals)
}

func (c *consolidation) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	var err error
	if c.market, err = c.planner.Market(ctx); err != nil {
		return nil, err
	}
	addGrowth(c.market, candidates)
	for began := c.planner.Clock.Now(); c.planner.Clock.Since(began) < retryTime; {
		c.refused = nil
		commands, err := c.consolidator.ComputeCommands(ctx, maps.Clone(budgets), candidates...)
		if c.refused == nil {
			return lo.FilterMap(commands, func(command disruption.Command, _ int) (disruption.Command, bool) { return c.repack(ctx, command) }), err
		}
		// Core stops at its first command, so the same refusal would hide all later candidates in every pass. It
		// goes through a NodePool in order of SavingsRatio, and has found nothing for the earlier ones.
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(candidate *disruption.Candidate) bool {
			return candidate == c.refused || (candidate.NodePool.Name == c.refused.NodePool.Name && candidate.SavingsRatio() > c.refused.SavingsRatio())
		})
	}
	return nil, nil
}

// Validate refuses a replacement that only looks cheaper, and leaves the rest to core's validator.
func (c *consolidation) Validate(ctx context.Context, command disruption.Command, delay time.Duration) (disruption.Command, error) {
	for _, replacement := range command.Replacements {
		if replacement.Spec.Resources.Requests.StorageEphemeral().IsZero() {
			continue
		}
		cheaper, ok := c.market.Below(replacement.NodeClaim, command.SourceCost())
		if !ok || !worthDisrupting(ctx, &command, command.SourceCost()-c.market.Price(cheaper), c.totals) {
			c.refused = command.Candidates[0]
			return disruption.Command{}, disruption.NewValidationError(errNotCheaper)
		}
		replacement.InstanceTypeOptions = cheaper.InstanceTypeOptions
	}
	return c.validator.Validate(ctx, command, delay)
}

// repack keeps a GPU plan out of a replacement that has no use for one. With splitting on, it may also buy several
// nodes in place of core's one.
func (c *consolidation) repack(ctx context.Context, command disruption.Command) (disruption.Command, bool) {
	if len(command.Replacements) == 0 {
		return command, true
	}
	several := lo.EveryBy(command.Candidates, func(candidate *disruption.Candidate) bool { return splits(ctx, c.planner.Kube, candidate) })
	plan := c.planner.Repack(ctx, packing.Batch{Core: command.Results, Options: simulation, NoMoreNodes: !several})
	if !canDrain(command.Candidates, plan.Chosen.Results) {
		return command, false
	}
	if results, ok := cheaperThan(c.market, plan.Chosen, command.SourceCost()); ok && plan.Changed {
		command = withResults(command, results)
	} else {
		plan.Chosen, plan.Changed = plan.Core, false
	}
	c.planner.Commit(ctx, &plan)
	return command, true
}
