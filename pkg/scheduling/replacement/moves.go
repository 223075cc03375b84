package replacement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	moveType = "move"
	// validationDelay is how long a move must stay worthwhile before it begins, as for core's consolidation.
	validationDelay = 15 * time.Second
)

// moves carries the planner's moves to Karpenter core, which treats them as consolidation. So core skips the nodes that
// disruption budgets, PodDisruptionBudgets and do-not-disrupt protect, and drains only once the replacements are ready.
type moves struct {
	*simulator
	consolidatable disruption.CandidateFilter
	totals         poolTotals

	// splits holds each NodePool's latest move to several new nodes, until its outcome is noted.
	splits map[string]disruption.Command
	// tried holds the nodes that had no move since the cluster last changed, which was at triedAt.
	tried      sets.Set[string]
	triedAt    time.Time
	unfinished bool
}

func (*moves) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonUnderutilized }
func (*moves) Class() string                   { return disruption.GracefulDisruptionClass }
func (*moves) ConsolidationType() string       { return moveType }

func (m *moves) SetNodePoolTotals(totals poolTotals) { m.totals = totals }

// ShouldDisrupt uses consolidation's filter unchanged, because core's gauge of eligible nodes shows the count of the
// last method that ran, which is this one.
func (m *moves) ShouldDisrupt(ctx context.Context, candidate *disruption.Candidate) bool {
	return m.consolidatable(ctx, candidate)
}

func (m *moves) ComputeCommands(ctx context.Context, budgets map[string]int, all ...*disruption.Candidate) ([]disruption.Command, error) {
	if now := m.Planner.Cluster.ConsolidationState(); !now.Equal(m.triedAt) && !m.unfinished {
		m.tried, m.triedAt = sets.New[string](), now
	}
	m.unfinished = false
	untried := lo.Filter(all, func(candidate *disruption.Candidate, _ int) bool {
		return m.movesApply(ctx, candidate) && budgets[candidate.NodePool.Name] > 0 && !m.tried.Has(candidate.Name())
	})
	if len(untried) == 0 {
		return nil, nil
	}
	view, err := m.look(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(untried, func(a, b *disruption.Candidate) int {
		return cmp.Or(cmp.Compare(b.SavingsRatio(), a.SavingsRatio()), cmp.Compare(a.Name(), b.Name()))
	})
	began := m.Planner.Clock.Now()
	for _, candidate := range untried {
		if m.unfinished = m.Planner.Clock.Since(began) > passTime; m.unfinished {
			break
		}
		if m.propose(ctx, view, candidate, all, budgets) != nil {
			return m.validate(ctx, candidate)
		}
		m.tried.Insert(candidate.Name())
	}
	return nil, nil
}

// propose returns the best move that takes a node first, or nil.
func (m *moves) propose(
	ctx context.Context, view clusterView, first *disruption.Candidate, all []*disruption.Candidate, budgets map[string]int,
) *packing.Move {
	pool := first.NodePool
	paused := m.Planner.InstanceTypes.Availability.InForce(availability.PoolScope(availability.SourceSplit, m.classOf(ctx, pool), pool))
	move, err := view.Move(ctx, packing.MoveRequest{
		Node: first.Name(), Pods: view.pods, Free: nodeNames(all), Allowed: budgets[pool.Name], Budget: m.Planner.Budget(),
		NoSplit: paused || lo.HasKey(m.splits, pool.Name),
		Accept: func(move *packing.Move) bool {
			// A Balanced NodePool judges the first nodes by their share of the saving.
			command := commandFor(move, all)
			whole := lo.SumBy(move.Nodes, func(node packing.Leaving) float64 { return node.Price })
			return m.worthDisrupting(ctx, &command, move.Saving*command.SourceCost()/whole, m.totals)
		},
	})
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not simulate a move", "Node", first.Name(), "error", err.Error())
		return nil
	}
	return move
}

// commandFor returns the command for the nodes of a move that go first.
func commandFor(move *packing.Move, all []*disruption.Candidate) disruption.Command {
	byName := lo.KeyBy(all, (*disruption.Candidate).Name)
	group := lo.FilterMap(move.Nodes, func(node packing.Leaving, _ int) (*disruption.Candidate, bool) {
		if !node.WithFirst {
			return nil, false
		}
		candidate := *byName[node.Name]
		candidate.Price = node.Price
		return &candidate, true
	})
	return withResults(disruption.Command{Candidates: group}, move.Plan.Chosen.Results)
}

// validate waits, and plans again for the cluster as it then is. Core's validator accepts only one replacement.
func (m *moves) validate(ctx context.Context, first *disruption.Candidate) ([]disruption.Command, error) {
	pool := first.NodePool.Name
	if err := sleep(ctx, m.Planner.Clock, m.Planner.History.Pool(pool).Scaled(validationDelay)); err != nil {
		return nil, err
	}
	all, budgets, err := m.candidates(ctx)
	if err != nil || !nodeNames(all).Has(first.Name()) || budgets[pool] == 0 {
		return nil, err
	}
	view, err := m.look(ctx)
	if err != nil {
		return nil, err
	}
	move := m.propose(ctx, view, first, all, budgets)
	if move == nil {
		return nil, nil
	}
	m.Planner.Observe(ctx, move.Plan)
	// The nodes may have changed during planning, so they are checked once more.
	all, budgets, err = m.candidates(ctx)
	if err != nil || !nodeNames(all).HasAll(move.First()...) || budgets[pool] < len(move.First()) || !m.Planner.Cluster.Synced(ctx) {
		return nil, err
	}
	command := commandFor(move, all)
	if err := m.commit(ctx, m.Reason(), command, &move.Plan); err != nil {
		log.FromContext(ctx).V(1).Info("dropping a move", "error", err.Error())
		return nil, nil
	}
	if len(command.Replacements) > 1 {
		m.splits[pool] = command
	}
	return []disruption.Command{command}, nil
}

// candidates returns the nodes that core would let go now, and how many of each NodePool.
func (m *moves) candidates(ctx context.Context) ([]*disruption.Candidate, map[string]int, error) {
	p := m.Planner
	all, err := disruption.GetCandidates(ctx, p.Cluster, p.Kube, m.Recorder, p.Clock, p.Cloud, m.consolidatable, m.Class(), m.Queue)
	if err != nil {
		return nil, nil, fmt.Errorf("checking the nodes to move, %w", err)
	}
	budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, p.Cluster, p.Clock, p.Kube, p.Cloud, m.Recorder, m.Reason())
	if err != nil {
		return nil, nil, fmt.Errorf("checking the disruption budgets, %w", err)
	}
	return all, budgets, nil
}

// noteOutcomes looks at the splits that core's queue has finished with.
func (m *moves) noteOutcomes(ctx context.Context) {
	for pool, command := range m.splits {
		if !m.Queue.HasAny(command.Candidates[0].ProviderID()) {
			delete(m.splits, pool)
			m.noteOutcome(ctx, &command)
		}
	}
}

func (m *moves) noteOutcome(ctx context.Context, command *disruption.Command) {
	pool := command.Candidates[0].NodePool
	record := m.Planner.InstanceTypes.Availability
	scope := availability.PoolScope(availability.SourceSplit, m.classOf(ctx, pool), pool)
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
	m.Recorder.Publish(events.Event{
		InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: string(block.Kind), Message: message,
		DedupeValues: []string{string(pool.UID), message},
	})
}
