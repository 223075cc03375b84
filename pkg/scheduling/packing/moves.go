package packing

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

const (
	// LeastSaving is the share of the old nodes' price that a move must save: a tenth, less the rounding of hourly prices.
	LeastSaving = 0.099
	// leastStagedSaving is for a move that buys now for nodes that go later, by when the load may have changed.
	leastStagedSaving = 0.2
	// strandedWeight weights the price of an extra node for pods that kube-scheduler leaves over, because the pods have
	// to wait for that node.
	strandedWeight = 3
)

// Move removes some nodes of one NodePool. Their pods go to other nodes, and to any new ones of the plan.
type Move struct {
	Pool string
	// Nodes are in the order in which they go. The new nodes are bought before the first does.
	Nodes []Leaving
	Plan  Plan
	// Saving is by the hour, once all the nodes have gone.
	Saving float64
	// gain is what is left of the saving within the payback time, after all that the move costs.
	gain float64
}

// Leaving is one node of a Move. One that goes later is decided anew when it is due.
type Leaving struct {
	Name, Plan string
	Pods       int
	Price      float64
	At         time.Time
	// WithFirst is true if it goes in one command with the first node.
	WithFirst bool
}

// MovesApply reports whether moves take the place of core's consolidation for a node. They do in the mode Cheapest, except
// for spot, for which core has a feature gate and rules of its own.
func MovesApply(class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim) bool {
	return class.Spec.Packing.Cheapest() && claim.Labels[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeSpot
}

// MoveRequest says what to look for.
type MoveRequest struct {
	// Node goes first.
	Node string
	// WhenDue decides as at the end of the node's hour, rather than now. Later takes the load to have been steady for
	// that much longer.
	WhenDue bool
	Later   time.Duration
	// Pods need a node whatever is moved.
	Pods []*corev1.Pod
	// Free has the nodes that core would let go now, and Allowed is how many of them the budgets do.
	Free    sets.Set[string]
	Allowed int
	// NoSplit allows one new node at most, whatever the class says.
	NoSplit bool
	// Accept may refuse a move, in favour of the next best.
	Accept func(*Move) bool
	Budget Budget
}

// Move returns the best move that takes a node first, or nil if none pays. A node is decided when its hour is nearly over,
// since nothing is saved before that, or at once if it is oversized.
func (s *Snapshot) Move(ctx context.Context, request MoveRequest) (best *Move, err error) {
	err = catchPanic(func() (err error) {
		best, err = s.move(ctx, request)
		return err
	})
	return best, err
}

func (s *Snapshot) move(ctx context.Context, request MoveRequest) (*Move, error) {
	search, err := s.moving(ctx, &request)
	if search == nil {
		return nil, err
	}
	// The sums know nothing of other NodePools and their nodes, so the node is always tried alone as well.
	alone := sketch{group: []*member{search.first}, reliance: 1}
	best, err := s.bestOf(ctx, search, append(search.sketches(true), alone), &request)
	if best == nil || search.early() || len(best.Plan.Chosen.NewNodeClaims) == 0 {
		return best, err
	}
	// The node stays if the NodePool does better with it, by a move that comes later and that this one would spoil.
	request.Accept = nil
	rivals := lo.Filter(search.sketches(false), func(each sketch, _ int) bool { return each.gain > best.gain })
	rival, err := s.bestOf(ctx, search, rivals, &request)
	if err != nil || (rival != nil && rival.gain > best.gain && best.spoils(rival)) {
		return nil, err
	}
	return best, nil
}

func (m *Move) spoils(other *Move) bool {
	return len(other.Plan.Chosen.NewNodeClaims) == 0 || lo.SomeBy(m.Nodes, func(node Leaving) bool {
		return slices.ContainsFunc(other.Nodes, func(same Leaving) bool { return same.Name == node.Name })
	})
}

// bestOf checks sketches until the rest cannot be better.
func (s *Snapshot) bestOf(ctx context.Context, search *moving, sketches []sketch, request *MoveRequest) (best *Move, err error) {
	for _, each := range sketches {
		if best != nil && each.gain <= best.gain {
			break
		}
		move, err := s.check(ctx, search, each, request)
		if err != nil {
			return nil, err
		}
		if move != nil && move.gain > lo.FromPtr(best).gain && (request.Accept == nil || request.Accept(move)) {
			best = move
		}
	}
	return best, nil
}

// moving returns nil if the node is not to be decided.
func (s *Snapshot) moving(ctx context.Context, request *MoveRequest) (*moving, error) {
	node, _ := lo.Find(s.nodes, func(node *state.StateNode) bool { return node.Name() == request.Node })
	if node == nil {
		return nil, nil
	}
	f, err := s.fleetOf(ctx, node.Labels()[karpv1.NodePoolLabelKey])
	if f == nil {
		return nil, err
	}
	first, found := lo.Find(f.members, func(m *member) bool { return m.StateNode == node })
	if !found {
		return nil, nil
	}
	search := &moving{runningFleet: f, first: first, now: s.taken, splits: f.pool.class.Spec.Packing.Splits() && !request.NoSplit}
	if request.WhenDue {
		search.now = lo.Latest(s.taken, first.hour.Due)
	}
	search.payback = f.paybackAt(search.now.Add(request.Later))
	if search.early() {
		if !f.isOversized(first) {
			return nil, nil
		}
		// Users expect such a node to go, even just after the load has changed.
		search.payback = steadyPayback
	}
	return search, nil
}

// fleetOf is nil for a NodePool that cannot buy nodes, or that moves no pods.
func (s *Snapshot) fleetOf(ctx context.Context, name string) (f *runningFleet, err error) {
	pool := s.market.pools[name]
	if pool == nil || pool.Spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty {
		return nil, nil
	}
	if s.fleets[name] == nil {
		s.fleets[name], err = (&planning{Snapshot: s, market: s.market}).readFleet(ctx, pool)
	}
	return s.fleets[name], err
}

// check has core's scheduler place a sketch's pods. It returns nil if they have no place, or if the move does not pay.
func (s *Snapshot) check(ctx context.Context, m *moving, sk sketch, request *MoveRequest) (*Move, error) {
	move := &Move{Pool: m.pool.Name, Nodes: m.leaving(sk.group, request)}
	group := state.StateNodes(lo.Map(sk.group, func(node *member, _ int) *state.StateNode { return node.StateNode }))
	pods := lo.FlatMap(sk.group, func(node *member, _ int) []*corev1.Pod { return node.pods })
	closed := m.closed(group, sk.reliance)
	plan, err := s.Plan(ctx, Request{
		Pods:    lo.UniqBy(append(pods, request.Pods...), (*corev1.Pod).GetUID),
		Without: sets.New(lo.Map(group, func(node *state.StateNode, _ int) string { return node.ProviderID() })...),
		Full:    func(node *state.StateNode) bool { return closed.Has(node.Name()) || s.awaitsEvacuees(node) },
		Replaces: lo.FilterMap(group, func(node *state.StateNode, _ int) (string, bool) {
			return node.NodeClaim.Name, slices.Contains(move.First(), node.Name())
		}),
		Consolidation: true, NoMoreNodes: !m.splits, Budget: request.Budget,
	})
	if errors.Is(err, ErrNearQuota) {
		return nil, nil
	}
	if err != nil || plan.Partial || !CanDrain(nodeNames(group), plan.Chosen.Results) {
		return nil, err
	}
	bought := plan.Chosen.NewNodeClaims
	allowed := s.mayBuy(m, sk.group, move, bought) && !m.passesLimits(sk.group, move, plan.Chosen.Results)
	if !allowed || !m.keepsRoom(s.market, sk.group, plan.Chosen.Results) || !s.keepsHeadroom(plan.Chosen.Results) {
		return nil, nil
	}
	before := lo.SumBy(sk.group, func(node *member) float64 { return node.price })
	after := plan.Chosen.Price + strandedWeight*s.strandedPrice(group, plan.Chosen.Results)
	results, cheaper := s.market.CheaperThan(plan.Chosen, before)
	least := LeastSaving
	if len(move.First()) < len(group) {
		least = leastStagedSaving
		until := metav1.NewTime(lo.LastOrEmpty(move.Nodes).At.Add(m.first.hour.Until.Sub(m.first.hour.Due)))
		results.NewNodeClaims = Room{For: ForMove, Load: m.trend.load, Until: until}.on(results.NewNodeClaims)
	}
	if !cheaper || before-after < least*before {
		return nil, nil
	}
	plan.Chosen.Results = results
	move.Plan, move.Saving, move.gain = plan, before-plan.Chosen.Price, m.gain(sk.group, after, len(bought) > 0)
	return move, nil
}

func (s *Snapshot) mayBuy(m *moving, group []*member, move *Move, bought []*scheduler.NodeClaim) bool {
	// A node that is replaced by its like could as well stay.
	pointless := func(claim *scheduler.NodeClaim) bool {
		server, priced := s.market.cheapest(claim)
		return !priced || slices.ContainsFunc(group, func(node *member) bool { return node.isLike(server) })
	}
	switch {
	case len(bought) == 0:
		return true
	case m.staging || slices.ContainsFunc(bought, pointless) || (len(bought) > 1 && !m.splits):
		return false
	default:
		// Pending pods may use the reserve of the quotas. A move is optional, so one that adds nodes must leave it free.
		return len(bought) <= len(move.First()) || s.LeavesReserve(bought)
	}
}

// passesLimits reports whether the new nodes would exceed the NodePool's limits while the nodes that go later are still there.
func (m *moving) passesLimits(group []*member, move *Move, results scheduler.Results) bool {
	later := lo.FilterMap(group, func(node *member, _ int) (*scheduler.ExistingNode, bool) {
		return &scheduler.ExistingNode{StateNode: node.StateNode}, !slices.Contains(move.First(), node.Name())
	})
	results.ExistingNodes = slices.Concat(results.ExistingNodes, later)
	return len(claimsOf(results.NewNodeClaims, m.pool.Name)) > 0 && overdrawn(m.pool.limitsLeft(results, results.NewNodeClaims))
}

// First names the nodes that go in the first command.
func (m *Move) First() []string {
	return lo.FilterMap(m.Nodes, func(node Leaving, _ int) (string, bool) { return node.Name, node.WithFirst })
}

// leaving says when each node of a group goes. As many as may go with the first do, so that no pod lands on them and is
// evicted again.
func (m *moving) leaving(group []*member, request *MoveRequest) []Leaving {
	group = slices.Clone(group)
	slices.SortStableFunc(group[1:], func(a, b *member) int { return a.hour.Due.Compare(b.hour.Due) })
	taken := 0
	nodes := lo.Map(group, func(node *member, _ int) Leaving {
		leaving := Leaving{Name: node.Name(), Plan: node.Labels()[corev1.LabelInstanceTypeStable], Pods: len(node.pods), Price: node.price}
		leaving.At = lo.Latest(m.now, node.hour.Due)
		if node == m.first || (request.Free.Has(node.Name()) && taken < request.Allowed) {
			leaving.At, leaving.WithFirst = m.now, true
			taken++
		}
		return leaving
	})
	slices.SortStableFunc(nodes, func(a, b Leaving) int { return a.At.Compare(b.At) })
	return nodes
}

// closed names the nodes that a plan may not count on. Those left open are the emptiest, which kube-scheduler fills first.
func (m *moving) closed(group []*state.StateNode, reliance float64) sets.Set[string] {
	staying := lo.Without(m.serving, group...)
	holds := func(node *state.StateNode) float64 { return 1 / max(m.trend.load.ShareOf(m.free[node]), rounding) }
	left := reliance * lo.SumBy(staying, holds)
	return nodeNames(lo.DropWhile(staying, func(node *state.StateNode) bool {
		open := left > 0 || reliance == 1
		left -= holds(node)
		return open
	})).Insert(m.forRollouts...)
}

// keepsRoom reports whether the NodePool would still have room for where its load is heading.
func (m *moving) keepsRoom(market *Market, group []*member, results scheduler.Results) bool {
	droppable := m.droppable(m.early())
	if droppable == m.spare {
		return true
	}
	var dropped history.Load
	for _, node := range group {
		dropped = dropped.Plus(node.room)
	}
	for _, claim := range results.NewNodeClaims {
		droppable = droppable.Plus(market.roomOf(claim))
	}
	// Every node has room for many pods, whatever its size.
	dropped.Pods = 0
	return dropped.Fits(droppable)
}
