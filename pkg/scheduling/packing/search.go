package packing

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
)

// errOverLimit means that an outline cannot be made to fit a NodePool's limits.
var errOverLimit = errors.New("the pods do not fit the NodePool's limits")

// search is one call of Repack.
type search struct {
	*Planner
	Batch
	market *Market
	core   Fleet
	// thrifty packs for price in any mode, and may take the reserves of the quotas and the limits.
	thrifty bool
}

// run returns a fleet that differs from core's and is better, if it finds one.
func (s *search) run(ctx context.Context) (Fleet, bool, error) {
	outlines, err := s.outlines(ctx)
	if err != nil {
		return Fleet{}, false, err
	}
	var rejection error
	for _, outline := range outlines {
		fleet, err := s.rework(ctx, outline)
		switch {
		case errors.Is(err, errOverLimit):
		case errors.Is(err, errRejected):
			rejection = err
		case err != nil:
			return Fleet{}, false, err
		case s.noWorseThanCore(&fleet):
			return fleet, s.differsFromCore(&fleet), nil
		}
	}
	return Fleet{}, false, rejection
}

func (s *search) packsForPrice(p *pool) bool { return s.thrifty || p.class.Spec.Packing.Cheapest() }

// noWorseThanCore allows a higher price only for placing more pods.
func (s *search) noWorseThanCore(fleet *Fleet) bool {
	ours, cores := placed(fleet.Results), placed(s.core.Results)
	if !ours.IsSuperset(cores) || (s.NoMoreNodes && len(fleet.NewNodeClaims) > len(s.core.NewNodeClaims)) {
		return false
	}
	return fleet.Price <= s.core.Price+rounding || len(ours) > len(cores)
}

func (s *search) differsFromCore(fleet *Fleet) bool {
	return len(fleet.NewNodeClaims) != len(s.core.NewNodeClaims) || len(lo.Intersect(fleet.NewNodeClaims, s.core.NewNodeClaims)) != len(s.core.NewNodeClaims)
}

// rework regroups the pods of each NodePool in an outline, where that is cheaper, and has core check the result.
func (s *search) rework(ctx context.Context, outline scheduler.Results) (Fleet, error) {
	byPool := lo.GroupBy(outline.NewNodeClaims, func(claim *scheduler.NodeClaim) string { return claim.NodePoolName })
	pods, err := s.describePods(ctx, outline)
	if err != nil {
		return Fleet{}, err
	}
	// taken is what the whole purchase needs of the account, as it stands.
	taken := s.market.usage(outline.NewNodeClaims)
	var kept []*scheduler.NodeClaim
	var drafts []draft
	var spill float64
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		pool, known := s.market.pools[name]
		if !known {
			return Fleet{}, errors.New("NodePool " + name + " changed during planning")
		}
		movable, fixed := lo.FilterReject(byPool[name], func(claim *scheduler.NodeClaim, _ int) bool { return s.mayRegroup(pool, claim) })
		others := taken.Minus(s.market.usage(movable))
		regrouped, err := s.regroup(ctx, regrouping{pool: pool, claims: movable, pods: pods, others: others, limits: pool.limitsLeft(outline, fixed)})
		if err != nil {
			return Fleet{}, err
		}
		if kept = append(kept, fixed...); regrouped.drafts == nil {
			kept = append(kept, movable...)
			continue
		}
		drafts, spill, taken = append(drafts, regrouped.drafts...), spill+regrouped.spill, others.Plus(regrouped.usage)
	}
	made, err := s.judge(ctx, outline, kept, drafts)
	if err != nil {
		return Fleet{}, err
	}
	if outline.NewNodeClaims, err = s.narrow(outline, append(kept, made...)); err != nil {
		return Fleet{}, err
	}
	fleet := s.market.Priced(outline)
	fleet.Expected += spill
	return fleet, nil
}

func podsOnClaims(claims []*scheduler.NodeClaim) []*corev1.Pod {
	return lo.FlatMap(claims, func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod { return claim.Pods })
}
