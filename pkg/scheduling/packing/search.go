package packing

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// placeable are the pods that core's scheduler places if no limit is in the way. It is nil unless one may be.
	placeable sets.Set[types.UID]
	// cutShort is set once the time limit has made the search skip a part of its work.
	cutShort error
}

// run returns a fleet that differs from core's and is better, if it finds one. Once limit has ended it stops looking,
// and has core check the best fleet so far. It returns an error beside a fleet if it had no time for some NodePool.
func (s *search) run(ctx, limit context.Context) (fleet Fleet, found bool, err error) {
	var rejection error
	for _, start := range s.startingPoints(ctx, limit) {
		results, err := start()
		if err == nil {
			results, err = s.repack(ctx, limit, results)
		}
		fleet := s.market.Priced(s.withCoreErrors(results))
		switch {
		case errors.Is(err, errOverLimit):
		case errors.Is(err, errRejected):
			rejection = err
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			s.cutShort = err
		case err != nil:
			return Fleet{}, false, err
		case s.noWorseThanCore(&fleet):
			return fleet, !lo.ElementsMatch(fleet.NewNodeClaims, s.core.NewNodeClaims), s.cutShort
		}
	}
	return Fleet{}, false, lo.CoalesceOrEmpty(s.cutShort, rejection)
}

// start returns a result of core's scheduler to repack.
type start func() (scheduler.Results, error)

// startingPoints returns the results to repack, the most promising first. In the usual case that is only the result that
// the search was given.
func (s *search) startingPoints(ctx, limit context.Context) []start {
	pods, changed := s.dropSpotPreferences(s.core.Results)
	solved := func(market *Market) start {
		return sync.OnceValues(func() (scheduler.Results, error) { return s.solveAgain(limit, market, pods, s.core.Results) })
	}
	starts := []start{func() (scheduler.Results, error) { return s.core.Results, nil }}
	if changed {
		starts = slices.Insert(starts, 0, solved(s.market))
	}
	if !s.cutShortByLimits() {
		return starts
	}
	unlimited := solved(s.withoutLimits(nil))
	// An error comes again when this start is tried.
	results, _ := unlimited()
	s.placeable = placed(results)
	overflowing := func() (scheduler.Results, error) { return s.overflow(ctx, limit, pods, unlimited) }
	inWaves := func() (scheduler.Results, error) { return s.addWaves(limit, starts[0]) }
	return append([]start{unlimited, overflowing, inWaves}, starts...)
}

// withCoreErrors gives the pods that have no place in a result the reasons that core gave. Those of a run with other
// limits would mislead.
func (s *search) withCoreErrors(results scheduler.Results) scheduler.Results {
	hasPlace := placed(results)
	results.PodErrors = lo.OmitBy(s.core.PodErrors, func(pod *corev1.Pod, _ error) bool { return hasPlace.Has(pod.UID) })
	return results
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

// repack regroups the pods of each NodePool in a result, and holds the NodeClaims to the limits.
func (s *search) repack(ctx, limit context.Context, start scheduler.Results) (scheduler.Results, error) {
	claims, err := s.regroupAll(ctx, limit, start, nil, s.regroup)
	if err == nil {
		start.NewNodeClaims, err = s.narrow(start, claims)
	}
	return start, err
}

// regroupAll regroups the pods of each NodePool in a result, where that is better, and has core check the outcome. bought
// are other NodeClaims of the same purchase.
func (s *search) regroupAll(
	ctx, limit context.Context, start scheduler.Results, bought []*scheduler.NodeClaim,
	regroup func(context.Context, *regrouping) (*regrouped, error),
) ([]*scheduler.NodeClaim, error) {
	pods, err := s.describePods(ctx, start)
	if err != nil {
		return nil, err
	}
	// In a drain, kube-scheduler may put a pod on any of the new nodes. One that must share a node with it then has nowhere
	// to go if that node fills up, which is far likelier on small nodes.
	if !s.PodsWait && len(nodeTies(podsOnClaims(start.NewNodeClaims))) > 0 {
		return start.NewNodeClaims, nil
	}
	// taken is what the whole fleet needs of the account's quotas, as it stands.
	taken := s.market.usage(slices.Concat(bought, start.NewNodeClaims))
	var kept []*scheduler.NodeClaim
	var drafts []draft
	byPool := lo.GroupBy(start.NewNodeClaims, poolOf)
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		pool := s.market.pools[name]
		movable, fixed := lo.FilterReject(byPool[name], func(claim *scheduler.NodeClaim, _ int) bool { return s.mayRegroup(pool, claim) })
		kept = append(kept, fixed...)
		others := taken.Minus(s.market.usage(movable))
		limits := s.limitsFor(pool, movable, slices.Concat(bought, fixed), start.PodErrors)
		better, err := regroup(limit, &regrouping{pool: pool, claims: movable, pods: pods, others: others, limits: limits})
		if err != nil {
			return nil, err
		}
		if better == nil {
			kept = append(kept, movable...)
			continue
		}
		drafts = append(drafts, better.drafts...)
		taken = others.Plus(better.usage)
	}
	verified, err := s.verify(ctx, start, kept, drafts)
	return append(kept, verified...), err
}
