package replacement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// mostNodes is how many nodes one split may replace.
	mostNodes = 8
	// validationDelay is how long a split must stay worthwhile before it begins, as for core's consolidation.
	validationDelay = 15 * time.Second
	// passTime bounds the search in one pass, as drift and repair wait for it. The next pass carries on.
	passTime = 15 * time.Second
)

// split replaces a node, or a few, with a set that is clearly cheaper. Karpenter core treats it as consolidation, so
// core skips the nodes that disruption budgets, PodDisruptionBudgets and do-not-disrupt protect, and drains only once
// the replacements are ready.
type split struct {
	Config
	consolidatable disruption.CandidateFilter
	totals         poolTotals

	// running holds each NodePool's latest split, until its outcome is noted in histories.
	running   map[string]disruption.Command
	histories map[string]*history
	// tried holds the groups that had no split. It is emptied when the cluster has changed since triedAt, unless the
	// last pass ran out of time.
	tried      map[string]bool
	triedAt    time.Time
	unfinished bool
}

func newSplit(config Config, consolidatable disruption.CandidateFilter) *split {
	return &split{Config: config, consolidatable: consolidatable, running: map[string]disruption.Command{}, histories: map[string]*history{}, tried: map[string]bool{}}
}

func (*split) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonUnderutilized }
func (*split) Class() string                   { return disruption.GracefulDisruptionClass }
func (*split) ConsolidationType() string       { return "split" }

func (s *split) SetNodePoolTotals(totals poolTotals) { s.totals = totals }

// ShouldDisrupt uses consolidation's filter unchanged, because core's gauge of eligible nodes shows the count of the
// last method that ran, which is this one.
func (s *split) ShouldDisrupt(ctx context.Context, candidate *disruption.Candidate) bool {
	return s.consolidatable(ctx, candidate)
}

// allows reports whether a node that consolidation may touch may also be split now.
func (s *split) allows(ctx context.Context, candidate *disruption.Candidate) bool {
	pool := candidate.NodePool.Name
	return splits(ctx, s.Planner.Kube, candidate) && !lo.HasKey(s.running, pool) &&
		s.history(pool).allows(candidate.NodeClaim.CreationTimestamp.Time, s.Planner.Clock.Now())
}

// allowsTogether reports whether nodes may be replaced in one split.
func (s *split) allowsTogether(ctx context.Context, group []*disruption.Candidate) bool {
	return len(group) <= mostNodes && lo.EveryBy(group, func(candidate *disruption.Candidate) bool {
		return candidate.NodePool.Name == group[0].NodePool.Name && s.allows(ctx, candidate)
	})
}

func (s *split) history(pool string) *history {
	if s.histories[pool] == nil {
		s.histories[pool] = &history{rest: s.BillingHour / 2}
	}
	return s.histories[pool]
}

// noteOutcomes looks at the splits that core's queue has finished with.
func (s *split) noteOutcomes(ctx context.Context) {
	for pool, command := range s.running {
		if !s.Queue.HasAny(command.Candidates[0].ProviderID()) {
			delete(s.running, pool)
			s.noteOutcome(ctx, &command)
		}
	}
}

func (s *split) noteOutcome(ctx context.Context, command *disruption.Command) {
	pool := command.Candidates[0].NodePool
	history := s.history(pool.Name)
	if lo.EveryBy(command.Replacements, func(replacement *disruption.Replacement) bool { return replacement.Initialized }) {
		metrics.Splits.WithLabelValues("succeeded").Inc()
		history.succeeded()
		return
	}
	metrics.Splits.WithLabelValues("failed").Inc()
	history.failed(s.Planner.Clock.Now())
	message := fmt.Sprintf("A cheaper set of nodes did not come up, so the old ones stay. No node of this NodePool is split for %s", history.pause)
	log.FromContext(ctx).Info(message, "NodePool", pool.Name)
	s.Recorder.Publish(events.Event{InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: "SplitFailed", Message: message, DedupeValues: []string{string(pool.UID), message}})
}

func (s *split) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	candidates = lo.Filter(candidates, func(candidate *disruption.Candidate, _ int) bool { return s.allows(ctx, candidate) })
	if len(candidates) == 0 {
		return nil, nil
	}
	if now := s.Planner.Cluster.ConsolidationState(); !now.Equal(s.triedAt) && !s.unfinished {
		s.tried, s.triedAt = map[string]bool{}, now
	}
	market, err := s.Planner.Market(ctx)
	if err != nil {
		return nil, err
	}
	correctPrices(market, candidates)
	began := s.Planner.Clock.Now()
	for _, group := range groups(market, budgets, candidates) {
		name := fmt.Sprint(disruption.Command{Candidates: group}.SourceNodeNames())
		if s.tried[name] {
			continue
		}
		if s.unfinished = s.Planner.Clock.Since(began) > passTime; s.unfinished {
			return nil, nil
		}
		if _, _, worthwhile := s.propose(ctx, market, group); worthwhile {
			return s.validate(ctx, group)
		}
		s.tried[name] = true
	}
	s.unfinished = false
	return nil, nil
}

// groups returns the sets of nodes to try, the most wasteful first. Each is of one NodePool and within its budget.
func groups(market *packing.Market, budgets map[string]int, candidates []*disruption.Candidate) [][]*disruption.Candidate {
	waste := lo.SliceToMap(candidates, func(candidate *disruption.Candidate) (*disruption.Candidate, float64) {
		requests := resources.Subtract(candidate.PodRequests(), candidate.DaemonSetRequests())
		return candidate, candidate.Price - market.LeastPrice(candidate.NodePool.Name, requests)
	})
	candidates = lo.Filter(candidates, func(candidate *disruption.Candidate, _ int) bool { return budgets[candidate.NodePool.Name] > 0 })
	slices.SortFunc(candidates, func(a, b *disruption.Candidate) int {
		return cmp.Or(cmp.Compare(waste[b], waste[a]), cmp.Compare(a.Name(), b.Name()))
	})
	// A node that is good value is not moved along with others.
	wasteful := lo.GroupBy(lo.Filter(candidates, func(candidate *disruption.Candidate, _ int) bool {
		return waste[candidate] > 2*packing.LeastSplitSaving*candidate.Price
	}),
		func(candidate *disruption.Candidate) string { return candidate.NodePool.Name })
	var all [][]*disruption.Candidate
	for _, pool := range slices.Sorted(maps.Keys(wasteful)) {
		for size := min(len(wasteful[pool]), budgets[pool], mostNodes); size > 1; size = (size + 1) / 2 {
			all = append(all, wasteful[pool][:size])
		}
	}
	return append(all, lo.Chunk(candidates, 1)...)
}

// propose returns the command that would replace a group, if that saves enough.
func (s *split) propose(ctx context.Context, market *packing.Market, group []*disruption.Candidate) (disruption.Command, packing.Plan, bool) {
	p, command := s.Planner, disruption.Command{Candidates: group}
	simulated, err := disruption.SimulateScheduling(ctx, p.Kube, p.Cluster, s.Provisioner, p.Clock, s.Recorder, simulation, disruption.SimulationOptions{}, group...)
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not simulate a split", "error", err.Error())
		return command, packing.Plan{}, false
	}
	plan, err := p.Repack(ctx, packing.Request{Solved: &simulated, Consolidation: true, Replaces: claimNames(group)})
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not plan a split", "error", err.Error())
		return command, packing.Plan{}, false
	}
	// The plan's own estimate leaves out the pods that move to existing nodes.
	saving := command.SourceCost() - max(plan.Chosen.WeightedPrice(), plan.Chosen.Price+strandedWeight*market.StrandedPrice(stateNodes(group), plan.Chosen.Results))
	results, possible := cheaperThan(market, plan.Chosen, command.SourceCost())
	return withResults(command, results), plan, possible && saving >= packing.LeastSplitSaving*command.SourceCost() &&
		canDrain(group, results) && !spotToSpot(group, results) && worthDisrupting(ctx, &command, saving, s.totals) &&
		// The planner lets core's fleet use the quota reserve, because pending pods need nodes. A split is optional, so
		// one that adds nodes must leave the reserve free.
		(len(results.NewNodeClaims) <= len(group) || p.LeavesReserve(ctx, market, results.NewNodeClaims))
}

// spotToSpot reports whether a split could replace a spot node with another. That is left to core, which has a feature
// gate and rules of its own for it.
func spotToSpot(group []*disruption.Candidate, results scheduler.Results) bool {
	return lo.SomeBy(group, func(candidate *disruption.Candidate) bool {
		return candidate.Labels()[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
	}) &&
		lo.SomeBy(results.NewNodeClaims, func(claim *scheduler.NodeClaim) bool {
			return len(claim.InstanceTypeOptions.Compatible(cloudprovider.SpotRequirement)) > 0
		})
}

// validate waits, and plans again for the cluster as it then is. Core's validator accepts only one replacement.
func (s *split) validate(ctx context.Context, group []*disruption.Candidate) ([]disruption.Command, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.Planner.Clock.After(validationDelay):
	}
	group, err := s.current(ctx, group)
	if err != nil || group == nil {
		return nil, err
	}
	market, err := s.Planner.Market(ctx)
	if err != nil {
		return nil, err
	}
	correctPrices(market, group)
	command, plan, worthwhile := s.propose(ctx, market, group)
	if !worthwhile {
		return nil, nil
	}
	// The nodes may have changed during planning, so they are checked once more.
	if still, err := s.current(ctx, group); err != nil || still == nil {
		return nil, err
	}
	s.Planner.Commit(ctx, &plan)
	s.running[group[0].NodePool.Name] = command
	s.history(group[0].NodePool.Name).began(s.Planner.Clock.Now())
	return []disruption.Command{command}, nil
}

// current returns a group as it is now, or nil if any of its nodes may no longer be disrupted.
func (s *split) current(ctx context.Context, group []*disruption.Candidate) ([]*disruption.Candidate, error) {
	p, names := s.Planner, disruption.Command{Candidates: group}.SourceNodeNames()
	now, err := disruption.GetCandidates(ctx, p.Cluster, p.Kube, s.Recorder, p.Clock, p.Cloud, func(ctx context.Context, candidate *disruption.Candidate) bool {
		return slices.Contains(names, candidate.Name()) && s.allows(ctx, candidate) && s.consolidatable(ctx, candidate)
	}, s.Class(), s.Queue)
	if err != nil {
		return nil, fmt.Errorf("checking the nodes to split, %w", err)
	}
	budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, p.Cluster, p.Clock, p.Kube, p.Cloud, s.Recorder, s.Reason())
	if err != nil {
		return nil, fmt.Errorf("checking the disruption budgets, %w", err)
	}
	if len(now) < len(group) || budgets[group[0].NodePool.Name] < len(group) || !p.Cluster.Synced(ctx) {
		return nil, nil
	}
	return now, nil
}
