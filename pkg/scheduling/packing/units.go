package packing

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// tiesToNode reports whether a term puts its owner on the node of a pod that it selects.
func (t *term) tiesToNode() bool { return t.kind == affinity && t.perNode() }

// nodeTies returns the pods' required terms of pod affinity by hostname, each once.
func nodeTies(pods []*corev1.Pod) []term {
	return lo.Filter(distinctTerms(pods, true), func(t term, _ int) bool { return t.tiesToNode() })
}

// units divides a NodeClaim's pods into groups that can be moved separately. A pod with pod affinity by hostname stays
// together with pods that its terms select.
func units(pods []*podInfo) [][]*podInfo {
	owned := lo.FlatMap(pods, func(pod *podInfo, _ int) []*term { return pod.owns })
	ties := lo.Filter(lo.Uniq(owned), func(t *term, _ int) bool { return t.tiesToNode() })
	all := lo.Chunk(pods, 1)
	for _, t := range ties {
		tied, others := lo.FilterReject(all, func(unit []*podInfo, _ int) bool { return owns(unit, t) || selects(t, unit) })
		all = slices.Concat(others, join(tied, t))
	}
	return all
}

// join merges units so that each owner of a term is with a pod that the term selects. The owners are dealt out among the
// units with such a pod. If the term selects one of its owners, only the first of them may start a node, so all stay together.
func join(tied [][]*podInfo, t *term) [][]*podInfo {
	selected, owners := lo.FilterReject(tied, func(unit []*podInfo, _ int) bool { return selects(t, unit) })
	pods := lo.Flatten(tied)
	selectsOwner := slices.ContainsFunc(lo.Chunk(pods, 1), func(pod []*podInfo) bool { return owns(pod, t) && selects(t, pod) })
	if selectsOwner || len(selected) == 0 {
		return [][]*podInfo{pods}
	}
	for i, unit := range owners {
		selected[i%len(selected)] = slices.Concat(selected[i%len(selected)], unit)
	}
	return selected
}

func owns(unit []*podInfo, t *term) bool {
	return slices.ContainsFunc(unit, func(pod *podInfo) bool { return slices.Contains(pod.owns, t) })
}

func selects(t *term, unit []*podInfo) bool {
	return slices.ContainsFunc(unit, func(pod *podInfo) bool { return slices.Contains(pod.selectedBy, t) })
}
