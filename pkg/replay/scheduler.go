package replay

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// This file places pods as kube-scheduler does with its default plugins and weights.

// startTime is from a pod's binding until it is ready.
const startTime = 5 * time.Second

type room struct{ milliCPU, memoryMiB, pods int64 }

func roomOf(list corev1.ResourceList) room {
	return room{milliCPU: list.Cpu().MilliValue(), memoryMiB: list.Memory().Value() >> 20, pods: list.Pods().Value()}
}

func (r room) plus(o room) room {
	return room{r.milliCPU + o.milliCPU, r.memoryMiB + o.memoryMiB, r.pods + o.pods}
}
func (r room) less(o room) room {
	return room{r.milliCPU - o.milliCPU, r.memoryMiB - o.memoryMiB, r.pods - o.pods}
}

// repels reports whether taints keep out the pods of a trace, which tolerate none.
func repels(taints []corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule })
}

func (s *server) takes(p *pod) bool {
	left := s.free.less(p.needs)
	return s.node != nil && !s.tainted && min(left.milliCPU, left.memoryMiB, left.pods) >= 0 && !repels(s.node.Spec.Taints)
}

func (c *cluster) schedule() {
	for _, p := range slices.Clone(c.pending) {
		feasible := lo.Filter(c.servers, func(s *server, _ int) bool { return s.takes(p) })
		if len(feasible) == 0 {
			if p.succeeds && !c.over() {
				c.outcome.EvictedPodsWaited++
			}
			p.succeeds = false
			continue
		}
		scores := spreadScores(p, feasible)
		for i, s := range feasible {
			scores[i] = 2*scores[i] + s.resourceScore(p)
		}
		_, best := lo.MaxIndex(scores)
		c.bind(p, feasible[best])
	}
}

// resourceScore adds the scores of LeastAllocated and BalancedAllocation.
func (s *server) resourceScore(p *pod) float64 {
	left := s.free.less(p.needs)
	cpu, memory := float64(left.milliCPU)/float64(s.whole.milliCPU), float64(left.memoryMiB)/float64(s.whole.memoryMiB)
	return (cpu+memory)/2 + 1 - math.Abs(cpu-memory)/2
}

// spreadScores are those of the default constraints, which spread a ReplicaSet over nodes with a skew of 3 and zones with 5.
func spreadScores(p *pod, feasible []*server) []float64 {
	onNode, inZone := map[*server]float64{}, map[string]float64{}
	for _, other := range lo.FromPtr(p.owner).pods {
		if other.server != nil && other.revision == p.revision {
			onNode[other.server]++
			inZone[other.server.Shape.Zone]++
		}
	}
	zones := lo.UniqBy(feasible, func(s *server) string { return s.Shape.Zone })
	crowding := lo.Map(feasible, func(s *server, _ int) float64 {
		return onNode[s]*math.Log(float64(len(feasible)+2)) + 2 + inZone[s.Shape.Zone]*math.Log(float64(len(zones)+2)) + 4
	})
	least, most := slices.Min(crowding), slices.Max(crowding)
	return lo.Map(crowding, func(own float64, _ int) float64 { return (most + least - own) / most })
}

func (c *cluster) bind(p *pod, s *server) {
	c.pending = lo.Without(c.pending, p)
	p.server, s.pods, s.free = s, append(s.pods, p), s.free.less(p.needs)
	p.Spec.NodeName = s.name
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}
	c.check(c.store.Update(c.ctx, p.Pod))
	c.notePodEvent(s)
	if p.arrived {
		c.waits = append(c.waits, c.Since(p.CreationTimestamp.Time)+startTime)
	}
	c.in(startTime, func() {
		if p.ended {
			return
		}
		p.ready, p.Status.Phase = true, corev1.PodRunning
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		c.check(c.store.Update(c.ctx, p.Pod))
		if p.owner != nil {
			c.changed = append(c.changed, p.owner)
		} else {
			c.in(p.length, func() { c.remove(p) })
		}
	})
}
