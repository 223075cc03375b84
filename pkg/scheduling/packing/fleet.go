package packing

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

const (
	// A move must pay for itself within steadyPayback hours. The time is shorter the more the load has changed in the last
	// hour, since the fleet will then soon change again: it halves at a change of halvingChange, down to leastPayback.
	steadyPayback = 6
	leastPayback  = 1.5
	halvingChange = 0.08
	// evictionHours prices an eviction, as the time for which the NodePool's average pod could run for that money.
	evictionHours = 1
	// A move leaves room for these shares of the trend's growth and rebound.
	growthKept  = 0.25
	reboundKept = 0.5
	// oversized is the share in use below which a node does not wait for the end of its hour.
	oversized = 0.5
)

// runningFleet is one NodePool's nodes.
type runningFleet struct {
	pool  *pool
	past  history.Pool
	trend trend
	sizes []sized
	// members may be moved. serving has those and all others that take pods, the emptiest first.
	members []*member
	serving []*state.StateNode
	spare   history.Load
	// forRollouts names the nodes that stay, and keep their room, for the surge of the next rolling update.
	forRollouts []string
	// staging is true while a move has bought its nodes, and some of the old ones are still to go. No other may then buy any.
	staging bool
	// payback is the hours within which a move must have paid for itself.
	payback float64
	// evictionPrice is for one pod.
	evictionPrice float64
}

// member is a node that may be moved.
type member struct {
	removable
	price      float64
	hour       history.PaidHour
	used, room history.Load
	// filled is the share in use of the resource that is the shortest, and hasRoom is true if that is low on purpose.
	filled  float64
	hasRoom bool
}

func (p *planning) readFleet(ctx context.Context, pool *pool) (*runningFleet, error) {
	f := &runningFleet{pool: pool, past: p.histories[pool.Name]}
	f.serving = lo.Filter(p.nodes, func(node *state.StateNode, _ int) bool {
		return node.Labels()[karpv1.NodePoolLabelKey] == pool.Name && inService(node)
	})
	nodes, err := p.removable(ctx, f.serving, scheduler.Results{})
	if err != nil {
		return nil, err
	}
	if f.trend, err = p.trendOf(ctx, pool.Name, nil); err != nil {
		return nil, err
	}
	if f.sizes, err = p.sizesOf(ctx, pool); err != nil {
		return nil, err
	}
	f.evictionPrice = evictionHours * p.market.LeastPrice(pool.Name, resources.RequestsForPods(f.trend.pods...)) / max(f.trend.load.Pods, 1)
	change := f.past.Most.Less(f.past.Least).ShareOf(f.past.Most.AtLeast(f.trend.load))
	f.payback = max(steadyPayback/(1+change/halvingChange), leastPayback)
	free := lo.SliceToMap(f.serving, func(node *state.StateNode) (*state.StateNode, history.Load) { return node, freeOn(node) })
	for _, room := range free {
		f.spare = f.spare.Plus(room)
	}
	slices.SortStableFunc(f.serving, func(a, b *state.StateNode) int {
		return cmp.Compare(f.trend.load.ShareOf(free[a]), f.trend.load.ShareOf(free[b]))
	})
	p.addMembers(ctx, f, nodes)
	return f, nil
}

func (p *planning) addMembers(ctx context.Context, f *runningFleet, nodes []removable) {
	hours := f.past.PaidHours(p.clock, f.pool.NodePool, f.pool.class, p.servers.NodeClaims)
	rollouts := rolloutsOf(f.trend.pods)
	// The pods that wait for a node are not in the load yet.
	booting := slices.ContainsFunc(p.nodes, func(node *state.StateNode) bool {
		return node.Labels()[karpv1.NodePoolLabelKey] == f.pool.Name && p.isBooting(node)
	})
	for _, node := range nodes {
		m := &member{removable: node, hour: hours[node.Name()], used: loadOf(node.pods), price: p.market.runningPrice(ctx, node.NodeClaim)}
		m.room = m.used.Plus(freeOn(node.StateNode))
		m.filled = serversFor(resources.RequestsForPods(node.pods...), resources.Subtract(node.Allocatable(), node.DaemonSetRequests()))
		room, bought := RoomOf(node.NodeClaim)
		wanted := bought && (booting || !hasShrunk(room.Load, f.trend.load))
		firstHour := m.hour.Until.Sub(history.ServerCreated(node.NodeClaim)) <= f.past.Hour
		m.hasRoom = wanted && firstHour
		if wanted && room.For == ForRollouts && rollouts.updatedSince(p.taken.Add(-f.past.Hour), room.Surge) {
			f.forRollouts = append(f.forRollouts, node.Name())
			f.serving, f.spare = lo.Without(f.serving, node.StateNode), f.spare.Less(freeOn(node.StateNode))
		} else if MovesApply(f.pool.class, node.NodeClaim) && !m.hour.Until.IsZero() && m.price > 0 {
			f.members = append(f.members, m)
		}
	}
	f.staging = slices.ContainsFunc(p.servers.NodeClaims, func(claim karpv1.NodeClaim) bool {
		room, _ := RoomOf(&claim)
		ours := claim.Labels[karpv1.NodePoolLabelKey] == f.pool.Name && claim.DeletionTimestamp.IsZero()
		return ours && room.For == ForMove && p.taken.Before(room.Until.Time) && !hasShrunk(room.Load, f.trend.load)
	})
}

// isLike reports whether a new server would be the same as the node, but perhaps for its disk.
func (m *member) isLike(server choice) bool {
	return m.Labels()[corev1.LabelInstanceTypeStable] == server.instanceType.Name && server.price > (1-LeastSaving)*m.price
}

func freeOn(node *state.StateNode) history.Load {
	return history.LoadOf(node.Available()).AtLeast(history.Load{})
}

// isOversized reports whether a node is less than half full, or its pods would cost a third less on new nodes.
func (f *runningFleet) isOversized(m *member) bool {
	return !m.hasRoom && (m.filled < oversized || slices.ContainsFunc(f.sizes, func(size sized) bool {
		count := math.Ceil(m.used.ShareOf(size.room))
		return (count <= 1 || f.pool.class.Spec.Packing.Splits()) && count*size.price <= m.price*2/3
	}))
}

// droppable is the room that the NodePool can do without, given where its load is heading.
func (f *runningFleet) droppable(early bool) history.Load {
	kept := f.trend.growth.Times(growthKept).AtLeast(f.trend.rebound.Times(reboundKept))
	// Most of an oversized node goes even so.
	if early {
		kept = kept.AtMost(f.trend.load.Times(0.25))
	}
	return f.spare.Less(kept)
}
