package why

import (
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
)

// topology returns the demands that depend on where other pods are.
func (p *poolExplainer) topology(pod *corev1.Pod) []demand {
	demands := []demand{{
		add: func(probe *corev1.Pod) { probe.Labels = pod.Labels },
		explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
			zones := listed(offered(claim, corev1.LabelTopologyZone))
			return because(PodAntiAffinity, "the anti-affinity of other pods keeps it away from where these nodes would be (%s)", zones).
				fixedBy("allow another zone in the NodePool and its class, or loosen those pods' anti-affinity")
		},
	}}
	rule := func(code Code, key, text, fix string, add func(*corev1.Pod)) {
		demands = append(demands, demand{add: add, explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
			values := offered(claim, key)
			switch {
			case key == corev1.LabelHostname:
				return because(code, "%s, which rules out a new node", text).fixedBy("make room beside those pods, or %s", fix)
			case len(values) == 0:
				return because(code, "%s, and its nodes have no label %s", text, key).
					fixedBy("correct the topologyKey, or add that label to the NodePool")
			default:
				return because(code, "%s, which rules out %s", text, listed(values)).
					fixedBy("allow another value of %s in the NodePool and its class, or %s", key, fix)
			}
		}})
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		text := fmt.Sprintf("must spread over %s with a maxSkew of %d", spread.TopologyKey, spread.MaxSkew)
		if spread.MinDomains != nil {
			text += fmt.Sprintf(" and minDomains of %d", *spread.MinDomains)
		}
		rule(TopologySpread, spread.TopologyKey, text, "set whenUnsatisfiable: ScheduleAnyway", func(probe *corev1.Pod) {
			probe.Spec.TopologySpreadConstraints = append(probe.Spec.TopologySpreadConstraints, spread)
		})
	}
	const soften = "make the rule a preferred one"
	affinity := lo.FromPtr(pod.Spec.Affinity)
	with := lo.FromPtr(affinity.PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	apart := lo.FromPtr(affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	for i, term := range with {
		text := fmt.Sprintf("must share its %s with a pod that has %s", term.TopologyKey, metav1.FormatLabelSelector(term.LabelSelector))
		rule(PodAffinity, term.TopologyKey, text, "start such a pod if there is none, or "+soften, func(probe *corev1.Pod) {
			probe.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: with[:i+1]}
		})
	}
	for i, term := range apart {
		text := fmt.Sprintf("must not share its %s with a pod that has %s",
			term.TopologyKey, metav1.FormatLabelSelector(term.LabelSelector))
		rule(PodAntiAffinity, term.TopologyKey, text, soften, func(probe *corev1.Pod) {
			probe.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart[:i+1]}
		})
	}
	return demands
}
