package bill

import (
	"fmt"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// steps lists what the user must change, or wait for, for the NodePool to get the saving.
func (p *runningPool) steps(s *Saving, clk clock.Clock) []string {
	var steps []string
	disruption, settings := p.Spec.Disruption, p.class.Spec.Packing
	if disruption.ConsolidateAfter.Duration == nil {
		steps = append(steps, "set the NodePool's disruption.consolidateAfter to a time such as 0s, in place of Never")
	}
	onlyEmpty := lo.EveryBy(p.movable, func(c candidate) bool { return len(c.pods) == 0 })
	if disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty && !onlyEmpty {
		steps = append(steps, "set the NodePool's disruption.consolidationPolicy to WhenEmptyOrUnderutilized")
	}
	reason := karpv1.DisruptionReasonUnderutilized
	if onlyEmpty {
		reason = karpv1.DisruptionReasonEmpty
	}
	if p.MustGetAllowedDisruptions(clk, len(p.movable)+len(p.staying), reason) == 0 {
		step := fmt.Sprintf("let the NodePool's disruption.budgets allow a node for the reason %s", reason)
		if _, err := p.GetAllowedDisruptionsByReason(clk, 0, reason); err != nil {
			step = "correct the schedule in the NodePool's disruption.budgets that cannot be read; `controller check` names it"
		}
		steps = append(steps, step)
	}
	// Consolidation by itself removes nodes, and buys at most one in their place.
	splits := lo.Sum(lo.MapToSlice(s.To, func(plan string, count int) int { return max(count-s.From[plan], 0) })) > 1
	if splits && !settings.Cheapest() {
		steps = append(steps, fmt.Sprintf("set packing.mode to %s in NodeClass %s", v1alpha1.PackingCheapest, p.class.Name))
	}
	if splits && !settings.Split {
		steps = append(steps, "set packing.split to true in NodeClass "+p.class.Name)
	}
	slight := s.Cost.Hourly < packing.LeastSaving*lo.SumBy(p.movable, func(c candidate) float64 { return c.Hourly })
	if slight && len(s.To) > 0 && settings.Cheapest() {
		steps = append(steps, "wait for expiry or drift to replace the nodes that a move would make less than 10% cheaper")
	}
	if p.spentQuota != "" && len(s.To) > 0 {
		steps = append(steps, "free or raise the account's quota of "+p.spentQuota+", as a new node is bought before the old ones go")
	}
	if len(steps) == 0 {
		steps = append(steps, "wait for consolidation, which goes at the pace of consolidateAfter, the budgets and the paid hour")
	}
	for _, other := range s.OtherPools {
		steps = append(steps, "let its pods move to NodePool "+other+", which would buy some of the new nodes")
	}
	return steps
}
