package packing

import (
	"context"
	"slices"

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

// NextMoves returns the earliest move that Foresee finds in each NodePool. Later moves
// depend on where kube-scheduler puts the pods of that one.
func (s *Snapshot) NextMoves(ctx context.Context, budget Budget, only ...string) ([]*Move, error) {
	var moves []*Move
	for _, pool := range slices.Sorted(slices.Values(lo.CoalesceSliceOrEmpty(only, lo.Keys(s.market.pools)))) {
		f, err := s.fleetOf(ctx, pool)
		if err != nil {
			return nil, err
		}
		byDue := func(a, b *member) int { return a.hour.Due.Compare(b.hour.Due) }
		var next *Move
		for _, node := range slices.SortedStableFunc(slices.Values(lo.FromPtr(f).members), byDue) {
			if next != nil && !next.Nodes[0].At.After(node.hour.Due) {
				break
			}
			move, err := s.Foresee(ctx, pool, node.Name(), budget)
			if err != nil {
				return nil, err
			}
			if move != nil && (next == nil || move.Nodes[0].At.Before(next.Nodes[0].At)) {
				next = move
			}
		}
		moves = append(moves, next)
	}
	return lo.Compact(moves), nil
}

// KeptForRollouts reports whether Foresee found no move for a node because rolling updates need its room.
func (s *Snapshot) KeptForRollouts(pool, node string) bool {
	return slices.Contains(lo.FromPtr(s.fleets[pool]).forRollouts, node)
}
