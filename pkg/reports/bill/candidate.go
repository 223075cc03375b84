package bill

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// candidate is a running node, with the pods that would need another node if it were removed.
type candidate struct {
	*Node
	// pods share their contents with the cache.
	pods  []*corev1.Pod
	stays bool
}

// candidateOf returns nil for a node that is still starting, or is being disrupted or deleted.
func candidateOf(ctx context.Context, planner *packing.Planner, node *Node, budgets pdb.Limits) (*candidate, error) {
	if node.State != Running {
		return nil, nil
	}
	joined := &corev1.Node{}
	if err := planner.Kube.Get(ctx, client.ObjectKey{Name: node.Name}, joined, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	isDisrupted := func(taint corev1.Taint) bool { return taint.MatchTaint(&karpv1.DisruptedNoScheduleTaint) }
	if slices.ContainsFunc(joined.Spec.Taints, isDisrupted) {
		return nil, nil
	}
	pods, err := podsOn(ctx, planner.Kube, node.Name)
	if err != nil {
		return nil, err
	}
	moving := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
	disruptable := lo.EveryBy(pods, func(pod *corev1.Pod) bool { return podutils.IsDisruptable(pod, planner.Clock, nil) })
	evictable := lo.EveryBy(moving, func(pod *corev1.Pod) bool { return budgets.IsCurrentlyReschedulable(pod, planner.Clock, nil) })
	priced := node.Hourly != 0 && node.listed.Hourly != 0
	moving = append(moving, planner.Headroom()[node.providerID]...)
	return &candidate{Node: node, pods: moving, stays: packing.Protected(joined) || !disruptable || !evictable || !priced}, nil
}

func providerIDs(candidates []candidate) sets.Set[string] {
	return sets.New(lo.Map(candidates, func(c candidate, _ int) string { return c.providerID })...)
}
