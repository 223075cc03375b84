package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

// selectors returns a demand for each entry of the pod's nodeSelector, and each expression of its node affinity.
func (p *poolExplainer) selectors(pod *corev1.Pod) []demand {
	var demands []demand
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		value := pod.Spec.NodeSelector[key]
		demands = append(demands, demand{
			add: func(probe *corev1.Pod) {
				probe.Spec.NodeSelector = lo.Assign(probe.Spec.NodeSelector, map[string]string{key: value})
			},
			explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
				return p.unmet(Selector, "selects "+key+"="+value, scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, value), claim)
			},
		})
	}
	affinity := lo.FromPtr(pod.Spec.Affinity).NodeAffinity
	terms := lo.FromPtr(lo.FromPtr(affinity).RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	if len(terms) == 0 {
		return demands
	}
	// Terms are alternatives. The first is added one expression at a time, and the others are always included whole.
	for i, expression := range terms[0].MatchExpressions {
		demands = append(demands, demand{
			add: func(probe *corev1.Pod) {
				first := corev1.NodeSelectorTerm{MatchExpressions: terms[0].MatchExpressions[:i+1]}
				required := &corev1.NodeSelector{NodeSelectorTerms: append([]corev1.NodeSelectorTerm{first}, terms[1:]...)}
				probe.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
			},
			explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
				wish := fmt.Sprintf("has an affinity for %s %s %s", expression.Key, expression.Operator, listed(expression.Values))
				wanted := scheduling.NewRequirement(expression.Key, expression.Operator, expression.Values...)
				reason := p.unmet(Selector, strings.TrimSpace(wish), wanted, claim)
				if len(terms) > 1 {
					reason.Message += ", and no other term of the affinity fits either"
				}
				return reason
			},
		})
	}
	return demands
}

// offered returns the values that a label can have on a NodeClaim's node.
func offered(claim *scheduler.NodeClaim, key string) []string {
	values := lo.FlatMap(claim.InstanceTypeOptions, func(plan *cloudprovider.InstanceType, _ int) []string {
		if plan.Requirements.Has(key) {
			return plan.Requirements[key].Values()
		}
		return claim.Requirements.Get(key).Values()
	})
	return advice.SortValues(lo.Filter(values, func(value string, _ int) bool { return claim.Requirements.Get(key).Has(value) }))
}

// unmet describes a label requirement that the NodeClaim cannot meet, and picks a fix.
func (p *poolExplainer) unmet(code Code, wish string, wanted *scheduling.Requirement, claim *scheduler.NodeClaim) Reason {
	key := wanted.Key
	values := offered(claim, key)
	reason := because(code, "%s; its nodes would have %s", wish, cmp.Or(listed(values), "no such label"))
	describesPlan := len(p.plans) > 0 && p.plans[0].Requirements.Has(key)
	inClass := slices.ContainsFunc(p.plans, func(plan *cloudprovider.InstanceType) bool {
		return plan.Requirements.Has(key) && plan.Requirements[key].HasIntersection(wanted)
	})
	labelFix, mistaken := mistakes.LabelFix(key)
	switch {
	case key == corev1.LabelHostname:
		return because(code, "%s, and a new node has a new name", wish).fixedBy("make room on that node")
	case mistaken:
		return reason.fixedBy("%s", labelFix)
	case key == karpv1.NodePoolLabelKey:
		return reason.fixedBy("if the pod belongs on these nodes, change its selector")
	case inClass && code == Selector:
		return reason.fixedBy("allow that in the NodePool's requirements, or change what the pod selects")
	case inClass:
		return reason.fixedBy("allow that in the NodePool's requirements")
	case key == corev1.LabelTopologyZone || key == corev1.LabelTopologyRegion:
		return reason.fixedBy("add the zone to spec.zones of %s %s, and allow it in the NodePool", v1alpha1.Kind, p.class.Name)
	case describesPlan && p.Client == nil:
		return reason.fixedBy("no current plan has that, so change what the pod selects; " +
			"with UPCLOUD_TOKEN, discontinued plans are tried too")
	case describesPlan:
		return reason.fixedBy("no plan has that, so change what the pod selects; `controller plans` lists what there is")
	case len(values) > 0:
		return reason.fixedBy("change what the pod selects, or that label in the NodePool")
	}
	if nearest := advice.Nearest(key, slices.Sorted(maps.Keys(claim.Requirements))); nearest != "" && nearest != key {
		return reason.fixedBy("if %s was meant, correct the pod; "+
			"otherwise add the label to the NodePool's spec.template.metadata.labels", nearest)
	}
	return reason.fixedBy("add the label to the NodePool's spec.template.metadata.labels, or change what the pod selects")
}
