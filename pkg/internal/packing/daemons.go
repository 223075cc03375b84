package packing

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// daemon is a DaemonSet's pod, with each set of requirements under which it runs.
type daemon struct {
	pod          *corev1.Pod
	alternatives []scheduling.Requirements
}

// daemonGroups sorts a NodePool's plans by the DaemonSets that would run on them. Core's NodeClaim needs the groups,
// and core does not export its own way to make them.
func (s *search) daemonGroups(ctx context.Context, pool *pool) ([]scheduler.DaemonOverheadGroup, error) {
	sets := &appsv1.DaemonSetList{}
	if err := s.Kube.List(ctx, sets); err != nil {
		return nil, fmt.Errorf("listing DaemonSets, %w", err)
	}
	taints := slices.DeleteFunc(slices.Clone(pool.Spec.Template.Spec.Taints), func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule })
	var daemons []daemon
	for i := range sets.Items {
		// A running pod shows what admission has added to the template.
		pod := s.Cluster.GetDaemonSetPod(&sets.Items[i])
		if pod == nil {
			pod = daemonset.PodForDaemonSet(&sets.Items[i])
		}
		if scheduling.Taints(taints).ToleratesPod(pod) == nil && (s.Devices != nil || !podutils.HasDRARequirements(pod)) {
			daemons = append(daemons, daemon{pod: pod, alternatives: lo.Filter(alternatives(pod, &sets.Items[i]), func(wanted scheduling.Requirements, _ int) bool {
				return pool.requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels)
			})})
		}
	}
	running := func(instanceType *cloudprovider.InstanceType) []int {
		return lo.Filter(lo.Range(len(daemons)), func(i, _ int) bool {
			return lo.SomeBy(daemons[i].alternatives, func(wanted scheduling.Requirements) bool { return instanceType.Requirements.Intersects(wanted) == nil })
		})
	}
	alike := lo.PartitionBy(pool.usable, func(instanceType *cloudprovider.InstanceType) string { return fmt.Sprint(running(instanceType)) })
	return lo.Map(alike, func(types []*cloudprovider.InstanceType, _ int) scheduler.DaemonOverheadGroup {
		group := scheduler.DaemonOverheadGroup{InstanceTypes: types, HostPortUsage: scheduling.NewHostPortUsage()}
		for _, i := range running(types[0]) {
			group.DaemonOverhead = resources.Merge(group.DaemonOverhead, resources.RequestsForPods(daemons[i].pod))
			group.HostPortUsage.Add(daemons[i].pod, scheduling.GetHostPorts(daemons[i].pod))
		}
		return group
	}), nil
}

// alternatives takes the node affinity from the template, since that of a running pod names its own node.
func alternatives(pod *corev1.Pod, set *appsv1.DaemonSet) []scheduling.Requirements {
	terms := lo.FromPtr(lo.FromPtr(lo.FromPtr(set.Spec.Template.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	return lo.Map(lo.CoalesceSliceOrEmpty(terms, []corev1.NodeSelectorTerm{{}}), func(term corev1.NodeSelectorTerm, _ int) scheduling.Requirements {
		wanted := scheduling.NewLabelRequirements(pod.Spec.NodeSelector)
		wanted.Add(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...).Values()...)
		return wanted
	})
}
