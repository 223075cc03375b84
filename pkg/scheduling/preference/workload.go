// Package preference keeps a pod's preferences from costing more than they are worth.
//
// Karpenter core takes a preference as required for as long as it can buy a node that meets it. A soft spread or a
// preferred anti-affinity by hostname would so get a server for each replica. This package finds the workloads that
// have such a term, and makes copies of their pods in which only a few replicas must be on different nodes.
package preference

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// Workload is a set of replicas that prefer to be on different nodes.
type Workload struct {
	// Pods are sorted by age, which is the order in which core's scheduler takes pods of one size.
	Pods []*corev1.Pod
	// Nodes is how many nodes they should be on.
	Nodes int

	id string
}

// Workloads returns the workloads among the pods that should be on several nodes. Each should have the given number of
// nodes, or fewer if it has fewer replicas or its maxSkew allows that.
func Workloads(pods []*corev1.Pod, nodes int) []*Workload {
	selected := map[string][]*corev1.Pod{}
	maxSkew := map[string]int{}
	for _, pod := range pods {
		if !podutils.IsReschedulable(pod) {
			continue
		}
		for selector, skew := range selfSelectors(pod) {
			selected[selector] = append(selected[selector], pod)
			maxSkew[selector] = min(skew, lo.ValueOr(maxSkew, selector, skew))
		}
	}
	var all []*Workload
	for _, selector := range slices.Sorted(maps.Keys(selected)) {
		all = append(all, divide(selector, selected[selector], maxSkew[selector], nodes)...)
	}
	return lo.Filter(all, func(w *Workload, _ int) bool { return w.Nodes > 1 })
}

// divide makes a workload of each owner's pods, since one selector may cover all the components of a chart. Some
// operators give each replica its own owner, so all the pods together are a workload too, unless that adds nothing.
func divide(selector string, pods []*corev1.Pod, maxSkew, nodes int) []*Workload {
	workloadOf := func(owner string, pods []*corev1.Pod) *Workload {
		return &Workload{Pods: pods, Nodes: min(nodes, (len(pods)+maxSkew-1)/maxSkew), id: selector + " " + owner}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	parts := lo.Map(lo.PartitionBy(pods, Owner), func(owned []*corev1.Pod, _ int) *Workload { return workloadOf(Owner(owned[0]), owned) })
	whole := workloadOf("all", pods)
	if slices.ContainsFunc(parts, func(part *Workload) bool { return part.Nodes == whole.Nodes }) {
		return parts
	}
	return append(parts, whole)
}

// Owner returns the kind and name of a pod's controller, such as "Deployment shop/web", or "" if it has none. It is the
// same for all the revisions of a Deployment.
func Owner(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	kind := owner.Kind
	name, hasHash := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if kind == "ReplicaSet" && hasHash {
		kind = "Deployment"
	}
	return fmt.Sprintf("%s %s/%s", kind, pod.Namespace, name)
}

// OnePerNode returns the first of the workload's pods on each node, by the node's name. nodeOf returns "" for a pod that
// is not to be counted.
func (w *Workload) OnePerNode(nodeOf func(*corev1.Pod) string) map[string]*corev1.Pod {
	first := map[string]*corev1.Pod{}
	for _, pod := range w.Pods {
		if node := nodeOf(pod); node != "" && first[node] == nil {
			first[node] = pod
		}
	}
	return first
}

// BoundTo returns the node that a pod has now.
func BoundTo(pod *corev1.Pod) string { return pod.Spec.NodeName }
