package packing

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
)

var (
	errAlreadyBought = errors.New("another controller has just bought nodes for some of the same pods")
	errLimitTaken    = errors.New("another controller has just bought nodes that leave too little of a NodePool's limits")
)

// turn is one provisioning round or one disruption pass. The two run at the same time, and both buy for the pending pods
// and for those of nodes that are being deleted. Neither sees the other's NodeClaims until they are launched.
type turn struct {
	// own are the pods that this turn's purchases give a place, and others those of the turns that overlap it.
	own, others sets.Set[types.UID]
	// ownClaims are the NodeClaims of this turn's purchases, and otherClaims those of the turns that overlap it.
	ownClaims, otherClaims []*scheduler.NodeClaim
}

type turnKey struct{}

// turns holds the turns that have not ended.
type turns struct {
	mu   sync.Mutex
	open sets.Set[*turn]
}

// BeginTurn returns the context for Commit. It must be called before the check that the cluster state is synced, and end
// only once the NodeClaims have been created. A purchase is then either in the cluster state, or known to Commit.
func (p *Planner) BeginTurn(ctx context.Context) (_ context.Context, end func()) {
	p.turns.mu.Lock()
	defer p.turns.mu.Unlock()
	t := &turn{own: sets.New[types.UID](), others: sets.New[types.UID]()}
	for other := range p.turns.open {
		t.others = t.others.Union(other.own)
		t.otherClaims = append(t.otherClaims, other.ownClaims...)
	}
	p.turns.open.Insert(t)
	return context.WithValue(ctx, turnKey{}, t), func() {
		p.turns.mu.Lock()
		defer p.turns.mu.Unlock()
		p.turns.open.Delete(t)
	}
}

// admit records a purchase, unless it has a node for a pod that another turn's purchase has a place for, or the two
// together would exceed a NodePool's limits. A dry run has no turn.
func (all *turns) admit(ctx context.Context, market *Market, fleet Fleet) error {
	t, inTurn := ctx.Value(turnKey{}).(*turn)
	if !inTurn {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if t.others.Intersection(uids(podsOnClaims(fleet.NewNodeClaims))).Len() > 0 {
		return errAlreadyBought
	}
	together := slices.Concat(fleet.NewNodeClaims, t.otherClaims)
	for name := range lo.GroupBy(fleet.NewNodeClaims, poolOf) {
		if len(claimsOf(t.otherClaims, name)) > 0 && overdrawn(market.pools[name].limitsLeft(fleet.Results, together)) {
			return errLimitTaken
		}
	}
	t.ownClaims = append(t.ownClaims, fleet.NewNodeClaims...)
	t.own = t.own.Union(placed(fleet.Results))
	for other := range all.open {
		if other != t {
			other.others = other.others.Union(t.own)
			other.otherClaims = append(other.otherClaims, fleet.NewNodeClaims...)
		}
	}
	return nil
}
