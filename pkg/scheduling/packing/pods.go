package packing

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// podInfo is a pod that needs a new node, with all that decides where it may go.
type podInfo struct {
	*corev1.Pod
	data    scheduler.PodData
	volumes scheduling.Volumes
	// owns are the pod's own terms, and selectedBy those of any pod that select it.
	owns, selectedBy []*term
}

func (s *search) describePods(ctx context.Context, start scheduler.Results) (map[types.UID]*podInfo, error) {
	var all []*term
	byID := map[string]*term{}
	intern := func(t term, _ int) *term {
		if byID[t.id] == nil {
			byID[t.id], all = &t, append(all, &t)
		}
		return byID[t.id]
	}
	owned := map[types.UID][]*term{}
	for _, pod := range placedPods(start) {
		owned[pod.UID] = lo.Map(termsOf(pod, s.ignoresPreferences()), intern)
	}
	// A running pod can keep new ones out of its zone.
	s.cluster.ForPodsWithAntiAffinity(func(pod *corev1.Pod, _ *corev1.Node) bool {
		for _, t := range termsOf(pod, true) {
			if t.kind == antiAffinity && !t.perNode() {
				intern(t, 0)
			}
		}
		return true
	})
	volumeTopology, pods := scheduler.NewVolumeTopology(s.objects), map[types.UID]*podInfo{}
	for _, pod := range podsOnClaims(start.NewNodeClaims) {
		info := &podInfo{Pod: pod, owns: owned[pod.UID], selectedBy: lo.Filter(all, func(t *term, _ int) bool { return t.selects(pod) })}
		info.data = scheduler.PodData{Requests: s.requestsOf(ctx, pod), StrictRequirements: scheduling.NewStrictPodRequirements(pod)}
		if info.data.Requirements = info.data.StrictRequirements; !s.ignoresPreferences() {
			info.data.Requirements = scheduling.NewPodRequirements(pod)
		}
		// Core too places a pod without the zone of a volume that it cannot read.
		info.data.VolumeRequirements, _ = volumeTopology.GetRequirements(ctx, pod)
		var err error
		info.volumes, err = scheduling.GetVolumes(ctx, s.objects, pod)
		if err = lo.CoalesceOrEmpty(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("reading the volumes of pod %s/%s, %w", pod.Namespace, pod.Name, err)
		}
		pods[pod.UID] = info
	}
	return pods, nil
}

// requestsOf returns what core's scheduler counts for a pod. For one that has a node, that may be a prediction.
func (s *Snapshot) requestsOf(ctx context.Context, pod *corev1.Pod) corev1.ResourceList {
	if s.predictions == nil || pod.Spec.NodeName == "" {
		return resources.RequestsForPods(pod)
	}
	return s.predictions.PredictedRequests(ctx, nil, pod)
}

// pin returns what a pod's node must keep of the NodeClaim that core gave it, such as the zone that a spread chose. It
// is nil for a pod that may go anywhere in the NodePool.
func (p *pool) pin(pod *podInfo, claim *scheduler.NodeClaim) scheduling.Requirements {
	keys := lo.FilterMap(slices.Concat(pod.owns, pod.selectedBy), func(t *term, _ int) (string, bool) { return t.key, !t.perNode() })
	choosy := lo.SomeBy(pod.data.Requirements.Values(), func(wanted *scheduling.Requirement) bool {
		// Where a NodePool has one value, as for its own name, a pod that it accepts has no choice to make.
		return !p.describesPlan(wanted.Key) && p.requirements.Get(wanted.Key).Len() != 1
	})
	if len(keys) == 0 && !choosy && len(pod.data.VolumeRequirements) == 0 {
		return nil
	}
	return lo.PickBy(claim.Requirements, func(key string, _ *scheduling.Requirement) bool {
		return !p.describesPlan(key) || slices.Contains(keys, key)
	})
}

// describesPlan reports whether a label follows from the plan, rather than from the zone or the NodePool.
func (p *pool) describesPlan(key string) bool {
	return key != corev1.LabelTopologyZone && key != corev1.LabelTopologyRegion && p.all[0].Requirements.Has(key)
}

// units divides a NodeClaim's pods into groups that can be moved separately. Pods with pod affinity by hostname stay
// together with the pods that their terms select.
func units(pods []*podInfo) [][]*podInfo {
	var bonds []*term
	for _, pod := range pods {
		bonds = append(bonds, lo.Filter(pod.owns, func(t *term, _ int) bool { return t.kind == affinity && t.perNode() })...)
	}
	bonded, single := lo.FilterReject(pods, func(pod *podInfo, _ int) bool { return lo.Some(bonds, slices.Concat(pod.owns, pod.selectedBy)) })
	if len(bonded) == 0 {
		return lo.Chunk(single, 1)
	}
	return append(lo.Chunk(single, 1), bonded)
}
