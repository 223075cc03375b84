package packing

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Foresee returns the move that would take a node first if the load stayed as it is, at once, when the node is due, or an
// hour after that. It does not ask a Balanced policy.
func (s *Snapshot) Foresee(ctx context.Context, pool, node string, budget Budget) (*Move, error) {
	f, err := s.fleetOf(ctx, pool)
	if f == nil {
		return nil, err
	}
	request := MoveRequest{
		Node: node, Pods: s.headroom.pods(), Budget: budget, Free: sets.New[string](),
		Allowed: s.disruptionsAllowed(f.pool.NodePool, karpv1.DisruptionReasonUnderutilized),
	}
	prepaid := f.pool.class.Spec.UsePaidHour
	first, found := lo.Find(f.members, func(m *member) bool { return m.Name() == node })
	if !found || request.Allowed < 1 {
		return nil, nil
	}
	for _, m := range f.members {
		if !prepaid || (!m.hour.Due.After(first.hour.Due) && m.hour.Until.After(first.hour.Due)) {
			request.Free.Insert(m.Name())
		}
	}
	if !prepaid && s.taken.Before(first.hour.Due) {
		if move, err := s.Move(ctx, request); move != nil || err != nil {
			return move, err
		}
	}
	request.WhenDue = true
	if move, err := s.Move(ctx, request); move != nil || err != nil || f.paybackAt(first.hour.Due) == steadyPayback {
		return move, err
	}
	request.Later = f.past.Hour
	move, err := s.Move(ctx, request)
	for i := range lo.FromPtr(move).Nodes {
		move.Nodes[i].At = move.Nodes[i].At.Add(request.Later)
	}
	return move, err
}

// foresight is how many nodes NextMoves tries, times the cluster's nodes. Each try takes time in proportion to the cluster, and
// in a well-packed NodePool none finds a move.
const foresight = 640

// Foresight is the earliest move of each NodePool that has one. Later moves depend on where kube-scheduler puts its pods.
type Foresight struct {
	Moves []*Move
	// Unsearched has, by NodePool, when the first node is due that was not tried.
	Unsearched map[string]time.Time
}

// NextMoves runs Foresee on the nodes of some NodePools, or of all, in the order in which they are due.
func (s *Snapshot) NextMoves(ctx context.Context, budget Budget, only ...string) (Foresight, error) {
	found := Foresight{Unsearched: map[string]time.Time{}}
	for _, pool := range slices.Sorted(slices.Values(lo.CoalesceSliceOrEmpty(only, lo.Keys(s.market.pools)))) {
		f, err := s.fleetOf(ctx, pool)
		if err != nil {
			return found, err
		}
		members := lo.FromPtr(f).members
		// Each NodePool gets its share of the tries.
		tries := max(foresight*len(members)/max(len(s.nodes)*len(s.nodes), 1), 1)
		byDue := func(a, b *member) int { return a.hour.Due.Compare(b.hour.Due) }
		var next *Move
		for i, node := range slices.SortedStableFunc(slices.Values(members), byDue) {
			if next != nil && !next.Nodes[0].At.After(node.hour.Due) {
				break
			}
			if i == tries {
				found.Unsearched[pool] = node.hour.Due
				break
			}
			move, err := s.Foresee(ctx, pool, node.Name(), budget)
			if err != nil {
				return found, err
			}
			if move != nil && (next == nil || move.Nodes[0].At.Before(next.Nodes[0].At)) {
				next = move
			}
		}
		found.Moves = lo.Compact(append(found.Moves, next))
	}
	return found, nil
}

// KeptForRollouts reports whether Foresee found no move for a node because rolling updates need its room.
func (s *Snapshot) KeptForRollouts(pool, node string) bool {
	return slices.Contains(lo.FromPtr(s.fleets[pool]).forRollouts, node)
}
