package packing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

// This file compares a NodePool's running nodes with those that it could have, by sums of requests alone. That is quick
// enough to try every plan. Core's scheduler then checks the few moves that look best.

// mostMoved bounds the nodes of one move.
const mostMoved = 12

// sketch is a move that core's scheduler has not checked yet.
type sketch struct {
	group []*member
	// reliance is the share of the other nodes' spare room that it may use.
	reliance float64
	// gain is an estimate.
	gain float64
}

// reliances are tried in turn, since kube-scheduler finds only some of the gaps in a fleet.
var reliances = []float64{1, 0.6, 0.3, 0}

// moving is the search for a move that takes one node first.
type moving struct {
	*runningFleet
	first *member
	now   time.Time
	// payback is the hours within which the move must have paid for itself.
	payback float64
	// splits allows several new nodes.
	splits bool
}

func (m *moving) early() bool { return m.now.Before(m.first.hour.Due) }

// wait returns the hours that a node is still paid for, beyond the time that its move takes.
func (m *moving) wait(node *member, replaced bool) float64 {
	switch {
	case node == m.first && m.early() && node.filled < oversized/2:
		// Users expect a node that is nearly empty to go, even if waiting would be a little cheaper.
		return 0
	case replaced && m.now.After(node.hour.LastLaunch):
		return 1
	default:
		return float64(max(node.hour.Due.Sub(m.now), 0)) / float64(m.past.Hour)
	}
}

// worth is what a node's removal saves within the payback time, less the price of its evictions.
func (m *moving) worth(node *member, replaced bool) float64 {
	return node.price*(m.payback-m.wait(node, replaced)) - node.evictions
}

// gain is what is left of a move's saving within the payback time, after all that it costs.
func (m *moving) gain(group []*member, newPrice float64, replaced bool) float64 {
	// A move without the first node begins when one of its own is due.
	var worth, begins float64
	if group[0] != m.first {
		begins = 1
	}
	for _, node := range group {
		worth += m.worth(node, replaced)
		begins = min(begins, m.wait(node, replaced))
	}
	return worth - newPrice*(m.payback-begins)
}

// sketches returns the best groups for each reliance, the most promising first. They all have the first node, or all lack it.
func (m *moving) sketches(withFirst bool) []sketch {
	others := lo.Filter(m.members, func(node *member, _ int) bool {
		return node != m.first && m.worth(node, true) > 0 && new(node.Capacity()[v1alpha1.ResourceNVIDIAGPU]).IsZero()
	})
	value := func(node *member) float64 {
		return m.worth(node, true) / max(node.room.ShareOf(m.trend.load), rounding)
	}
	slices.SortStableFunc(others, func(a, b *member) int { return cmp.Compare(value(b), value(a)) })
	var all []sketch
	if withFirst {
		others = slices.Insert(others, 0, m.first)
	}
	for _, reliance := range reliances {
		for _, nodes := range [][]*member{others, lo.Slice(others, 0, 1)} {
			best := m.bestFor(nodes, reliance)
			repeated := slices.ContainsFunc(all, func(s sketch) bool { return s.reliance == reliance && slices.Equal(s.group, best.group) })
			if best.gain > 0 && !repeated {
				all = append(all, withHalves(best)...)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sketch) int { return cmp.Compare(b.gain, a.gain) })
	return all
}

// withHalves adds ever smaller parts of a sketch whose pods may have to be apart, which the sums know nothing of.
func withHalves(s sketch) []sketch {
	apart := func(pod *corev1.Pod) bool { return needsOwnNode(pod) || len(termsOf(pod, false)) > 0 }
	if len(s.group) <= 2 || !slices.ContainsFunc(s.group, func(node *member) bool { return slices.ContainsFunc(node.pods, apart) }) {
		return []sketch{s}
	}
	return append(withHalves(sketch{group: s.group[:(len(s.group)+1)/2], reliance: s.reliance, gain: s.gain * 2 / 3}), s)
}

// bestFor tries each plan, and none, as the replacement for some of the nodes.
func (m *moving) bestFor(nodes []*member, reliance float64) sketch {
	best := m.fill(nodes, sized{}, 0, reliance)
	for _, size := range m.sizes {
		unlike := lo.Reject(nodes, func(node *member, _ int) bool { return node.isLike(size.choice) })
		if slices.Contains(nodes, m.first) && !slices.Contains(unlike, m.first) {
			continue
		}
		for _, count := range m.counts(size) {
			if next := m.fill(unlike, size, count, reliance); next.gain > best.gain+rounding {
				best = next
			}
		}
	}
	return best
}

// counts returns the numbers of new nodes of one plan to try.
func (m *moving) counts(size sized) []float64 {
	if m.staging {
		return nil
	}
	if !m.splits {
		return []float64{1}
	}
	enough := math.Ceil(m.first.used.ShareOf(size.room))
	return []float64{max(enough-1, 1), enough, enough + 1, enough + 2}
}

// hasVacancies reports whether there would be a node for each pod that needs its own, if one more node joined a group.
func (m *moving) hasVacancies(group []*member, node *member, bought int) bool {
	return lo.EveryBy(node.alone, func(owner types.UID) bool {
		return lo.CountBy(group, func(other *member) bool { return slices.Contains(other.alone, owner) }) < m.vacancies[owner]+bought
	})
}

// fill takes as many of some nodes as new room and the spare room can stand in for. It is empty if that leaves out the first
// node, or saves too little.
func (m *moving) fill(nodes []*member, size sized, count, reliance float64) sketch {
	bought, price := size.room.Times(count), size.price*count
	s := sketch{reliance: reliance}
	var used, room history.Load
	var before float64
	droppable := m.droppable(m.early()).Plus(bought)
	for _, node := range nodes {
		moreUsed, moreRoom := used.Plus(node.used), room.Plus(node.room)
		spare := m.spare.Less(moreRoom.Less(moreUsed))
		fits := moreRoom.Fits(droppable) && moreUsed.Fits(bought.Plus(spare.Times(reliance)))
		if fits && len(s.group) < mostMoved && m.hasVacancies(s.group, node, int(count)) {
			s.group, used, room, before = append(s.group, node), moreUsed, moreRoom, before+node.price
		} else if node == m.first {
			return sketch{}
		}
	}
	if len(s.group) == 0 || before-price < LeastSaving*before {
		return sketch{}
	}
	s.gain = m.gain(s.group, price, price > 0)
	return s
}
