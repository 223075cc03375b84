package packing

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

func hasGPU(instanceType *cloudprovider.InstanceType) bool {
	return !instanceType.Requirements.Get(v1alpha1.LabelInstanceGPUCount).Has("0")
}

// dropSpotPreferences returns all the pods of a result, and whether it changed any. Karpenter core treats a preference for
// spot as a requirement while it can be met, and UpCloud sells only GPU plans as spot. So the preference is removed
// from a pod that got a GPU plan for no other reason.
func (s *search) dropSpotPreferences(results scheduler.Results) ([]*corev1.Pod, bool) {
	changed := map[types.UID]*corev1.Pod{}
	for _, claim := range results.NewNodeClaims {
		pool := s.market.pools[claim.NodePoolName]
		if !lo.EveryBy(claim.InstanceTypeOptions, hasGPU) {
			continue
		}
		for _, pod := range claim.Pods {
			relaxed := withoutSpotPreference(pod)
			plans := pool.holding(resources.RequestsForPods(pod), scheduling.NewStrictPodRequirements(relaxed))
			if !equality.Semantic.DeepEqual(relaxed.Spec, pod.Spec) && !lo.EveryBy(plans, hasGPU) {
				changed[pod.UID] = relaxed
			}
		}
	}
	pods := lo.Map(allPods(results), func(pod *corev1.Pod, _ int) *corev1.Pod { return lo.ValueOr(changed, pod.UID, pod) })
	return pods, len(changed) > 0
}

// withoutSpotPreference returns a copy of the pod that keeps every other preference, and any true need for spot.
func withoutSpotPreference(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.TopologySpreadConstraints = slices.DeleteFunc(pod.Spec.TopologySpreadConstraints, prefersBothCapacityTypes)
	affinity := lo.FromPtr(pod.Spec.Affinity).NodeAffinity
	if affinity == nil {
		return pod
	}
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = lo.FilterMap(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PreferredSchedulingTerm, _ int) (corev1.PreferredSchedulingTerm, bool) {
			term.Preference.MatchExpressions = slices.DeleteFunc(term.Preference.MatchExpressions, needsSpot)
			return term, len(term.Preference.MatchExpressions) > 0
		})
	// Required terms are alternatives, which core tries in order.
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		others := lo.Reject(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm, _ int) bool {
			return slices.ContainsFunc(term.MatchExpressions, needsSpot)
		})
		if len(others) > 0 {
			required.NodeSelectorTerms = others
		}
	}
	return pod
}

func prefersBothCapacityTypes(spread corev1.TopologySpreadConstraint) bool {
	return spread.TopologyKey == karpv1.CapacityTypeLabelKey && spread.WhenUnsatisfiable == corev1.ScheduleAnyway
}

func needsSpot(expression corev1.NodeSelectorRequirement) bool {
	return expression.Key == karpv1.CapacityTypeLabelKey &&
		!scheduling.NewRequirement(expression.Key, expression.Operator, expression.Values...).Has(karpv1.CapacityTypeOnDemand)
}
