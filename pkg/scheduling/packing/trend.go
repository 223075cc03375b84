package packing

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

// shrunk is the share of an earlier load below which a NodePool has stopped growing.
const shrunk = 0.9

// trend is a NodePool's load, and where it is heading.
type trend struct {
	pods []*corev1.Pod
	load history.Load
	// growth is what it has gained in the last hour, apart from its largest batch of pods. A single burst is no trend.
	growth history.Load
	// rebound is how much of what it has lost in the last hour may come back, as it has done before.
	rebound history.Load
}

// trendOf counts the pods on a NodePool's nodes, and those that wait for them.
func (s *Snapshot) trendOf(ctx context.Context, pool string, waiting []*corev1.Pod) (trend, error) {
	pods := slices.Clone(waiting)
	for _, node := range s.nodes {
		if node.Labels()[karpv1.NodePoolLabelKey] == pool {
			running, err := node.Pods(ctx, s.objects)
			if err != nil {
				return trend{}, err
			}
			pods = append(pods, lo.Filter(running, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })...)
		}
	}
	t := trend{pods: pods, load: loadOf(pods)}
	past := s.histories[pool]
	t.rebound = past.Most.Less(t.load).AtMost(past.Swing)
	if past.Known && !hasShrunk(past.Most, t.load) {
		// Evictions, rollouts and jobs make new pods without adding to the load, and a load that swings only comes back.
		running := t.load.Less(loadOf(waiting))
		t.growth = s.arrivals(pods[len(waiting):], past.Hour).AtMost(running.Less(past.Least).Less(past.Swing))
		// Growth that has ended is forgotten after half an hour.
		t.growth = t.growth.AtMost(running.Less(past.Lately).Times(3))
	}
	return t, nil
}

func hasShrunk(from, to history.Load) bool { return !from.Times(shrunk).Fits(to) }

// arrivals returns the load of the pods that were made within some time, without their largest batch.
func (s *Snapshot) arrivals(pods []*corev1.Pod, within time.Duration) history.Load {
	pods = lo.Filter(sharing(pods), func(pod *corev1.Pod, _ int) bool { return s.taken.Sub(pod.CreationTimestamp.Time) < within })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var all, batch, largest history.Load
	for i, pod := range pods {
		if i > 0 && pod.CreationTimestamp.Sub(pods[i-1].CreationTimestamp.Time) > max(s.settings.BatchIdleDuration, time.Second) {
			batch = history.Load{}
		}
		load := loadOf(pods[i : i+1])
		all, batch = all.Plus(load), batch.Plus(load)
		largest = largest.AtLeast(batch)
	}
	return all.Less(largest)
}

// sharing returns the real pods that more like them could join on a node. It leaves out those that cannot be moved, which
// would keep a node that has turned out too large.
func sharing(pods []*corev1.Pod) []*corev1.Pod {
	return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool {
		return needsOwnNode(pod) || provisioning.IsVirtualPod(pod) || pod.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true"
	})
}

func loadOf(pods []*corev1.Pod) history.Load {
	return history.LoadOf(resources.RequestsForPods(pods...))
}

// sized is a plan with the room that DaemonSets leave of it.
type sized struct {
	choice
	room history.Load
}

// sizesOf returns a NodePool's plans without GPUs, cheapest first. It leaves out any that is no larger than a cheaper one.
func (p *planning) sizesOf(ctx context.Context, pool *pool) ([]sized, error) {
	groups, err := p.daemonGroups(ctx, pool)
	var all, useful []sized
	for _, group := range groups {
		for _, plan := range group.InstanceTypes {
			if choice, priced := pool.choose(plan, pool.requirements, 0); priced && !hasGPU(plan) {
				room := history.LoadOf(plan.Allocatable()).Less(history.LoadOf(group.DaemonOverhead))
				all = append(all, sized{choice: choice, room: room})
			}
		}
	}
	slices.SortFunc(all, func(a, b sized) int { return a.compare(b.choice) })
	for _, size := range all {
		if !slices.ContainsFunc(useful, func(cheaper sized) bool { return size.room.Fits(cheaper.room) }) {
			useful = append(useful, size)
		}
	}
	return useful, err
}
