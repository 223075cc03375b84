package estimate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// offeredLabels are the labels that the NodePools give their nodes.
type offeredLabels []scheduling.Requirements

func labelsOf(pools []*karpv1.NodePool) offeredLabels {
	return lo.Map(pools, func(pool *karpv1.NodePool, _ int) scheduling.Requirements {
		return scheduler.NewNodeClaimTemplate(pool).Requirements
	})
}

// lack reports whether no NodePool meets a requirement on a custom label. Well-known labels, such as those of a plan or
// a zone, are left to the scheduler.
func (o offeredLabels) lack(wanted corev1.NodeSelectorRequirement) bool {
	if key := cmp.Or(karpv1.NormalizedLabels[wanted.Key], wanted.Key); karpv1.WellKnownLabels.Has(key) {
		return false
	}
	return !lo.SomeBy(o, func(offered scheduling.Requirements) bool {
		return offered.IsCompatible(scheduling.NewNodeSelectorRequirements(wanted))
	})
}

func equals(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	affinity := lo.FromPtr(lo.FromPtr(spec.Affinity).NodeAffinity)
	return lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
}

// missing returns the keys that keep a pod off every new node.
func (o offeredLabels) missing(spec *corev1.PodSpec) []string {
	keys := slices.Sorted(maps.Keys(lo.PickBy(spec.NodeSelector, func(key, value string) bool { return o.lack(equals(key, value)) })))
	// One term that can be met is enough.
	terms := requiredTerms(spec)
	cannotBeMet := func(term corev1.NodeSelectorTerm) bool { return lo.SomeBy(term.MatchExpressions, o.lack) }
	if len(terms) > 0 && lo.EveryBy(terms, cannotBeMet) {
		for _, wanted := range terms[0].MatchExpressions {
			if o.lack(wanted) {
				keys = append(keys, wanted.Key)
			}
		}
	}
	return lo.Uniq(keys)
}

// dropMissing lets a pod run on new nodes as if they had the labels that it selects.
func (o offeredLabels) dropMissing(spec *corev1.PodSpec) {
	maps.DeleteFunc(spec.NodeSelector, func(key, value string) bool { return o.lack(equals(key, value)) })
	for _, term := range lo.ToSlicePtr(requiredTerms(spec)) {
		term.MatchExpressions = slices.DeleteFunc(term.MatchExpressions, o.lack)
	}
}
