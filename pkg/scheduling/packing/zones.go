package packing

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
)

// solve is solveOnce, except that it places all the pods that must be in different zones. Core places one in each round,
// since it leaves a new node's zone open. By the later rounds, the other pods may have used up a limit.
func (p *planning) solve(
	ctx context.Context, market *Market, pods []*corev1.Pod, nodes []*state.StateNode, recorder events.Recorder,
) (scheduler.Results, error) {
	apart := lo.Filter(distinctTerms(pods, true), func(t term, _ int) bool {
		return t.kind == antiAffinity && t.key == corev1.LabelTopologyZone
	})
	if len(apart) == 0 || !p.PodsWait {
		return p.solveOnce(ctx, market, pods, nodes, recorder)
	}
	involved := func(pod *corev1.Pod) bool {
		own := termsOf(pod, true)
		return slices.ContainsFunc(apart, func(t term) bool {
			return t.selects(pod) || slices.ContainsFunc(own, func(other term) bool { return other.id == t.id })
		})
	}
	fresh := func() []*state.StateNode {
		return lo.Map(nodes, func(node *state.StateNode, _ int) *state.StateNode { return node.DeepCopy() })
	}
	best, err := p.solveOnce(ctx, market, pods, fresh(), recorder)
	for err == nil && slices.ContainsFunc(lo.Keys(best.PodErrors), involved) {
		zones := openZones(market, best, involved)
		if len(zones) == 0 {
			break
		}
		pods = lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return inZone(pod, zones[pod.UID]) })
		next, nextErr := p.solveOnce(ctx, market, pods, fresh(), &eventList{})
		if nextErr != nil || len(next.PodErrors) >= len(best.PodErrors) {
			break
		}
		best = next
	}
	return best, err
}

// openZones returns the cheapest zone of its new node for each involved pod that selects none. It does so even if the node
// has only one left, since core goes on counting the pod in every zone that the node had when the pod was added.
func openZones(market *Market, results scheduler.Results, involved func(*corev1.Pod) bool) map[types.UID]string {
	zones := map[types.UID]string{}
	for _, claim := range results.NewNodeClaims {
		first, priced := market.cheapest(claim)
		for _, pod := range claim.Pods {
			if priced && involved(pod) && !lo.HasKey(pod.Spec.NodeSelector, corev1.LabelTopologyZone) {
				zones[pod.UID] = first.zone
			}
		}
	}
	return zones
}

func inZone(pod *corev1.Pod, zone string) *corev1.Pod {
	if zone == "" {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{corev1.LabelTopologyZone: zone})
	return pod
}
