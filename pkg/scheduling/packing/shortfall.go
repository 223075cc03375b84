package packing

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// shortfall is a workload that would be on too few nodes if its pods went just anywhere.
type shortfall struct {
	*preference.Workload
	// settled has a replica from each node that the workload is sure of, and needed one for each node that it lacks.
	settled, needed []*corev1.Pod
}

// matters is false if any placement would do.
func (s *shortfall) matters() bool { return len(s.needed) > 0 && len(s.settled)+len(s.needed) > 1 }

func (s *spreading) shortfalls(ctx context.Context) ([]*shortfall, error) {
	moving := uids(s.request.Pods)
	// nodeOf has the pods whose node is not the plan's to choose.
	nodeOf := map[types.UID]string{}
	for _, workload := range s.workloads {
		for _, pod := range workload.Pods {
			if !moving.Has(pod.UID) {
				nodeOf[pod.UID] = pod.Spec.NodeName
			}
		}
	}
	found := s.shortfallsGiven(nodeOf)
	if len(found) == 0 || !s.request.PodsWait || len(s.request.Without) > 0 || len(s.nodes) == 0 {
		return found, nil
	}
	// kube-scheduler binds a pod to a ready node long before a new one could boot, which would then stay empty. And the
	// pod of a node that is being replaced needs no node beside that replacement.
	existing, err := s.onExistingNodes(ctx)
	for _, node := range existing {
		for _, pod := range node.Pods {
			if node.Initialized() || podutils.IsScheduled(pod) {
				nodeOf[pod.UID] = node.Name()
			}
		}
	}
	return s.shortfallsGiven(nodeOf), err
}

func (s *spreading) shortfallsGiven(nodeOf map[types.UID]string) []*shortfall {
	return lo.FilterMap(s.workloads, func(workload *preference.Workload, _ int) (*shortfall, bool) {
		settled := sortedValues(workload.OnePerNode(func(pod *corev1.Pod) string { return nodeOf[pod.UID] }))
		free := lo.Filter(workload.Pods, func(pod *corev1.Pod, _ int) bool { return nodeOf[pod.UID] == "" })
		each := &shortfall{Workload: workload, settled: settled, needed: lo.Slice(free, 0, s.nodesFor(workload)-len(settled))}
		return each, each.matters()
	})
}

// nodesFor returns how many nodes a workload is to have. A plan that is about saving keeps those that it has, and adds none.
func (s *spreading) nodesFor(workload *preference.Workload) int {
	// Pods cannot really wait while their nodes are only left out. Such a plan shows what buying anew would save.
	saving := s.request.Consolidation || (s.request.PodsWait && len(s.request.Without) > 0)
	if !saving {
		return workload.Nodes
	}
	return min(workload.Nodes, len(workload.OnePerNode(preference.BoundTo)))
}
