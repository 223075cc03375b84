package packing

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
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
	if err := s.objects.List(ctx, sets); err != nil {
		return nil, fmt.Errorf("listing DaemonSets, %w", err)
	}
	if s.Ignore.DaemonSets {
		sets.Items = nil
	}
	var all []daemon
	for i := range sets.Items {
		// A running pod shows what admission has added to the template.
		pod := s.cluster.GetDaemonSetPod(&sets.Items[i])
		if pod == nil {
			pod = daemonset.PodForDaemonSet(&sets.Items[i])
		}
		if daemons.Tolerates(pod, pool.Spec.Template.Spec.Taints) && (s.devices != nil || !podutils.HasDRARequirements(pod)) {
			all = append(all, daemon{pod: pod, alternatives: lo.Filter(daemons.Alternatives(pod, &sets.Items[i]), func(wanted scheduling.Requirements, _ int) bool {
				return pool.requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels)
			})})
		}
	}
	running := func(instanceType *cloudprovider.InstanceType) []int {
		return lo.Filter(lo.Range(len(all)), func(i, _ int) bool {
			return lo.SomeBy(all[i].alternatives, func(wanted scheduling.Requirements) bool { return instanceType.Requirements.Intersects(wanted) == nil })
		})
	}
	alike := lo.PartitionBy(pool.usable, func(instanceType *cloudprovider.InstanceType) string { return fmt.Sprint(running(instanceType)) })
	return lo.Map(alike, func(types []*cloudprovider.InstanceType, _ int) scheduler.DaemonOverheadGroup {
		group := scheduler.DaemonOverheadGroup{InstanceTypes: types, HostPortUsage: scheduling.NewHostPortUsage()}
		for _, i := range running(types[0]) {
			requests := resources.RequestsForPods(all[i].pod)
			if s.predictions != nil {
				requests = s.predictions.PredictedRequests(ctx, nil, all[i].pod)
			}
			group.DaemonOverhead = resources.Merge(group.DaemonOverhead, requests)
			group.HostPortUsage.Add(all[i].pod, scheduling.GetHostPorts(all[i].pod))
		}
		return group
	}), nil
}
