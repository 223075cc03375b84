package why

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// meantFor reports whether a pod seems to belong in a NodePool, whatever rules it out. The pod does not select another pool, and
// it tolerates this one's taints, selects it, or requests the resource that a taint is named after.
func meantFor(pod *corev1.Pod, pool *karpv1.NodePool) bool {
	if !v1alpha1.UsesNodeClass(pool) {
		return false
	}
	offered, selects := scheduler.NewNodeClaimTemplate(pool).Requirements, false
	for key, wanted := range scheduling.NewStrictPodRequirements(pod) {
		if karpv1.WellKnownLabels.Has(key) && key != karpv1.NodePoolLabelKey {
			continue
		}
		if !offered.IsCompatible(scheduling.NewRequirements(wanted)) {
			return false
		}
		selects = selects || offered.Has(key)
	}
	taint, barred := barringTaint(pod, pool)
	open := !barred && pool.Spec.Replicas == nil
	return open || selects || lo.HasKey(resources.RequestsForPods(pod), corev1.ResourceName(taint.Key))
}

func barringTaint(pod *corev1.Pod, pool *karpv1.NodePool) (corev1.Taint, bool) {
	return lo.Find(pool.Spec.Template.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && scheduling.Taints{taint}.ToleratesPod(pod) != nil
	})
}

// sortByRelevance puts the likeliest cause first. Among equals it keeps the order in which core tries the NodePools.
func sortByRelevance(answers []PoolAnswer) {
	mismatches := []Code{Selector, VolumeZone, TooLarge, HostPort, TopologySpread, PodAffinity, PodAntiAffinity, NoPlans, Other}
	rank := func(a PoolAnswer) int {
		// The first of these that holds.
		return slices.Index([]bool{
			a.Verdict != No, a.Meant && !slices.Contains(mismatches, a.Code), a.Meant,
			a.Code != Taint && a.Code != Static && a.Code != OtherProvider, a.Code == Taint, true,
		}, true)
	}
	slices.SortStableFunc(answers, func(a, b PoolAnswer) int { return rank(a) - rank(b) })
}

// Relevant divides sorted answers into those worth reading, of which there is at least one, and the others.
func Relevant(answers []PoolAnswer) (relevant, others []PoolAnswer) {
	return lo.FilterReject(answers, func(a PoolAnswer, i int) bool { return i == 0 || a.Meant || a.Verdict != No })
}

// Cause is the pod's own Reason, or that of the likeliest NodePool if none can take it.
func (a *PodAnswer) Cause() Reason {
	if a.Code != RuledOut {
		return a.Reason
	}
	cause := a.NodePools[0].Reason
	cause.Message = "NodePool " + a.NodePools[0].NodePool + ": " + cause.Message
	return cause
}
