package why

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// plannedMove says what becomes of a node that stays for now: the move at the end of its hour, or the use for its room.
func (s *nodeExplainer) plannedMove(ctx context.Context, candidate *disruption.Candidate) (Reason, bool, error) {
	if candidate == nil || s.cause() != karpv1.DisruptionReasonUnderutilized {
		return Reason{}, false, nil
	}
	snapshot, err := s.World.Snapshot(ctx)
	if err != nil {
		return Reason{}, false, err
	}
	move, err := snapshot.Foresee(ctx, s.pool.Name, s.node.Name, s.World.Budget())
	if err != nil {
		return Reason{}, false, ignoreNoPools(err)
	}
	if move == nil {
		kept := because(KeepsRoom, "it holds the surge of rolling updates, and stays while one of that size comes at least every hour").
			fixedBy("to do without it, let the Deployments update with a maxUnavailable above 0")
		return kept, snapshot.KeptForRollouts(s.pool.Name, s.node.Name), nil
	}
	at := move.Nodes[0].At
	// A move that is due, and that the disruption methods did not make, was refused by the NodePool's policy.
	if !at.After(s.World.Clock.Now()) {
		return Reason{}, false, nil
	}
	how := "its pods fit on other nodes"
	if claims := move.Plan.Chosen.NewNodeClaims; len(claims) > 0 {
		bought, _, err := s.describeServers(ctx, claims)
		if err != nil {
			return Reason{}, false, err
		}
		how = "it would be replaced by " + bought
	}
	others := lo.FilterMap(move.Nodes, func(node packing.Leaving, _ int) (string, bool) { return node.Name, node.Name != s.node.Name })
	if len(others) > 0 {
		how = "together with " + listed(others) + ", " + how
	}
	proviso := "the load stays as it is"
	if s.pool.Spec.Disruption.ConsolidationPolicy.IsBalanced() {
		proviso += " and the Balanced policy agrees"
	}
	return because(MovePlanned, "its hour is already billed, so if %s it goes at %s: %s, which saves %s",
		proviso, s.when(at), how, s.hourly(move.Saving)), true, nil
}

// roomLeft explains a purchase that was larger than its pods needed.
func roomLeft(room *packing.Room, currency string) string {
	switch room.For {
	case packing.ForGrowth:
		return fmt.Sprintf(". The NodePool was growing, so it bought the best value for its %s, and left room for more; "+
			"the waiting pods alone would have cost %s", advice.Count(int(room.Load.Pods), "pod"), hourly(room.InPlaceOf, currency))
	case packing.ForMove:
		return ". It has room for the pods of more nodes, which go as their paid hours end"
	case packing.ForEvacuation:
		return ". Those nodes were being evacuated, one at a time"
	default:
		return ". The pods were the surge of a rolling update, so it is kept for the next one"
	}
}
