package packing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	disruptionutils "sigs.k8s.io/karpenter/pkg/utils/disruption"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

const (
	// A move must pay for itself within steadyPayback hours. The time is shorter the more the load has changed in the last
	// hour, since the fleet will then soon change again: it halves at a change of halvingChange, down to leastPayback.
	steadyPayback = 6
	leastPayback  = 1.5
	halvingChange = 0.08
	// evictionHours prices an eviction, as the time for which the NodePool's average pod runs for that money.
	evictionHours = 1
	// growthKept is the share of a growing load that a move leaves free. About half of that is in gaps that no pod fits, so
	// with less, moves would take back the room of each purchase, and the next pods would buy it again.
	growthKept = 0.2
	// reboundKept is the share of the trend's rebound that a move leaves free.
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
	free    map[*state.StateNode]history.Load
	spare   history.Load
	// forRollouts names the nodes that stay, and keep their room, for the surge of the next rolling update.
	forRollouts []string
	// staging is true while a move has bought its nodes, and some of the old ones are still to go. No other may then buy any.
	staging bool
	// vacancies counts, for each workload whose pods need nodes of their own, the nodes that have none of them.
	vacancies map[types.UID]int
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
	// evictions is the price of evicting its pods, and alone has the owners of those that need a node of their own.
	evictions float64
	alone     []types.UID
}

func (p *planning) readFleet(ctx context.Context, pool *pool) (*runningFleet, error) {
	f := &runningFleet{pool: pool, past: p.histories[pool.Name]}
	f.serving = lo.Filter(p.nodes, func(node *state.StateNode, _ int) bool {
		return node.Labels()[karpv1.NodePoolLabelKey] == pool.Name && inService(node) && !p.awaitsEvacuees(node)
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
	f.free = lo.SliceToMap(f.serving, func(node *state.StateNode) (*state.StateNode, history.Load) { return node, p.freeOn(node) })
	for _, room := range f.free {
		f.spare = f.spare.Plus(room)
	}
	slices.SortStableFunc(f.serving, func(a, b *state.StateNode) int {
		return cmp.Compare(f.trend.load.ShareOf(f.free[a]), f.trend.load.ShareOf(f.free[b]))
	})
	p.addMembers(ctx, f, nodes)
	f.priceEvictions()
	replicas := lo.CountValuesBy(lo.Filter(f.trend.pods, func(pod *corev1.Pod, _ int) bool { return needsOwnNode(pod) }), ownerOf)
	f.vacancies = lo.MapValues(replicas, func(count int, _ types.UID) int { return max(len(f.serving)-count, 0) })
	return f, nil
}

// priceEvictions lets no node's pods count for more than the node, since a few large pods can make the average dear.
func (f *runningFleet) priceEvictions() {
	used := lo.SumBy(f.members, func(m *member) float64 { return m.price * min(m.filled, 1) })
	pods := lo.SumBy(f.members, func(m *member) int { return len(m.pods) })
	for _, m := range f.members {
		m.evictions = evictionHours * min(used*float64(len(m.pods))/float64(max(pods, 1)), m.price)
	}
}

// clockAt is a clock that reads another time.
type clockAt struct {
	clock.Clock
	now time.Time
}

func (c clockAt) Now() time.Time                  { return c.now }
func (c clockAt) Since(t time.Time) time.Duration { return c.now.Sub(t) }

// hourOf returns a node's paid hour, or false if consolidateAfter will keep the node beyond it.
func (p *planning) hourOf(node removable, hours map[string]history.PaidHour) (history.PaidHour, bool) {
	hour, known := hours[node.Name()]
	// A budget with a schedule may be closed whenever the node is due, which would keep it for good.
	open := node.pool.MustGetAllowedDisruptions(clockAt{p.clock, hour.LastLaunch}, 1, karpv1.DisruptionReasonUnderutilized) > 0
	if !open && !node.pool.class.Spec.UsePaidHour {
		hour.Due = lo.Earliest(hour.Due, p.taken)
	}
	free := node.NodeClaim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeConsolidatable) ||
		!disruptionutils.IsUnderConsolidateAfter(node.pool.NodePool, node.NodeClaim, clockAt{p.clock, hour.Due})
	return hour, known && free
}

func (p *planning) addMembers(ctx context.Context, f *runningFleet, nodes []removable) {
	hours := f.past.PaidHours(p.clock, f.pool.NodePool, f.pool.class, p.servers.NodeClaims)
	rollouts := rolloutsOf(f.trend.pods)
	// The pods that wait for a node are not in the load yet.
	booting := slices.ContainsFunc(p.nodes, func(node *state.StateNode) bool {
		return node.Labels()[karpv1.NodePoolLabelKey] == f.pool.Name && p.isBooting(node)
	})
	for _, node := range nodes {
		hour, inTime := p.hourOf(node, hours)
		m := &member{removable: node, hour: hour, price: p.market.runningPrice(ctx, node.NodeClaim)}
		held := slices.Concat(node.pods, p.headroom[node.ProviderID()])
		requests := resources.Merge(lo.Map(held, func(pod *corev1.Pod, _ int) corev1.ResourceList {
			return p.predictedRequests(ctx, pod)
		})...)
		m.used, m.room = history.LoadOf(requests), loadOf(held).Plus(p.freeOn(node.StateNode))
		m.filled = serversFor(requests, resources.Subtract(node.Allocatable(), node.DaemonSetRequests()))
		m.alone = lo.FilterMap(node.pods, func(pod *corev1.Pod, _ int) (types.UID, bool) { return ownerOf(pod), needsOwnNode(pod) })
		room, bought := RoomOf(node.NodeClaim)
		wanted := bought && (booting || !hasShrunk(room.Load, f.trend.load))
		firstHour := m.hour.Until.Sub(history.ServerCreated(node.NodeClaim)) <= f.past.Hour
		m.hasRoom = wanted && firstHour
		if wanted && room.For == ForRollouts && rollouts.updatedSince(p.taken.Add(-f.past.Hour), room.Surge) {
			f.forRollouts = append(f.forRollouts, node.Name())
			f.serving, f.spare = lo.Without(f.serving, node.StateNode), f.spare.Less(p.freeOn(node.StateNode))
		} else if MovesApply(f.pool.class, node.NodeClaim) && inTime && m.price > 0 {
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

// freeOn is the room that neither pods nor CapacityBuffers have taken.
func (s *Snapshot) freeOn(node *state.StateNode) history.Load {
	return history.LoadOf(node.Available()).Less(loadOf(s.headroom[node.ProviderID()]))
}

// isOversized reports whether a node is less than half full, or its pods would cost a third less on new nodes.
func (f *runningFleet) isOversized(m *member) bool {
	return !m.hasRoom && (m.filled < oversized || slices.ContainsFunc(f.sizes, func(size sized) bool {
		count := math.Ceil(m.used.ShareOf(size.room))
		return (count <= 1 || f.pool.class.Spec.Packing.Splits()) && count*size.price <= m.price*2/3
	}))
}

// paybackAt returns the hours within which a move that is decided at some time must have paid for itself.
func (f *runningFleet) paybackAt(now time.Time) float64 {
	change := f.past.Most.Less(f.past.Least).ShareOf(f.past.Most.AtLeast(f.trend.load))
	if !f.past.Whole {
		// The ages of the pods show what has come, though not what has gone.
		young := lo.Filter(f.trend.pods, func(pod *corev1.Pod, _ int) bool { return now.Sub(pod.CreationTimestamp.Time) < f.past.Hour })
		change = max(change, loadOf(young).ShareOf(f.trend.load))
	}
	return max(steadyPayback/(1+change/halvingChange), leastPayback)
}

// droppable is the room that the NodePool can do without, given where its load is heading.
func (f *runningFleet) droppable(early bool) history.Load {
	kept := f.trend.rebound.Times(reboundKept)
	if f.trend.growth.ShareOf(f.trend.load) > leastTrend/2 {
		kept = kept.AtLeast(f.trend.load.Times(growthKept))
	}
	// Most of an oversized node goes even so.
	if early {
		kept = kept.AtMost(f.trend.load.Times(0.25))
	}
	return f.spare.Less(kept)
}
