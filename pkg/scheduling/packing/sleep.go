package packing

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

// AsleepError names a NodePool that is asleep, with its next time awake.
type AsleepError struct {
	Pool string
	timetable.Period
}

// Error says when a pod that waits for the NodePool will run.
func (s *AsleepError) Error() string {
	return fmt.Sprintf("NodePool %s is asleep, and wakes to have its pods running by %s", s.Pool,
		s.Due().Format("Mon 2006-01-02 15:04 MST"))
}

type sleepingPool struct {
	*pool
	sleep AsleepError
}

// WaitsFor returns the sleeping NodePool that will take a pod first. It is nil if none would, or if one that is awake could.
func (m *Market) WaitsFor(pod *corev1.Pod) *AsleepError {
	var first *AsleepError
	for _, pool := range m.sleeping {
		if (first == nil || pool.sleep.Start.Before(first.Start)) && pool.suits(pod) {
			first = &pool.sleep
		}
	}
	if first == nil || m.suits(pod) {
		return nil
	}
	return first
}

// suits reports whether a NodePool that is awake might buy a node for a pod.
func (m *Market) suits(pod *corev1.Pod) bool {
	return lo.SomeBy(lo.Values(m.pools), func(awake *pool) bool { return awake.suits(pod) })
}

func (p *pool) suits(pod *corev1.Pod) bool { return Suits(p.NodePool, p.requirements, p.all, pod) }

// Suits reports whether a NodePool with these requirements and plans might buy a node for a pod. It looks at the pod's
// tolerations, node affinity and requests, and not at what can be bought just now.
func Suits(pool *karpv1.NodePool, requirements scheduling.Requirements, plans []*cloudprovider.InstanceType, pod *corev1.Pod) bool {
	if !daemons.Tolerates(pod, pool.Spec.Template.Spec.Taints) {
		return false
	}
	requests := resources.RequestsForPods(pod)
	return slices.ContainsFunc(daemons.AlternativesOf(pod.Spec.NodeSelector, pod.Spec.Affinity), func(wanted scheduling.Requirements) bool {
		if !requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels) {
			return false
		}
		wanted.Add(requirements.Values()...)
		return slices.ContainsFunc(plans, func(plan *cloudprovider.InstanceType) bool {
			return resources.Fits(requests, plan.Allocatable()) && plan.Requirements.Intersects(wanted) == nil
		})
	})
}

// Awake returns the snapshot as it would be if no NodePool were asleep.
func (s *Snapshot) Awake() *Snapshot {
	awake, market := *s, *s.market
	awake.market, market.pools, market.sleeping = &market, maps.Clone(market.pools), nil
	for _, pool := range s.market.sleeping {
		if !nodepoolutils.IsStatic(pool.NodePool) {
			market.pools[pool.Name] = pool.pool
		}
	}
	return &awake
}
