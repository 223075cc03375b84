package why

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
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

// mismatch finds why a NodePool cannot take a pod. It starts from a pod that has only the real one's tolerations, and
// adds its demands one at a time until Karpenter core's scheduler refuses it.
func (p *poolExplainer) mismatch(ctx context.Context, pod *corev1.Pod, refusal error) Reason {
	before := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, OwnerReferences: pod.OwnerReferences},
		Spec:       corev1.PodSpec{Tolerations: pod.Spec.Tolerations, Affinity: &corev1.Affinity{}},
	}
	claim, err := p.attempt(ctx, before, withDaemonSets)
	if err != nil {
		if _, without := p.attempt(ctx, before, withoutDaemonSets); without == nil {
			return because(TooLarge, "no plan allowed has room for the DaemonSets that would run on it").
				fixedBy("lower the DaemonSets' requests, or allow larger plans")
		}
		return p.noPlans(err)
	}
	for _, d := range slices.Concat(p.selectors(pod), p.volumes(ctx, pod), p.size(ctx, pod), p.topology(pod)) {
		after := before.DeepCopy()
		d.add(after)
		next, err := p.attempt(ctx, after, withDaemonSets)
		if err != nil {
			return d.explain(before, claim, err)
		}
		before, claim = after, next
	}
	if scheduler.IsDRAError(refusal) {
		return because(Other, "it has resource claims, which this command does not follow").
			fixedBy("see the events in `kubectl -n %s describe pod %s`", pod.Namespace, pod.Name)
	}
	return because(Other, "%v", refusal)
}

// noPlans finds the NodePool's own requirement that leaves no plan.
func (p *poolExplainer) noPlans(refusal error) Reason {
	const fix = "correct the NodePool's requirements; `controller plans` lists what there is"
	plans := p.plans
	requirements := scheduler.NewNodeClaimTemplate(p.pool).Requirements
	for _, key := range slices.Sorted(maps.Keys(requirements)) {
		left := lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool {
			return plan.Requirements.Intersects(scheduling.NewRequirements(requirements[key])) == nil
		})
		if len(left) == 0 {
			reason := because(NoPlans, "its requirement %s leaves no plan", requirements[key]).fixedBy(fix)
			if len(plans) < len(p.plans) {
				reason.Message += ", together with its others"
			}
			return reason
		}
		plans = left
	}
	return because(NoPlans, "it can buy no node for any pod: %v", refusal).fixedBy(fix)
}
