package why

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
)

// mostExplained limits the groups of pods that get an answer, as each runs the scheduler several times.
const mostExplained = 10

// NotExplained is the code of each group after those.
const NotExplained Code = "NotExplained"

// Waiting is some pods of one workload that wait alike, with the answer for one of them.
type Waiting struct {
	Workload workload.Ref `json:"workload"`
	Pods     int          `json:"pods"`
	Example  *PodAnswer   `json:"example"`
}

// Waits reports whether a pod has yet to get a node.
func Waits(pod *corev1.Pod) bool { return !podutils.IsScheduled(pod) && podutils.IsActive(pod) }

// Waiting explains those of the pods that wait. Those that will get no node come first.
func (c Config) Waiting(ctx context.Context, pods []*corev1.Pod) ([]Waiting, error) {
	e, err := c.newExplainer(ctx)
	if err != nil {
		return nil, err
	}
	return e.waiting(ctx, pods)
}

func (e *explainer) waiting(ctx context.Context, pods []*corev1.Pod) ([]Waiting, error) {
	all := []Waiting{}
	if pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return Waits(pod) }); len(pods) == 0 {
		return all, nil
	}
	results, err := e.round(ctx)
	if err != nil {
		return nil, err
	}
	// A pod's outlook is 0 if it gets no node, 1 for a node that is yet to be bought, and 2 for one that exists.
	outlooks := map[types.UID]int{}
	for outlook, placed := range [][]*corev1.Pod{
		lo.FlatMap(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod { return claim.Pods }),
		lo.FlatMap(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods }),
	} {
		for _, pod := range placed {
			outlooks[pod.UID] = outlook + 1
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(outlooks[a.UID]-outlooks[b.UID], workload.Of(a).Compare(workload.Of(b)), cmp.Compare(a.Name, b.Name))
	})
	alike := func(pod *corev1.Pod) lo.Entry[workload.Ref, int] {
		return lo.Entry[workload.Ref, int]{Key: workload.Of(pod), Value: outlooks[pod.UID]}
	}
	for i, group := range lo.PartitionBy(pods, alike) {
		pod := group[0]
		answer, settled := Settled(pod)
		switch {
		case settled:
		case i >= mostExplained:
			answer.Reason = because(NotExplained, "ask `controller why pod/%s -n %s`", pod.Name, pod.Namespace)
		default:
			round := func() (scheduler.Results, error) { return results, nil }
			if err := e.pod(ctx, answer, pod.DeepCopy(), round); err != nil {
				return nil, err
			}
		}
		all = append(all, Waiting{Workload: workload.Of(pod), Pods: len(group), Example: answer})
	}
	return all, nil
}
