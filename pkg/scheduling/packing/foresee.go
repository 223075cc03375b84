package packing

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Foresee returns the move that would take a node first if the load stayed as it is, at once or when the node is due. It
// does not ask a Balanced policy.
func (s *Snapshot) Foresee(ctx context.Context, pool, node string, budget Budget) (*Move, error) {
	f, err := s.fleetOf(ctx, pool)
	if f == nil {
		return nil, err
	}
	request := MoveRequest{
		Node: node, Budget: budget, Free: sets.New[string](),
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
	return s.Move(ctx, request)
}

// NextMoves returns the first move that Foresee finds in each NodePool, in the order in which its nodes are due. Later moves
// depend on where kube-scheduler puts the pods of that one.
func (s *Snapshot) NextMoves(ctx context.Context, budget Budget) ([]*Move, error) {
	var moves []*Move
	for _, pool := range slices.Sorted(maps.Keys(s.market.pools)) {
		f, err := s.fleetOf(ctx, pool)
		if err != nil {
			return nil, err
		}
		byDue := func(a, b *member) int { return a.hour.Due.Compare(b.hour.Due) }
		for _, node := range slices.SortedStableFunc(slices.Values(lo.FromPtr(f).members), byDue) {
			move, err := s.Foresee(ctx, pool, node.Name(), budget)
			if err != nil {
				return nil, err
			}
			if move != nil {
				moves = append(moves, move)
				break
			}
		}
	}
	return moves, nil
}

// KeptForRollouts reports whether Foresee found no move for a node because rolling updates need its room.
func (s *Snapshot) KeptForRollouts(pool, node string) bool {
	return slices.Contains(lo.FromPtr(s.fleets[pool]).forRollouts, node)
}
