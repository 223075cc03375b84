package why

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// size returns the pod's requests as one demand, and then one for each host port.
func (p *poolExplainer) size(ctx context.Context, pod *corev1.Pod) []demand {
	requests := resources.RequestsForPods(pod)
	// Karpenter core adds the pod's slot itself.
	delete(requests, corev1.ResourcePods)
	demands := []demand{{
		add: func(probe *corev1.Pod) {
			probe.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
		},
		explain: func(before *corev1.Pod, claim *scheduler.NodeClaim, _ error) Reason {
			return p.tooLarge(ctx, before, claim, requests)
		},
	}}
	for _, port := range lo.FlatMap(pod.Spec.Containers, func(c corev1.Container, _ int) []corev1.ContainerPort { return c.Ports }) {
		if port.HostPort == 0 {
			continue
		}
		demands = append(demands, demand{
			add: func(probe *corev1.Pod) { probe.Spec.Containers[0].Ports = append(probe.Spec.Containers[0].Ports, port) },
			explain: func(*corev1.Pod, *scheduler.NodeClaim, error) Reason {
				return because(HostPort, "needs host port %d, which a DaemonSet takes on each of its nodes", port.HostPort).
					fixedBy("use another hostPort, or keep that DaemonSet off these nodes")
			},
		})
	}
	return demands
}

// tooLarge explains requests that none of a NodeClaim's plans can hold. The NodeClaim was scheduled for empty, which is
// the pod without its requests.
func (p *poolExplainer) tooLarge(ctx context.Context, empty *corev1.Pod, claim *scheduler.NodeClaim, requests corev1.ResourceList) Reason {
	// A plan that cannot be bought would be a poor example.
	buyable := lo.FilterSliceToMap(p.plans, func(plan *cloudprovider.InstanceType) (string, bool, bool) {
		return plan.Name, true, plan.Offerings.Available().HasCompatible(claim.Requirements)
	})
	plans := lo.Filter(claim.InstanceTypeOptions, func(plan *cloudprovider.InstanceType, _ int) bool { return buyable[plan.Name] })
	plans = lo.CoalesceSliceOrEmpty(plans, claim.InstanceTypeOptions)
	var all []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if resources.IsZero(requests[name]) {
			continue
		}
		largest := slices.MaxFunc(plans, func(a, b *cloudprovider.InstanceType) int {
			return cmp.Or(resources.Cmp(a.Allocatable()[name], b.Allocatable()[name]), a.Capacity.Cpu().Cmp(*b.Capacity.Cpu()),
				a.Capacity.Memory().Cmp(*b.Capacity.Memory()), cmp.Compare(b.Name, a.Name))
		})
		needs := amount(name, requests[name])
		all = append(all, needs)
		offers := largest.Allocatable()[name].DeepCopy()
		if offers.IsZero() {
			return because(TooLarge, "needs %s; no plan allowed has any", needs).fixedBy("%s", p.largerPlan(claim, requests, name))
		}
		daemons := p.daemonsOn(ctx, empty, largest)[name]
		offers.Sub(daemons)
		if offers.Cmp(requests[name]) < 0 {
			reason := because(TooLarge, "needs %s; the largest plan allowed, %s, offers %s", needs, largest.Name, figure(name, offers))
			if !daemons.IsZero() {
				reason.Message += " after DaemonSets take " + figure(name, daemons)
			}
			return reason.fixedBy("%s", p.largerPlan(claim, requests, name))
		}
	}
	return because(TooLarge, "needs %s; no plan allowed offers all of that at once", strings.Join(all, " and ")).
		fixedBy("%s", p.largerPlan(claim, requests, ""))
}

// daemonsOn returns what Karpenter core reserves for DaemonSets on a plan. That is the NodeClaim's requests for a pod
// that requests nothing.
func (p *poolExplainer) daemonsOn(ctx context.Context, empty *corev1.Pod, plan *cloudprovider.InstanceType) corev1.ResourceList {
	pod := empty.DeepCopy()
	pod.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{corev1.LabelInstanceTypeStable: plan.Name})
	if claim, err := p.attempt(ctx, pod, withDaemonSets); err == nil {
		return claim.Spec.Resources.Requests
	}
	return nil
}

// largerPlan is the fix for a pod that lacks a resource.
func (p *poolExplainer) largerPlan(claim *scheduler.NodeClaim, requests corev1.ResourceList, lacking corev1.ResourceName) string {
	needed := resources.Merge(claim.Spec.Resources.Requests, requests)
	enough := lo.Filter(p.plans, func(plan *cloudprovider.InstanceType, _ int) bool { return resources.Fits(needed, plan.Allocatable()) })
	buyable := lo.Filter(enough, func(plan *cloudprovider.InstanceType, _ int) bool { return len(plan.Offerings.Available()) > 0 })
	hasResource := func(plan *cloudprovider.InstanceType) bool { return lo.HasKey(plan.Capacity, lacking) }
	// The pod's own selectors may also be what rules the larger plans out.
	narrower := "the NodePool's requirements"
	if pod := claim.Pods[0]; len(pod.Spec.NodeSelector) > 0 || pod.Spec.Affinity.NodeAffinity != nil {
		narrower += " and the pod's selectors"
	}
	switch {
	case lacking == corev1.ResourceEphemeralStorage:
		return "raise spec.storage.size or spec.storage.maxSize of " + v1alpha1.Kind + " " + p.class.Name + ", or lower the request"
	case len(buyable) > 0:
		cheapest := slices.MinFunc(buyable, func(a, b *cloudprovider.InstanceType) int {
			byPrice := cmp.Compare(a.Offerings.Available().Cheapest().Price, b.Offerings.Available().Cheapest().Price)
			return cmp.Or(byPrice, cmp.Compare(a.Name, b.Name))
		})
		return "allow a plan such as " + cheapest.Name + " in " + narrower + ", or lower the request"
	case len(enough) > 0:
		return "allow a plan such as " + enough[0].Name + " in " + narrower +
			", though none can be bought in the class's zones now; `controller plans` says why"
	case lacking != "" && !slices.ContainsFunc(p.plans, hasResource):
		return "correct the name of the resource, or add it to the plans' capacity with a NodeOverlay"
	default:
		return "lower the request, as no plan is large enough"
	}
}
