package replacement

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// retryTime bounds the search for another command after one has been refused.
const retryTime = time.Minute

var (
	errNotCheaper = errors.New("the replacement saves too little with the size and the root disk that its pods need")
	errSamePlan   = errors.New("the replacement has the plan of one of the nodes, which could stay instead")
)

type consolidator interface {
	disruption.Method
	disruption.NodePoolTotalsSetter
	IsConsolidated() bool
}

// consolidation wraps one of Karpenter core's consolidation methods, for the nodes that moves do not apply to. It adds what
// core ignores: grown root disks on both the old and the new nodes, soft spread, and the caps on spend.
type consolidation struct {
	consolidator
	*simulator
	// validator is core's.
	validator disruption.Validator

	// These last for one pass.
	totals  poolTotals
	market  *packing.Market
	refused []*disruption.Candidate
	// order has the pass's candidates in the order in which multi-node consolidation takes them.
	order  []*disruption.Candidate
	spread spread
}

func (c *consolidation) SetNodePoolTotals(totals poolTotals) {
	c.totals = totals
	c.consolidator.SetNodePoolTotals(totals)
}

func (c *consolidation) ComputeCommands(
	ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate,
) ([]disruption.Command, error) {
	candidates = lo.Reject(candidates, func(candidate *disruption.Candidate, _ int) bool { return c.movesApply(ctx, candidate) })
	if len(candidates) == 0 || c.IsConsolidated() {
		return nil, nil
	}
	candidates, err := c.begin(ctx, candidates)
	if err != nil {
		return nil, err
	}
	for began := c.Planner.Clock.Now(); c.Planner.Clock.Since(began) < retryTime; {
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

// begin sets up a pass, and returns the candidates as core is to see them.
func (c *consolidation) begin(ctx context.Context, candidates []*disruption.Candidate) ([]*disruption.Candidate, error) {
	var err error
	if c.market, err = c.Planner.Market(ctx); err != nil {
		return nil, err
	}
	c.order = slices.SortedFunc(slices.Values(candidates), func(a, b *disruption.Candidate) int {
		return cmp.Or(cmp.Compare(a.DisruptionCost, b.DisruptionCost), cmp.Compare(a.Name(), b.Name()))
	})
	if err := c.readSpread(ctx); err != nil {
		return nil, err
	}
	if c.spread.apart != nil {
		if candidates, err = c.reload(ctx, c.order); err != nil {
			return nil, err
		}
	}
	correctPrices(c.market, candidates)
	return candidates, nil
}

// readSpread must be called before core simulates, and again after any wait.
func (c *consolidation) readSpread(ctx context.Context) (err error) {
	atOnce := len(c.order)
	if c.ConsolidationType() == disruption.SingleNodeConsolidationType.Name {
		atOnce = 1
	}
	c.spread, err = c.refreshSpread(ctx, c.order, atOnce)
	return err
}

// untried returns the candidates for another try after a command was refused. Core stops at the first command that it
// finds, so without a retry the same refused command would hide all others in every pass.
func untried(candidates, refused []*disruption.Candidate) []*disruption.Candidate {
	// Multi-node consolidation takes as many nodes as only just fit elsewhere, so a smaller group may be accepted.
	if len(refused) > 1 {
		return slices.Clone(refused[:len(refused)*3/4])
	}
	// Single-node consolidation has sorted the candidates in place, and found no command for the NodePool's earlier
	// ones.
	at := slices.Index(candidates, refused[0])
	return lo.Reject(candidates, func(candidate *disruption.Candidate, i int) bool {
		return i <= at && candidate.NodePool.Name == refused[0].NodePool.Name
	})
}

// Validate refuses a command that only seems to save or that a cap on spend forbids, and leaves the rest to core.
func (c *consolidation) Validate(ctx context.Context, command disruption.Command, delay time.Duration) (disruption.Command, error) {
	err := c.checkSaving(ctx, &command)
	if err == nil && len(command.Replacements) > 0 {
		_, _, err = c.repack(ctx, command)
	}
	if err != nil {
		c.refused = command.Candidates
		return disruption.Command{}, disruption.NewValidationError(err)
	}
	if err := sleep(ctx, c.Planner.Clock, delay); err != nil {
		return disruption.Command{}, err
	}
	return c.validateNow(ctx, command)
}

// validateNow has core check that a command still holds.
func (c *consolidation) validateNow(ctx context.Context, command disruption.Command) (disruption.Command, error) {
	if err := c.readSpread(ctx); err != nil {
		return disruption.Command{}, err
	}
	return c.validator.Validate(ctx, command, 0)
}

func (c *consolidation) checkSaving(ctx context.Context, command *disruption.Command) error {
	enlarged := !c.spread.keptBy(c.market, command.Candidates, command.Results)
	if enlarged {
		if err := c.spread.enlarge(c.market, command); err != nil {
			return err
		}
	}
	for _, replacement := range command.Replacements {
		if len(command.Candidates) > 1 && repeatsPlan(replacement, command.Candidates) {
			return errSamePlan
		}
		if !enlarged && !c.market.GrowsDisks(replacement.NodePoolName) {
			continue
		}
		cheaper, ok := c.market.Below(replacement.NodeClaim, command.SourceCost())
		if !ok || !c.worthDisrupting(ctx, command, command.SourceCost()-c.market.Price(cheaper), c.totals) {
			return errNotCheaper
		}
		replacement.InstanceTypeOptions = cheaper.InstanceTypeOptions
	}
	return nil
}

// repeatsPlan reports whether a replacement's first choice is a candidate's own plan, at no lower a price. Core checks
// that by the candidate's price, and so misses it for a node whose grown disk makes it dearer than its offering.
func repeatsPlan(replacement *disruption.Replacement, candidates []*disruption.Candidate) bool {
	first := replacement.InstanceTypeOptions[0]
	offered := first.Offerings.Available().Compatible(replacement.Requirements)
	return len(offered) > 0 && slices.ContainsFunc(candidates, func(candidate *disruption.Candidate) bool {
		own := first.Offerings.Compatible(scheduling.NewLabelRequirements(candidate.Labels()))
		samePlan := candidate.Labels()[corev1.LabelInstanceTypeStable] == first.Name
		return samePlan && len(own) > 0 && own.Cheapest().Price <= offered.Cheapest().Price
	})
}

// replace finishes a command that has a replacement.
func (c *consolidation) replace(ctx context.Context, command disruption.Command) ([]disruption.Command, error) {
	command, plan, err := c.repack(ctx, command)
	if err == nil {
		err = c.commit(ctx, c.Reason(), command, &plan)
	}
	if err != nil {
		log.FromContext(ctx).V(1).Info("dropping a consolidation", "error", err.Error())
		return nil, nil
	}
	return []disruption.Command{command}, nil
}

// repack runs the planner on a command without adding nodes. That only removes GPU plans from a replacement that needs
// none, and keeps the replacement within the spend caps.
func (c *consolidation) repack(ctx context.Context, command disruption.Command) (disruption.Command, packing.Plan, error) {
	plan, err := c.Planner.Repack(ctx, packing.Request{
		Solved: &command.Results, Consolidation: true, NoMoreNodes: true, Replaces: claimNames(command.Candidates),
	})
	if err != nil {
		return command, plan, err
	}
	if !packing.CanDrain(nodeNames(command.Candidates), plan.Chosen.Results) {
		return command, plan, errCannotDrain
	}
	results, cheaper := c.market.CheaperThan(plan.Chosen, command.SourceCost())
	if cheaper && plan.Changed && len(results.NewNodeClaims) <= 1 && c.spread.keptBy(c.market, command.Candidates, results) {
		command = withResults(command, results)
	} else {
		plan.Chosen = plan.Core
		plan.Changed = false
	}
	budget, err := c.Planner.SpendBudget(ctx)
	if err != nil {
		return command, plan, err
	}
	command, err = paidFor(budget, command)
	return command, plan, err
}
