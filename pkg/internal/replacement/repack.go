package replacement

import (
	"context"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing"
)

// repacking lets drift or repair choose the node to replace, and has the planner choose what replaces it.
type repacking struct {
	disruption.Method
	planner *packing.Planner
}

func (r *repacking) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	commands, err := r.Method.ComputeCommands(ctx, budgets, candidates...)
	return lo.FilterMap(commands, func(command disruption.Command, _ int) (disruption.Command, bool) {
		if len(command.Replacements) == 0 || command.Replacements[0].IsStaticNodeClaim {
			return command, true
		}
		plan := r.planner.Repack(ctx, packing.Batch{Core: command.Results})
		if !canDrain(command.Candidates, plan.Chosen.Results) {
			return command, false
		}
		r.planner.Commit(ctx, &plan)
		return withResults(command, plan.Chosen.Results), true
	}), err
}
