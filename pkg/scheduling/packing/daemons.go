package packing

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
func (p *planning) daemonGroups(ctx context.Context, pool *pool) ([]scheduler.DaemonOverheadGroup, error) {
	all, err := p.daemonsOf(ctx, pool)
	if err != nil {
		return nil, err
	}
	alike := lo.PartitionBy(pool.usable, func(plan *cloudprovider.InstanceType) string {
		return fmt.Sprint(lo.Map(all, func(d daemon, _ int) bool { return d.runsOn(plan) }))
	})
	return lo.Map(alike, func(plans []*cloudprovider.InstanceType, _ int) scheduler.DaemonOverheadGroup {
		group := scheduler.DaemonOverheadGroup{InstanceTypes: plans, HostPortUsage: scheduling.NewHostPortUsage()}
		for _, d := range all {
			if d.runsOn(plans[0]) {
				group.DaemonOverhead = resources.Merge(group.DaemonOverhead, p.predictedRequests(ctx, d.pod))
				group.HostPortUsage.Add(d.pod, scheduling.GetHostPorts(d.pod))
			}
		}
		return group
	}), nil
}

// daemonsOf returns the DaemonSets that may run on a NodePool's nodes.
func (p *planning) daemonsOf(ctx context.Context, pool *pool) ([]daemon, error) {
	if p.Ignore.DaemonSets {
		return nil, nil
	}
	daemonSets := &appsv1.DaemonSetList{}
	err := daemons.ForScheduler(p.objects, marketCloud{market: p.market}).List(ctx, daemonSets, client.UnsafeDisableDeepCopy)
	var found []daemon
	for _, set := range lo.ToSlicePtr(daemonSets.Items) {
		// A running pod shows what admission has added to the template.
		pod := p.cluster.GetDaemonSetPod(set)
		if pod == nil {
			pod = daemonset.PodForDaemonSet(set.DeepCopy())
		}
		ignored := p.settings.IgnoreDRARequests && podutils.HasDRARequirements(pod)
		if ignored || !daemons.Tolerates(pod, pool.Spec.Template.Spec.Taints) {
			continue
		}
		alternatives := lo.Filter(daemons.Alternatives(pod, set), func(wanted scheduling.Requirements, _ int) bool {
			return pool.requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels)
		})
		found = append(found, daemon{pod: pod, alternatives: alternatives})
	}
	return found, err
}

func (d daemon) runsOn(plan *cloudprovider.InstanceType) bool {
	return lo.SomeBy(d.alternatives, func(wanted scheduling.Requirements) bool { return plan.Requirements.Intersects(wanted) == nil })
}
