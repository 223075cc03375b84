// Package reservation keeps a booting node for the pods that it was planned for. Its NodeClaim counts those pods, and its
// Node has a taint that only they are made to tolerate.
package reservation

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Counts says how many pods of each workload a node is for. See Workload for its keys.
type Counts map[string]int

// Workload is the same for pods that can take each other's place, such as an evicted pod and its successor. It is the
// namespace and the start of the name for the pods of a ReplicaSet or a Job, and the namespace and name for any other.
func Workload(pod *corev1.Pod) string {
	owner := lo.FromPtr(metav1.GetControllerOfNoCopy(pod))
	if pod.GenerateName != "" && slices.Contains([]string{"ReplicaSet", "ReplicationController", "Job"}, owner.Kind) {
		return pod.Namespace + "/" + pod.GenerateName
	}
	return pod.Namespace + "/" + pod.Name
}

func Count(pods []*corev1.Pod) Counts { return lo.CountValuesBy(pods, Workload) }

// Annotations returns what to set on a NodeClaim.
func (c Counts) Annotations() map[string]string {
	// A map of numbers always encodes.
	text, _ := json.Marshal(c)
	return map[string]string{v1alpha1.AnnotationReservedFor: string(text)}
}

// Of returns no counts for a NodeClaim whose annotation is missing or cannot be read.
func Of(claim *karpv1.NodeClaim) Counts {
	counts := Counts{}
	if json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationReservedFor]), &counts) != nil {
		return Counts{}
	}
	return counts
}

// Booting is a node that has not been initialized yet.
type Booting struct {
	Claim *karpv1.NodeClaim
	// Bound are the pods that it has already.
	Bound []*corev1.Pod
	// Waiting is set by Assign.
	Waiting []*corev1.Pod

	free Counts
}

// Assign gives each node the waiting pods that it is reserved for, and returns the others. A pod stays with the node
// whose taint it tolerates. Otherwise the oldest pods go to the nodes that registered first, and pending pods come
// before those that still have a node.
func Assign(nodes []*Booting, waiting []*corev1.Pod) (others []*corev1.Pod) {
	nodes = slices.SortedFunc(slices.Values(nodes), byRegistration)
	byWorkload := map[string][]*Booting{}
	for _, node := range nodes {
		node.Waiting = nil
		node.free = Of(node.Claim)
		for workload := range node.free {
			byWorkload[workload] = append(byWorkload[workload], node)
		}
		for _, pod := range node.Bound {
			if workload := Workload(pod); node.free[workload] > 0 {
				node.free[workload]--
			}
		}
	}
	others = slices.SortedFunc(slices.Values(waiting), byAge)
	for _, suits := range []func(*corev1.Pod, *karpv1.NodeClaim) bool{Admitted, selects} {
		others = slices.DeleteFunc(others, func(pod *corev1.Pod) bool {
			workload := Workload(pod)
			node, found := lo.Find(byWorkload[workload], func(node *Booting) bool {
				return node.free[workload] > 0 && suits(pod, node.Claim)
			})
			if found {
				node.free[workload]--
				node.Waiting = append(node.Waiting, pod)
			}
			return found
		})
	}
	return others
}

// selects is needed because a webhook can send the pods of one workload to different kinds of node.
func selects(pod *corev1.Pod, claim *karpv1.NodeClaim) bool {
	return Selects(pod, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: claim.Labels}})
}

// Selects reports whether a node meets a pod's node selector and required node affinity.
func Selects(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches
}

func byRegistration(a, b *Booting) int {
	first, second := RegisteredAt(a.Claim), RegisteredAt(b.Claim)
	return cmp.Or(falseFirst(first.IsZero(), second.IsZero()), first.Compare(second), cmp.Compare(a.Claim.Name, b.Claim.Name))
}

func byAge(a, b *corev1.Pod) int {
	return cmp.Or(
		falseFirst(podutils.IsScheduled(a), podutils.IsScheduled(b)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
