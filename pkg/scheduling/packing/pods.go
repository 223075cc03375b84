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

func (p *podInfo) terms() []*term { return lo.Union(p.owns, p.selectedBy) }

// describePods returns the pods on a result's NodeClaims.
func (s *search) describePods(ctx context.Context, results scheduler.Results) (map[types.UID]*podInfo, error) {
	terms := s.termsAround(results)
	byID := lo.KeyBy(terms, func(t *term) string { return t.id })
	pods := map[types.UID]*podInfo{}
	for _, pod := range podsOnClaims(results.NewNodeClaims) {
		volumes, err := scheduling.GetVolumes(ctx, s.objects, pod)
		if err != nil {
			return nil, fmt.Errorf("reading the volumes of pod %s/%s, %w", pod.Namespace, pod.Name, err)
		}
		pods[pod.UID] = &podInfo{
			Pod: pod, data: s.podData(ctx, pod), volumes: volumes,
			owns:       lo.Map(termsOf(pod, s.ignoresPreferences()), func(t term, _ int) *term { return byID[t.id] }),
			selectedBy: lo.Filter(terms, func(t *term, _ int) bool { return t.selects(pod) }),
		}
	}
	return pods, nil
}

// termsAround returns each term that can bear on the pods of a result, once.
func (s *search) termsAround(results scheduler.Results) []*term {
	terms := distinctTerms(placedPods(results), s.ignoresPreferences())
	// A running pod can keep new ones out of its zone.
	s.cluster.ForPodsWithAntiAffinity(func(pod *corev1.Pod, _ *corev1.Node) bool {
		terms = append(terms, lo.Filter(termsOf(pod, true), func(t term, _ int) bool { return t.kind == antiAffinity && !t.perNode() })...)
		return true
	})
	return lo.ToSlicePtr(lo.UniqBy(terms, func(t term) string { return t.id }))
}

// podData returns what core's scheduler works out about a pod before it places it.
func (s *Snapshot) podData(ctx context.Context, pod *corev1.Pod) scheduler.PodData {
	strict := scheduling.NewStrictPodRequirements(pod)
	data := scheduler.PodData{Requests: resources.RequestsForPods(pod), Requirements: strict, StrictRequirements: strict}
	if pod.Spec.NodeName != "" {
		data.Requests = s.predictedRequests(ctx, pod)
	}
	if !s.ignoresPreferences() && scheduling.HasPreferredNodeAffinity(pod) {
		data.Requirements = scheduling.NewPodRequirements(pod)
	}
	// Core too places a pod without the zone of a volume that it cannot read.
	data.VolumeRequirements, _ = scheduler.NewVolumeTopology(s.objects).GetRequirements(ctx, pod)
	return data
}

// predictedRequests returns what a pod that is made anew from the same workload will request.
func (s *Snapshot) predictedRequests(ctx context.Context, pod *corev1.Pod) corev1.ResourceList {
	if s.predictions == nil {
		return resources.RequestsForPods(pod)
	}
	return s.predictions.PredictedRequests(ctx, nil, pod)
}

// pin returns what a pod's node must keep of the NodeClaim that core gave it, such as the zone that a spread chose. It
// is nil for a pod that may go anywhere in the NodePool.
func (p *pool) pin(pod *podInfo, claim *scheduler.NodeClaim) scheduling.Requirements {
	keys := lo.FilterMap(pod.terms(), func(t *term, _ int) (string, bool) { return t.key, !t.perNode() })
	selectsPlace := lo.SomeBy(pod.data.Requirements.Values(), func(wanted *scheduling.Requirement) bool {
		// Where a NodePool has one value, as for its own name, a pod that it accepts has no choice to make.
		return !p.describesPlan(wanted.Key) && p.requirements.Get(wanted.Key).Len() != 1
	})
	if len(keys) == 0 && !selectsPlace && len(pod.data.VolumeRequirements) == 0 {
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
