package packing

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
)

// errOverLimit means that a result of core's scheduler cannot be made to fit a NodePool's limits.
var errOverLimit = errors.New("the pods do not fit the NodePool's limits")

// search looks for a better fleet than core's.
type search struct {
	*planning
	core Fleet
	// priceOnly packs for price in any mode, and may use up the reserves of the quotas.
	priceOnly bool
	// cutShort is set once the time limit has made the search skip a part of its work.
	cutShort error
}

// run returns a fleet that differs from core's and is better, if it finds one. Once limit has ended it stops looking,
// and has core check the best fleet so far. It returns an error beside a fleet if it had no time for some NodePool.
func (s *search) run(ctx, limit context.Context) (fleet Fleet, found bool, err error) {
	starts, err := s.startingPoints(limit)
	if errors.Is(err, context.DeadlineExceeded) {
		s.cutShort = err
		starts = append(starts, s.core.Results)
	} else if err != nil {
		return Fleet{}, false, err
	}
	var rejection error
	for _, start := range starts {
		fleet, err := s.repack(ctx, limit, start)
		switch {
		case errors.Is(err, errOverLimit):
		case errors.Is(err, errRejected):
			rejection = err
		case err != nil:
			return Fleet{}, false, err
		case s.noWorseThanCore(&fleet):
			return fleet, !lo.ElementsMatch(fleet.NewNodeClaims, s.core.NewNodeClaims), s.cutShort
		}
	}
	return Fleet{}, false, lo.CoalesceOrEmpty(s.cutShort, rejection)
}

// startingPoints returns the results of core's scheduler to repack, the most promising first. In the usual case that is
// only the result that the search was given. After an error it returns those that it has.
func (s *search) startingPoints(ctx context.Context) ([]scheduler.Results, error) {
	pods, changed := s.dropSpotPreferences(s.core.Results)
	starts, err := s.solveWithoutLimits(ctx, pods, s.poolsCutShortByLimits())
	if err != nil {
		return starts, err
	}
	if !changed {
		return append(starts, s.core.Results), nil
	}
	withLimits, err := s.solveAgain(ctx, s.market, pods, s.core.Results)
	if err != nil {
		return starts, err
	}
	return append(starts, withLimits), nil
}

func (s *search) packsForPrice(p *pool) bool {
	return s.priceOnly || s.Packing == PackAll || p.class.Spec.Packing.Cheapest()
}

// noWorseThanCore allows a higher price only for placing more pods.
func (s *search) noWorseThanCore(fleet *Fleet) bool {
	ours, core := placed(fleet.Results), placed(s.core.Results)
	tooManyNodes := s.NoMoreNodes && len(fleet.NewNodeClaims) > len(s.core.NewNodeClaims)
	if tooManyNodes || !ours.IsSuperset(core) {
		return false
	}
	return fleet.Price <= s.core.Price+rounding || len(ours) > len(core)
}

// repack regroups the pods of each NodePool in a result, where that is cheaper, and has core check the outcome.
func (s *search) repack(ctx, limit context.Context, start scheduler.Results) (Fleet, error) {
	pods, err := s.describePods(ctx, start)
	if err != nil {
		return Fleet{}, err
	}
	// taken is what the whole fleet needs of the account's quotas, as it stands.
	taken := s.market.usage(start.NewNodeClaims)
	var kept []*scheduler.NodeClaim
	var drafts []draft
	byPool := lo.GroupBy(start.NewNodeClaims, poolOf)
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		pool := s.market.pools[name]
		movable, fixed := lo.FilterReject(byPool[name], func(claim *scheduler.NodeClaim, _ int) bool { return s.mayRegroup(pool, claim) })
		kept = append(kept, fixed...)
		others := taken.Minus(s.market.usage(movable))
		part := &regrouping{pool: pool, claims: movable, pods: pods, others: others, limits: pool.limitsLeft(start, fixed)}
		better, err := s.regroup(limit, part)
		if err != nil {
			return Fleet{}, err
		}
		if better == nil {
			kept = append(kept, movable...)
			continue
		}
		drafts = append(drafts, better.drafts...)
		taken = others.Plus(better.usage)
	}
	verified, err := s.verify(ctx, start, kept, drafts)
	if err != nil {
		return Fleet{}, err
	}
	if start.NewNodeClaims, err = s.narrow(start, append(kept, verified...)); err != nil {
		return Fleet{}, err
	}
	return s.market.Priced(start), nil
}
