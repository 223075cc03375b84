package packing

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

// regrouping is the part of a result that one NodePool may pack anew.
type regrouping struct {
	pool   *pool
	claims []*scheduler.NodeClaim
	pods   map[types.UID]*podInfo
	// others is what the rest of the fleet takes of the account's quotas.
	others quota.Amounts
	// limits is what is left of the NodePool's limits for these pods.
	limits corev1.ResourceList
}

type regrouped struct {
	drafts []draft
	usage  quota.Amounts
}

// mayRegroup is false where only core's own scheduler knows enough: for devices, and for minValues that it relaxed.
func (s *search) mayRegroup(p *pool, claim *scheduler.NodeClaim) bool {
	relaxed := claim.Annotations[karpv1.NodeClaimMinValuesRelaxedAnnotationKey] == "true"
	return s.packsForPrice(p) && !relaxed && !slices.ContainsFunc(claim.Pods, podutils.HasDRARequirements)
}

// regroup returns a better grouping than core's, or nil. If ctx ends, it returns the best that it has found by then.
func (s *search) regroup(ctx context.Context, r *regrouping) (*regrouped, error) {
	// A single node has the cheapest plan already.
	if len(podsOnClaims(r.claims)) < 2 || (s.NoMoreNodes && len(r.claims) == 1) {
		return nil, nil
	}
	model, err := s.model(ctx, r)
	if err != nil {
		return nil, err
	}
	price, coreUsage := lo.SumBy(r.claims, s.market.Price), s.market.usage(r.claims)
	coreFits := !overdrawn(r.pool.lessFirstChoices(r.limits, r.claims))
	for _, allowed := range s.allowances(r.others, coreUsage) {
		problem := model.problem(r.budgets(allowed), price)
		problem.Scattered = !s.PodsWait
		if coreFits && problem.CannotBeat(len(r.claims), price) {
			return nil, nil
		}
		solution, found := binpack.Solve(ctx, problem)
		if !found || (coreFits && !beats(solution, len(r.claims), price)) {
			continue
		}
		// The solver does not count the growth of disks against their quotas.
		if drafts, used := model.drafts(solution.Fleet); used.Within(allowed) {
			return &regrouped{drafts: drafts, usage: used}, nil
		}
	}
	if err := ctx.Err(); err != nil {
		s.cutShort = err
	}
	return nil, nil
}

// beats compares a solution with core's grouping. Of two fleets with about the same price, the smaller wins.
func beats(solution binpack.Solution, nodes int, price float64) bool {
	switch {
	case len(solution.Fleet) > nodes:
		return solution.LeastPrice*(1+binpack.Tolerance) < price
	case len(solution.Fleet) == nodes:
		return solution.Fleet.Price() < price-rounding
	default:
		return solution.Fleet.Price() <= price+rounding
	}
}

// budget caps the sum of something over a fleet.
type budget struct {
	most float64
	use  func(*offer) float64
}

func (r *regrouping) budgets(allowed quota.Amounts) []budget {
	var budgets []budget
	for resource, most := range allowed {
		budgets = append(budgets, budget{most: most, use: func(o *offer) float64 { return o.usage[resource] }})
	}
	for _, name := range slices.Sorted(maps.Keys(r.limits)) {
		most := new(r.limits[name]).AsApproximateFloat64()
		budgets = append(budgets, budget{most: max(most, 0), use: func(o *offer) float64 {
			return new(footprint(o.instanceType)[name]).AsApproximateFloat64()
		}})
	}
	return budgets
}
