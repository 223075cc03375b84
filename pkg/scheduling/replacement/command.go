package replacement

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

var errCannotDrain = errors.New("a pod of the node would have no ready node to go to")

type poolTotals = map[string]disruption.NodePoolTotals

func correctPrices(market *packing.Market, candidates []*disruption.Candidate) {
	for _, candidate := range candidates {
		candidate.Price = market.Corrected(candidate.NodeClaim, candidate.Price)
	}
}

func stateNodes(candidates []*disruption.Candidate) state.StateNodes {
	return lo.Map(candidates, func(candidate *disruption.Candidate, _ int) *state.StateNode { return candidate.StateNode })
}

func claimNames(candidates []*disruption.Candidate) []string {
	return lo.Map(candidates, func(candidate *disruption.Candidate, _ int) string { return candidate.NodeClaim.Name })
}

// commit must be called for a command that is about to be carried out, with the plan that its replacements came from.
func (c *Config) commit(ctx context.Context, reason karpv1.DisruptionReason, command disruption.Command, plan *packing.Plan) error {
	if err := c.Planner.Commit(ctx, plan); err != nil {
		return err
	}
	purchase.RecordReplacements(reason, command, plan)
	return nil
}

// paidFor returns the command with replacements that name their predecessors, or the error of a cap that refuses them.
func paidFor(budget *packing.SpendBudget, command disruption.Command) (disruption.Command, error) {
	claims := lo.Map(command.Replacements, func(replacement *disruption.Replacement, _ int) *scheduler.NodeClaim {
		return replacement.NodeClaim
	})
	paid, err := budget.Pay(claims, claimNames(command.Candidates))
	results := command.Results
	results.NewNodeClaims = paid
	return withResults(command, results), err
}

func withResults(command disruption.Command, results scheduler.Results) disruption.Command {
	command.Results = results
	command.Replacements = lo.Map(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) *disruption.Replacement {
		return &disruption.Replacement{NodeClaim: claim}
	})
	return command
}

func runsOn(pod *corev1.Pod, candidates []*disruption.Candidate) bool {
	return slices.ContainsFunc(candidates, func(candidate *disruption.Candidate) bool { return candidate.Node.Name == pod.Spec.NodeName })
}

// worthDisrupting applies the Balanced policy of the candidates' NodePools, if they have it, to a saving.
func (c *Config) worthDisrupting(ctx context.Context, command *disruption.Command, saving float64, totals poolTotals) bool {
	// For a command without replacements, Karpenter core takes the candidates' price as the saving. So their prices are
	// scaled to add up to the real saving.
	scaled := lo.Map(command.Candidates, func(candidate *disruption.Candidate, _ int) *disruption.Candidate {
		copied := *candidate
		copied.Price *= saving / command.SourceCost()
		return &copied
	})
	approved, _ := disruption.NewBalancedEvaluator(totals, c.Recorder).ApproveCommand(ctx, disruption.Command{Candidates: scaled})
	return approved
}

func sleep(ctx context.Context, clk clock.Clock, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-clk.After(duration):
		return nil
	}
}
