package replacement

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// merge moves pods onto fewer nodes while other pods wait for a limit on the number of servers. Karpenter core treats it
// as consolidation. Since pods wait, it need not save money, and it waits neither for consolidateAfter nor for validation.
type merge struct{ *simulator }

func (merge) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonUnderutilized }
func (merge) Class() string                   { return disruption.GracefulDisruptionClass }
func (merge) ConsolidationType() string       { return "merge" }

// ShouldDisrupt accepts every node while a merge is wanted, because the planner chooses among them.
func (m merge) ShouldDisrupt(context.Context, *disruption.Candidate) bool {
	return lo.FromPtr(m.Planner.Shortage()).Merge != nil
}

func (m merge) ComputeCommands(ctx context.Context, budgets map[string]int, all ...*disruption.Candidate) ([]disruption.Command, error) {
	view, err := m.look(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := view.Plan(ctx, packing.Request{Pods: view.pods, PodsWait: true, FreeLimits: true, Budget: m.Planner.Budget()})
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not simulate a merge", "error", err.Error())
		return nil, nil
	}
	m.Planner.Observe(ctx, plan)
	wanted := lo.FromPtr(plan.Shortage).Merge
	if wanted == nil {
		return nil, nil
	}
	// A node is no candidate until its paid hour has let go of it, which takes a moment.
	group := lo.Filter(all, func(candidate *disruption.Candidate, _ int) bool {
		return slices.Contains(wanted.Nodes, candidate.Name())
	})
	if len(group) < len(wanted.Nodes) || budgets[group[0].NodePool.Name] < len(group) {
		return nil, nil
	}
	correctPrices(view.Market(), group)
	command := withResults(disruption.Command{Candidates: group}, wanted.Plan.Chosen.Results)
	if err := m.commit(ctx, m.Reason(), command, &wanted.Plan); err != nil {
		log.FromContext(ctx).V(1).Info("dropping a merge", "error", err.Error())
		return nil, nil
	}
	log.FromContext(ctx).Info("merging nodes for waiting pods", "nodes", wanted.Nodes, "limit", plan.Shortage.Limit.Description)
	return []disruption.Command{command}, nil
}
