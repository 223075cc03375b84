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

const (
	// retryTime bounds the search for another command after one has been refused.
	retryTime = time.Minute
	// strandedWeight counts a node for stranded pods at more than its price. They wait for it, and it starts a new hour.
	strandedWeight = 1.5
)

var (
	errNotCheaper = errors.New("the replacement saves too little with the root disk that its pods need")
	errStrands    = errors.New("kube-scheduler would probably leave pods over, and their node would undo the saving")
)

var simulation = []scheduler.Options{scheduler.IsConsolidationSimulation}

type consolidator interface {
	disruption.Method
	disruption.NodePoolTotalsSetter
}

// consolidation is one of core's methods, with what core does not price: grown root disks on both sides of a
// replacement, and the pods that kube-scheduler would leave over.
type consolidation struct {
	consolidator
	validator disruption.Validator
	planner   *packing.Planner
	split     *split

	// These last for one pass.
	totals  poolTotals
	market  *packing.Market
	refused []*disruption.Candidate
}

func (c *consolidation) SetNodePoolTotals(totals poolTotals) {
	c.totals = totals
	c.consolidator.SetNodePoolTotals(totals)
	c.split.SetNodePoolTotals(totals)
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
		switch {
		case c.refused != nil:
			candidates = untried(candidates, c.refused)
		case err != nil || len(commands) != 1 || len(commands[0].Replacements) == 0:
			return commands, err
		default:
			return c.replace(ctx, commands[0])
		}
	}
	return nil, nil
}

// untried returns the candidates for another try. Core stops at its first command, so the same refusal would hide all
// others in every pass.
func untried(candidates, refused []*disruption.Candidate) []*disruption.Candidate {
	// Of several nodes core takes as many as just fit, so fewer may do.
	if len(refused) > 1 {
		return slices.Clone(refused[:len(refused)*3/4])
	}
	// It has sorted the candidates in place, and found nothing for the NodePool's earlier ones.
	at := slices.Index(candidates, refused[0])
	return lo.Reject(candidates, func(candidate *disruption.Candidate, i int) bool {
		return i <= at && candidate.NodePool.Name == refused[0].NodePool.Name
	})
}

// Validate refuses a command that only seems to save, and leaves the rest to core's validator.
func (c *consolidation) Validate(ctx context.Context, command disruption.Command, delay time.Duration) (disruption.Command, error) {
	if err := c.checkSaving(ctx, &command); err != nil {
		c.refused = command.Candidates
		return disruption.Command{}, disruption.NewValidationError(err)
	}
	return c.validator.Validate(ctx, command, delay)
}

func (c *consolidation) checkSaving(ctx context.Context, command *disruption.Command) error {
	for _, replacement := range command.Replacements {
		if !c.market.GrowsDisks(replacement.NodePoolName) {
			continue
		}
		cheaper, ok := c.market.Below(replacement.NodeClaim, command.SourceCost())
		if !ok || !worthDisrupting(ctx, command, command.SourceCost()-c.market.Price(cheaper), c.totals) {
			return errNotCheaper
		}
		replacement.InstanceTypeOptions = cheaper.InstanceTypeOptions
	}
	if stranded := c.market.StrandedPrice(stateNodes(command.Candidates), command.Results); stranded > 0 &&
		strandedWeight*stranded >= command.SourceCost()-c.market.Priced(command.Results).Price {
		return errStrands
	}
	return nil
}

// replace prefers a split to core's one replacement, which would only be split in its turn.
func (c *consolidation) replace(ctx context.Context, command disruption.Command) ([]disruption.Command, error) {
	if c.split.allowsTogether(ctx, command.Candidates) {
		if several, _, worthwhile := c.split.propose(ctx, c.market, command.Candidates); worthwhile && len(several.Replacements) > 1 {
			return c.split.validate(ctx, command.Candidates)
		}
		// Planning has taken time since core's last look at the nodes.
		if _, err := c.validator.Validate(ctx, command, 0); err != nil {
			return nil, lo.Ternary(disruption.IsValidationError(err), nil, err)
		}
	}
	// This only keeps a GPU plan out of a replacement that has no use for one.
	plan := c.planner.Repack(ctx, packing.Batch{Core: command.Results, Options: simulation, NoMoreNodes: true})
	if !canDrain(command.Candidates, plan.Chosen.Results) {
		return nil, nil
	}
	if results, ok := cheaperThan(c.market, plan.Chosen, command.SourceCost()); ok && plan.Changed {
		command = withResults(command, results)
	} else {
		plan.Chosen, plan.Changed = plan.Core, false
	}
	c.planner.Commit(ctx, &plan)
	return []disruption.Command{command}, nil
}
