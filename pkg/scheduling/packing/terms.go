package packing

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

type termKind int

const (
	spread termKind = iota
	affinity
	antiAffinity
)

// term is a rule of one pod about others: a topology spread constraint, or a term of pod affinity or anti-affinity.
type term struct {
	// id is the same for equal terms.
	id       string
	kind     termKind
	key      string
	maxSkew  int64
	selector labels.Selector
	// namespaces is nil for all of them.
	namespaces []string
}

func (t *term) selects(pod *corev1.Pod) bool {
	return (t.namespaces == nil || slices.Contains(t.namespaces, pod.Namespace)) && t.selector.Matches(labels.Set(pod.Labels))
}

func (t *term) perNode() bool { return t.key == corev1.LabelHostname }

// distinctTerms returns the terms of all the pods, each once.
func distinctTerms(pods []*corev1.Pod, ignorePreferences bool) []term {
	all := lo.FlatMap(pods, func(pod *corev1.Pod, _ int) []term { return termsOf(pod, ignorePreferences) })
	return lo.UniqBy(all, func(t term) string { return t.id })
}

// termsOf returns a pod's terms. Those that core could not meet are already gone from the pods of its results.
func termsOf(pod *corev1.Pod, ignorePreferences bool) []term {
	var terms []term
	add := func(t term, selector *metav1.LabelSelector) {
		var err error
		if t.selector, err = metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil {
			t.key = lo.ValueOr(karpv1.NormalizedLabels, t.key, t.key)
			t.id = fmt.Sprint(t.kind, t.maxSkew, t.namespaces, t.key, " ", t.selector)
			terms = append(terms, t)
		}
	}
	addAll := func(kind termKind, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		var all []corev1.PodAffinityTerm
		if !ignorePreferences {
			all = lo.Map(preferred, func(each corev1.WeightedPodAffinityTerm, _ int) corev1.PodAffinityTerm { return each.PodAffinityTerm })
		}
		for _, each := range append(all, required...) {
			t := term{kind: kind, key: each.TopologyKey}
			// A namespace selector is treated as matching all namespaces, which can only make the plan more cautious.
			if each.NamespaceSelector == nil {
				t.namespaces = lo.CoalesceSliceOrEmpty(each.Namespaces, []string{pod.Namespace})
			}
			add(t, each.LabelSelector)
		}
	}
	for _, each := range pod.Spec.TopologySpreadConstraints {
		applies := !ignorePreferences || each.WhenUnsatisfiable == corev1.DoNotSchedule
		if applies && each.MaxSkew != preference.AnySkew {
			t := term{kind: spread, key: each.TopologyKey, maxSkew: int64(each.MaxSkew), namespaces: []string{pod.Namespace}}
			add(t, each.LabelSelector)
		}
	}
	together, apart := lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAffinity), lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity)
	addAll(affinity, together.RequiredDuringSchedulingIgnoredDuringExecution, together.PreferredDuringSchedulingIgnoredDuringExecution)
	addAll(antiAffinity, apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	return terms
}
