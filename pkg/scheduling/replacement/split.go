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
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// mostNodes is how many nodes one split may replace.
	mostNodes = 8
	// validationDelay is how long a split must stay worthwhile before it begins, as for core's consolidation.
	validationDelay = 15 * time.Second
)

// split replaces a node, or a few, with a set that is clearly cheaper. Karpenter core treats it as consolidation, so
// core skips the nodes that disruption budgets, PodDisruptionBudgets and do-not-disrupt protect, and drains only once
// the replacements are ready.
type split struct {
	*simulator
	consolidatable disruption.CandidateFilter
	totals         poolTotals

	// running holds each NodePool's latest split, until its outcome is noted.
	running   map[string]disruption.Command
	histories map[string]*history
	// tried holds the groups that had no split. It is emptied when the cluster has changed since triedAt, unless the
	// last pass ran out of time.
	tried      map[string]bool
	triedAt    time.Time
	unfinished bool
}

func newSplit(simulator *simulator, consolidatable disruption.CandidateFilter) *split {
	return &split{
		simulator: simulator, consolidatable: consolidatable,
		running: map[string]disruption.Command{}, histories: map[string]*history{}, tried: map[string]bool{},
	}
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
	class, err := s.classOf(ctx, candidate.NodePool)
	if err != nil || !class.Spec.Packing.Splits() || lo.HasKey(s.running, pool) {
		return false
	}
	paused := s.Planner.InstanceTypes.Availability.InForce(availability.PoolScope(availability.SourceSplit, class, candidate.NodePool))
	return !paused && s.history(pool).allows(candidate.NodeClaim.CreationTimestamp.Time, s.Planner.Clock.Now())
}

func (s *split) classOf(ctx context.Context, pool *karpv1.NodePool) (*v1alpha1.UpCloudNodeClass, error) {
	class := &v1alpha1.UpCloudNodeClass{}
	return class, s.Planner.Kube.Get(ctx, client.ObjectKey{Name: v1alpha1.ClassNameOf(pool)}, class, client.UnsafeDisableDeepCopy)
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
	// A NodePool whose class is gone has no splits to pause.
	class, _ := s.classOf(ctx, pool)
	record := s.Planner.InstanceTypes.Availability
	scope := availability.PoolScope(availability.SourceSplit, class, pool)
	if lo.EveryBy(command.Replacements, func(replacement *disruption.Replacement) bool { return replacement.Initialized }) {
		metrics.Splits.WithLabelValues("succeeded").Inc()
		record.Clear(scope)
		return
	}
	metrics.Splits.WithLabelValues("failed").Inc()
	block := record.Strike(availability.Block{Scope: scope, Kind: "SplitFailed", Cause: "a cheaper set of nodes did not come up"})
	message := "A cheaper set of nodes did not come up, so the old ones stay. No node of this NodePool is split for " +
		availability.Pause(block.Source, block.Strikes).String()
	log.FromContext(ctx).Info(message, "NodePool", pool.Name)
	s.Recorder.Publish(events.Event{
		InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: string(block.Kind), Message: message,
		DedupeValues: []string{string(pool.UID), message},
	})
}

func (s *split) ComputeCommands(ctx context.Context, budgets map[string]int, all ...*disruption.Candidate) ([]disruption.Command, error) {
	candidates := lo.Filter(all, func(candidate *disruption.Candidate, _ int) bool { return s.allows(ctx, candidate) })
	if len(candidates) == 0 {
		return nil, nil
	}
	if now := s.Planner.Cluster.ConsolidationState(); !now.Equal(s.triedAt) && !s.unfinished {
		clear(s.tried)
		s.triedAt = now
	}
	market, err := s.Planner.Market(ctx)
	if err != nil {
		return nil, err
	}
	correctPrices(market, candidates)
	left := slices.DeleteFunc(groups(market, budgets, candidates), func(group []*disruption.Candidate) bool { return s.tried[key(group)] })
	s.unfinished = false
	if len(left) == 0 {
		return nil, nil
	}
	view, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	began := s.Planner.Clock.Now()
	for _, group := range left {
		if s.Planner.Clock.Since(began) > passTime {
			s.unfinished = true
			break
		}
		if s.propose(ctx, view, group) != nil {
			return s.validate(ctx, group)
		}
		s.tried[key(group)] = true
	}
	return nil, nil
}

func key(group []*disruption.Candidate) string { return fmt.Sprint(claimNames(group)) }

// groups returns the sets of nodes to try, the most wasteful first. Each is of one NodePool and within its budget.
func groups(market *packing.Market, budgets map[string]int, candidates []*disruption.Candidate) [][]*disruption.Candidate {
	candidates = lo.Filter(candidates, func(candidate *disruption.Candidate, _ int) bool { return budgets[candidate.NodePool.Name] > 0 })
	waste := lo.SliceToMap(candidates, func(candidate *disruption.Candidate) (*disruption.Candidate, float64) {
		requests := resources.Subtract(candidate.PodRequests(), candidate.DaemonSetRequests())
		return candidate, candidate.Price - market.LeastPrice(candidate.NodePool.Name, requests)
	})
	slices.SortFunc(candidates, func(a, b *disruption.Candidate) int {
		return cmp.Or(cmp.Compare(waste[b], waste[a]), cmp.Compare(a.Name(), b.Name()))
	})
	wasteful := map[string][]*disruption.Candidate{}
	for _, candidate := range candidates {
		// A node that is good value is not moved along with others.
		if waste[candidate] > 2*packing.LeastSplitSaving*candidate.Price {
			wasteful[candidate.NodePool.Name] = append(wasteful[candidate.NodePool.Name], candidate)
		}
	}
	var all [][]*disruption.Candidate
	for _, pool := range slices.Sorted(maps.Keys(wasteful)) {
		for size := min(len(wasteful[pool]), budgets[pool], mostNodes); size > 1; size = (size + 1) / 2 {
			all = append(all, wasteful[pool][:size])
		}
	}
	return append(all, lo.Chunk(candidates, 1)...)
}

// clusterView is a snapshot, with the pods that need a place whichever nodes are split.
type clusterView struct {
	*packing.Snapshot
	pods []*corev1.Pod
}

func (s *simulator) look(ctx context.Context) (clusterView, error) {
	s.refresh()
	pending, err := s.current.GetPendingPods(ctx)
	if err != nil {
		return clusterView{}, err
	}
	snapshot, err := s.Planner.Snapshot(ctx)
	if err != nil {
		return clusterView{}, err
	}
	pods, err := snapshot.PodsToSchedule(ctx, pending, s.Recorder)
	return clusterView{Snapshot: snapshot, pods: pods}, err
}

// proposal is a command with the plan that it came from.
type proposal struct {
	command disruption.Command
	plan    packing.Plan
}

// propose returns how to replace a group, or nil if that saves too little or cannot be done.
func (s *split) propose(ctx context.Context, view clusterView, group []*disruption.Candidate) *proposal {
	plan, err := s.plan(ctx, view, group)
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not simulate a split", "error", err.Error())
		return nil
	}
	market := view.Market()
	fleet := plan.Chosen
	command := disruption.Command{Candidates: group}
	// The plan has made sure of the pods on its new nodes, but not of those that move to existing ones.
	stranded, err := s.Planner.StrandedPrice(ctx, market, stateNodes(group), fleet.Results)
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not simulate a split", "error", err.Error())
		return nil
	}
	saving := command.SourceCost() - fleet.Price - strandedWeight*stranded
	if saving < packing.LeastSplitSaving*command.SourceCost() || !worthDisrupting(ctx, &command, saving, s.totals) {
		return nil
	}
	results, possible := cheaperThan(market, fleet, command.SourceCost())
	if !possible || plan.Partial || !canDrain(group, results) || spotToSpot(group, results) {
		return nil
	}
	// The planner lets core's fleet use the quota reserve, because pending pods need nodes. A split is optional, so one
	// that adds nodes must leave the reserve free.
	if len(results.NewNodeClaims) > len(group) && !view.LeavesReserve(results.NewNodeClaims) {
		return nil
	}
	return &proposal{command: withResults(command, results), plan: plan}
}

// plan returns what would be bought if a group were gone.
func (s *split) plan(ctx context.Context, view clusterView, group []*disruption.Candidate) (packing.Plan, error) {
	own, err := stateNodes(group).CurrentlyReschedulablePods(ctx, s.Planner.Kube, s.Planner.Clock, s.Recorder)
	if err != nil {
		return packing.Plan{}, err
	}
	// A node that has just begun to be deleted has its pods in both lists.
	pods := lo.UniqBy(append(own, view.pods...), (*corev1.Pod).GetUID)
	without := lo.Map(group, func(candidate *disruption.Candidate, _ int) string { return candidate.ProviderID() })
	plan, err := view.Plan(ctx, packing.Request{
		Pods: pods, Without: sets.New(without...), Consolidation: true, Replaces: claimNames(group), Budget: s.Planner.Budget(),
	})
	s.Planner.Observe(ctx, plan)
	return plan, err
}

// spotToSpot reports whether a split could replace a spot node with another. That is left to core, which has a feature
// gate and rules of its own for it.
func spotToSpot(group []*disruption.Candidate, results scheduler.Results) bool {
	fromSpot := lo.SomeBy(group, func(candidate *disruption.Candidate) bool {
		return candidate.Labels()[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
	})
	return fromSpot && lo.SomeBy(results.NewNodeClaims, func(claim *scheduler.NodeClaim) bool {
		return len(claim.InstanceTypeOptions.Compatible(cloudprovider.SpotRequirement)) > 0
	})
}

// validate waits, and plans again for the cluster as it then is. Core's validator accepts only one replacement.
func (s *split) validate(ctx context.Context, group []*disruption.Candidate) ([]disruption.Command, error) {
	if err := sleep(ctx, s.Planner.Clock, validationDelay); err != nil {
		return nil, err
	}
	group, err := s.stillEligible(ctx, group)
	if err != nil || group == nil {
		return nil, err
	}
	view, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	correctPrices(view.Market(), group)
	proposed := s.propose(ctx, view, group)
	if proposed == nil {
		return nil, nil
	}
	// The nodes may have changed during planning, so they are checked once more.
	if still, err := s.stillEligible(ctx, group); err != nil || still == nil {
		return nil, err
	}
	if err := s.commit(ctx, s.Reason(), proposed.command, &proposed.plan); err != nil {
		log.FromContext(ctx).V(1).Info("dropping a split", "error", err.Error())
		return nil, nil
	}
	s.running[group[0].NodePool.Name] = proposed.command
	s.history(group[0].NodePool.Name).began(s.Planner.Clock.Now())
	return []disruption.Command{proposed.command}, nil
}

// stillEligible returns a group as it is now, or nil if any of its nodes may no longer be disrupted.
func (s *split) stillEligible(ctx context.Context, group []*disruption.Candidate) ([]*disruption.Candidate, error) {
	p := s.Planner
	names := disruption.Command{Candidates: group}.SourceNodeNames()
	eligible := func(ctx context.Context, candidate *disruption.Candidate) bool {
		return slices.Contains(names, candidate.Name()) && s.allows(ctx, candidate) && s.consolidatable(ctx, candidate)
	}
	now, err := disruption.GetCandidates(ctx, p.Cluster, p.Kube, s.Recorder, p.Clock, p.Cloud, eligible, s.Class(), s.Queue)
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
