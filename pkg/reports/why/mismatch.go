package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

// Codes for something that a pod asks for and a NodePool does not offer.
const (
	NoPlans         Code = "NoPlans"
	Taint           Code = "Taint"
	Selector        Code = "Selector"
	VolumeZone      Code = "VolumeZone"
	TooLarge        Code = "TooLarge"
	HostPort        Code = "HostPort"
	TopologySpread  Code = "TopologySpread"
	PodAffinity     Code = "PodAffinity"
	PodAntiAffinity Code = "PodAntiAffinity"
	// Other is for any other cause. The message usually quotes Karpenter core.
	Other Code = "Other"
)

// demand is one thing that a pod asks for.
type demand struct {
	add func(*corev1.Pod)
	// explain is given the pod without the demand, and the NodeClaim that core would create for that.
	explain func(before *corev1.Pod, claim *scheduler.NodeClaim, refusal error) Reason
}

// mismatch finds why a NodePool cannot take a pod. It starts from a pod that asks for nothing, and adds the real pod's
// demands one at a time until Karpenter core's scheduler refuses it.
func (t *trial) mismatch(ctx context.Context, pod *corev1.Pod, refusal error) Reason {
	before := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, OwnerReferences: pod.OwnerReferences},
		Spec:       corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, Affinity: &corev1.Affinity{}},
	}
	claim, err := t.attempt(ctx, before, ideal)
	if err != nil {
		if _, without := t.attempt(ctx, before, withoutDaemonSets); without == nil {
			return because(TooLarge, "no plan allowed has room for the DaemonSets that would run on it").
				fixedBy("lower the DaemonSets' requests, or allow larger plans")
		}
		return t.noPlans(err)
	}
	for _, d := range slices.Concat([]demand{t.taints(pod)}, t.selectors(pod), t.volumes(ctx, pod), t.size(ctx, pod), t.neighbours(pod)) {
		after := before.DeepCopy()
		d.add(after)
		next, err := t.attempt(ctx, after, ideal)
		if err != nil {
			return d.explain(before, claim, err)
		}
		before, claim = after, next
	}
	if scheduler.IsDRAError(refusal) {
		return because(Other, "it has resource claims, which this command does not follow").fixedBy("see the events in `kubectl -n %s describe pod %s`", pod.Namespace, pod.Name)
	}
	return because(Other, "%v", refusal)
}

// noPlans finds the NodePool's own requirement that leaves no plan.
func (t *trial) noPlans(refusal error) Reason {
	const fix = "correct the NodePool's requirements; `controller plans` lists what there is"
	plans, requirements := t.plans, scheduler.NewNodeClaimTemplate(t.pool).Requirements
	for _, key := range slices.Sorted(maps.Keys(requirements)) {
		left := lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool {
			return plan.Requirements.Intersects(scheduling.NewRequirements(requirements[key])) == nil
		})
		if len(left) == 0 {
			return because(NoPlans, "its requirement %s leaves no plan%s", requirements[key], lo.Ternary(len(plans) < len(t.plans), ", together with its others", "")).fixedBy(fix)
		}
		plans = left
	}
	return because(NoPlans, "it can buy no node for any pod: %v", refusal).fixedBy(fix)
}

func (t *trial) taints(pod *corev1.Pod) demand {
	return demand{
		add: func(p *corev1.Pod) { p.Spec.Tolerations = pod.Spec.Tolerations },
		explain: func(*corev1.Pod, *scheduler.NodeClaim, error) Reason {
			taint, _ := lo.Find(t.pool.Spec.Template.Spec.Taints, func(taint corev1.Taint) bool {
				return taint.Effect != corev1.TaintEffectPreferNoSchedule && scheduling.Taints{taint}.ToleratesPod(pod) != nil
			})
			return because(Taint, "the pod does not tolerate the taint %s", taint.ToString()).
				fixedBy("if it belongs on these nodes, give it the toleration {key: %s, operator: Exists, effect: %s}", taint.Key, taint.Effect)
		},
	}
}

func (t *trial) selectors(pod *corev1.Pod) []demand {
	var demands []demand
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		value := pod.Spec.NodeSelector[key]
		demands = append(demands, demand{
			add: func(p *corev1.Pod) {
				p.Spec.NodeSelector = lo.Assign(p.Spec.NodeSelector, map[string]string{key: value})
			},
			explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
				return t.unmet(Selector, "selects "+key+"="+value, scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, value), claim)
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
			add: func(p *corev1.Pod) {
				p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: append([]corev1.NodeSelectorTerm{{MatchExpressions: terms[0].MatchExpressions[:i+1]}}, terms[1:]...),
				}}
			},
			explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
				wish := strings.TrimSpace(fmt.Sprintf("has an affinity for %s %s %s", expression.Key, expression.Operator, listed(expression.Values)))
				reason := t.unmet(Selector, wish, scheduling.NewRequirement(expression.Key, expression.Operator, expression.Values...), claim)
				reason.Message += lo.Ternary(len(terms) > 1, ", and no other term of the affinity fits either", "")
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
	values = lo.Filter(lo.Uniq(values), func(value string, _ int) bool { return claim.Requirements.Get(key).Has(value) })
	// Sorting by length first puts numbers in order.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return values
}

// unmet describes a label requirement that the NodeClaim cannot meet, and picks a fix.
func (t *trial) unmet(code Code, wish string, wanted *scheduling.Requirement, claim *scheduler.NodeClaim) Reason {
	key, values := wanted.Key, offered(claim, wanted.Key)
	reason := because(code, "%s; its nodes would have %s", wish, lo.Ternary(len(values) == 0, "no such label", listed(values)))
	inClass := slices.ContainsFunc(t.plans, func(plan *cloudprovider.InstanceType) bool {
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
	case inClass:
		return reason.fixedBy("allow that in the NodePool's requirements%s", lo.Ternary(code == Selector, ", or change what the pod selects", ""))
	case key == corev1.LabelTopologyZone || key == corev1.LabelTopologyRegion:
		return reason.fixedBy("add the zone to spec.zones of %s %s, and allow it in the NodePool", v1alpha1.Kind, t.class.Name)
	case len(t.plans) > 0 && t.plans[0].Requirements.Has(key) && t.Client == nil:
		return reason.fixedBy("no current plan has that, so change what the pod selects; with UPCLOUD_TOKEN, discontinued plans are tried too")
	case len(t.plans) > 0 && t.plans[0].Requirements.Has(key):
		return reason.fixedBy("no plan has that, so change what the pod selects; `controller plans` lists what there is")
	case len(values) > 0:
		return reason.fixedBy("change what the pod selects, or that label in the NodePool")
	}
	if nearest := advice.Nearest(key, slices.Sorted(maps.Keys(claim.Requirements))); nearest != "" && nearest != key {
		return reason.fixedBy("if %s was meant, correct the pod; otherwise add the label to the NodePool's spec.template.metadata.labels", nearest)
	}
	return reason.fixedBy("add the label to the NodePool's spec.template.metadata.labels, or change what the pod selects")
}

func (t *trial) volumes(ctx context.Context, pod *corev1.Pod) []demand {
	return lo.FilterMap(pod.Spec.Volumes, func(volume corev1.Volume, _ int) (demand, bool) {
		name := claimName(pod, &volume)
		return demand{
			add: func(p *corev1.Pod) { p.Spec.Volumes = append(p.Spec.Volumes, volume) },
			explain: func(before *corev1.Pod, claim *scheduler.NodeClaim, refusal error) Reason {
				before.Spec.Volumes = []corev1.Volume{volume}
				// The error is ignored, since the attempt has just read the same objects.
				places, _ := scheduler.NewVolumeTopology(t.World.Kube).GetRequirements(ctx, before)
				place := lo.FirstOrEmpty(places)
				for _, key := range slices.Sorted(maps.Keys(place)) {
					if wanted := place[key]; !slices.ContainsFunc(offered(claim, key), wanted.Has) {
						where := lo.Ternary(key == corev1.LabelTopologyZone, "is in zone ", "needs "+key+"=") + listed(slices.Sorted(slices.Values(wanted.Values())))
						return t.unmet(VolumeZone, "the pod's volume "+name+" "+where, wanted, claim)
					}
				}
				return because(Other, "the pod's volume %s cannot be attached: %v", name, refusal).fixedBy("give the pod fewer volumes")
			},
		}, name != ""
	})
}

func (t *trial) size(ctx context.Context, pod *corev1.Pod) []demand {
	requests := resources.RequestsForPods(pod)
	// Core adds this one itself.
	delete(requests, corev1.ResourcePods)
	ports := lo.Filter(lo.FlatMap(pod.Spec.Containers, func(c corev1.Container, _ int) []corev1.ContainerPort { return c.Ports }),
		func(port corev1.ContainerPort, _ int) bool { return port.HostPort != 0 })
	return append([]demand{{
		add: func(p *corev1.Pod) {
			p.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
		},
		explain: func(before *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
			return t.tooLarge(ctx, before, claim, requests)
		},
	}}, lo.Map(ports, func(port corev1.ContainerPort, _ int) demand {
		return demand{
			add: func(p *corev1.Pod) { p.Spec.Containers[0].Ports = append(p.Spec.Containers[0].Ports, port) },
			explain: func(*corev1.Pod, *scheduler.NodeClaim, error) Reason {
				return because(HostPort, "needs host port %d, which a DaemonSet takes on each of its nodes", port.HostPort).
					fixedBy("use another hostPort, or keep that DaemonSet off these nodes")
			},
		}
	})...)
}

// neighbours are the demands that depend on where other pods are.
func (t *trial) neighbours(pod *corev1.Pod) []demand {
	demands := []demand{{
		add: func(p *corev1.Pod) { p.Labels = pod.Labels },
		explain: func(_ *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
			return because(PodAntiAffinity, "the anti-affinity of other pods keeps it away from where these nodes would be (%s)", listed(offered(claim, corev1.LabelTopologyZone))).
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
				return because(code, "%s, and its nodes have no label %s", text, key).fixedBy("correct the topologyKey, or add that label to the NodePool")
			default:
				return because(code, "%s, which rules out %s", text, listed(values)).fixedBy("allow another value of %s in the NodePool and its class, or %s", key, fix)
			}
		}})
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		text := fmt.Sprintf("must spread over %s with a maxSkew of %d", spread.TopologyKey, spread.MaxSkew)
		if spread.MinDomains != nil {
			text += fmt.Sprintf(" and minDomains of %d", *spread.MinDomains)
		}
		rule(TopologySpread, spread.TopologyKey, text, "set whenUnsatisfiable: ScheduleAnyway", func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, spread)
		})
	}
	const soften = "make the rule a preferred one"
	affinity := lo.FromPtr(pod.Spec.Affinity)
	with, apart := lo.FromPtr(affinity.PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution, lo.FromPtr(affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	for i, term := range with {
		text := fmt.Sprintf("must share its %s with a pod that has %s", term.TopologyKey, metav1.FormatLabelSelector(term.LabelSelector))
		rule(PodAffinity, term.TopologyKey, text, "start such a pod if there is none, or "+soften, func(p *corev1.Pod) {
			p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: with[:i+1]}
		})
	}
	for i, term := range apart {
		text := fmt.Sprintf("must not share its %s with a pod that has %s", term.TopologyKey, metav1.FormatLabelSelector(term.LabelSelector))
		rule(PodAntiAffinity, term.TopologyKey, text, soften, func(p *corev1.Pod) {
			p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart[:i+1]}
		})
	}
	return demands
}
