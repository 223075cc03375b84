package packing

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
)

// nodesBefore returns copies of the existing nodes of a result, as they were before pods were placed on them.
func nodesBefore(results scheduler.Results) []*state.StateNode {
	return lo.Map(results.ExistingNodes, func(existing *scheduler.ExistingNode, _ int) *state.StateNode {
		node := existing.DeepCopy()
		for _, pod := range existing.Pods {
			node.HostPortUsage().DeletePod(client.ObjectKeyFromObject(pod))
			node.VolumeUsage().DeletePod(client.ObjectKeyFromObject(pod))
		}
		return node
	})
}

func podsOnClaims(claims []*scheduler.NodeClaim) []*corev1.Pod {
	return lo.FlatMap(claims, func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod { return claim.Pods })
}

func placedPods(results scheduler.Results) []*corev1.Pod {
	existing := lo.FlatMap(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods })
	return append(existing, podsOnClaims(results.NewNodeClaims)...)
}

func placed(results scheduler.Results) sets.Set[types.UID] { return uids(placedPods(results)) }

// allPods returns each pod once. Disruption gives an error to a pod that it places on a node that is not ready.
func allPods(results scheduler.Results) []*corev1.Pod {
	return lo.UniqBy(slices.AppendSeq(placedPods(results), maps.Keys(results.PodErrors)), uidOf)
}

func claimsOf(claims []*scheduler.NodeClaim, pool string) []*scheduler.NodeClaim {
	return lo.Filter(claims, func(claim *scheduler.NodeClaim, _ int) bool { return claim.NodePoolName == pool })
}

func poolOf(claim *scheduler.NodeClaim) string { return claim.NodePoolName }

func uidOf(pod *corev1.Pod) types.UID { return pod.UID }

func uids(pods []*corev1.Pod) sets.Set[types.UID] {
	return sets.New(lo.Map(pods, func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
}
