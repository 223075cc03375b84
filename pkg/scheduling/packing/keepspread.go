package packing

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// KeepsSpread reports whether each workload keeps the nodes that it should have, if the named nodes are drained into a result.
//
// kube-scheduler places drained pods in any order. It gives a replica a node of its own only if one still has room, so
// the nodes that lack a replica must have room for all the drained pods.
func (m *Market) KeepsSpread(workloads []*preference.Workload, drained sets.Set[string], results scheduler.Results) bool {
	isDrained := func(pod *corev1.Pod, _ int) bool { return drained.Has(pod.Spec.NodeName) }
	existing := sets.New(lo.Map(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) string { return node.Name() })...)
	requests := lo.PickByKeys(resources.RequestsForPods(lo.Filter(placedPods(results), isDrained)...), simulated)
	return lo.EveryBy(workloads, func(workload *preference.Workload) bool {
		replicas := workload.OnePerNode(preference.BoundTo)
		moving := lo.Filter(sortedValues(replicas), isDrained)
		staying := sets.KeySet(replicas).Intersection(existing)
		lacking := min(workload.Nodes-len(staying), len(moving))
		if lacking <= 0 {
			return true
		}
		others := results
		others.ExistingNodes = lo.Reject(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) bool {
			return staying.Has(node.Name())
		})
		places := lo.Filter(m.destinations(others, isDrained), func(place destination, _ int) bool { return place.suits(moving[0]) })
		free := resources.Merge(lo.Map(places, func(place destination, _ int) corev1.ResourceList { return place.free })...)
		return len(places) >= lacking && resources.Fits(requests, lo.PickByKeys(free, simulated))
	})
}

// suits leaves out a pod's rules about other pods, and its volumes.
func (d *destination) suits(pod *corev1.Pod) bool {
	planned := lo.ContainsBy(d.planned, func(other *corev1.Pod) bool { return other.UID == pod.UID })
	allowed := d.taints.ToleratesPod(pod) == nil && d.requirements.IsCompatible(scheduling.NewStrictPodRequirements(pod))
	return planned || (allowed && resources.Fits(resources.RequestsForPods(pod), d.free))
}
