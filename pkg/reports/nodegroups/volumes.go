package nodegroups

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"
)

// chooseDisruption lets consolidation move a group's pods, unless some of them keep data on volumes.
func (c *Conversion) chooseDisruption(pods []corev1.Pod) {
	stateful := c.statefulPods(pods)
	if len(stateful) == 0 {
		c.Class.Spec.Packing.Split = true
		c.Pool.Spec.Disruption = karpv1.Disruption{
			ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
			ConsolidateAfter:    karpv1.MustParseNillableDuration("0s"),
		}
		c.chose("Nodes never expire, as in the group. " +
			"Pods are moved to cheaper nodes near the end of a paid hour, within their disruption budgets.")
		return
	}
	c.Pool.Spec.Disruption = karpv1.Disruption{
		ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmpty, ConsolidateAfter: karpv1.MustParseNillableDuration("10m"),
		Budgets: []karpv1.Budget{{Nodes: "1"}},
	}
	c.chose("The group's pods keep data on volumes (%s), so no pod is moved to save money. "+
		"Nodes never expire, and are removed once they have been empty for 10 minutes.", pretty.Slice(stateful, 3))
	c.chose("After a cluster upgrade or an edit, nodes are replaced one at a time. "+
		"To choose when, give those pods the annotation %s: see docs/recipes/database.md.", karpv1.DoNotDisruptAnnotationKey)
}

// statefulPods returns the sorted names of the pods on the group's Nodes that keep data.
func (c *Conversion) statefulPods(pods []corev1.Pod) []string {
	nodes := lo.Keyify(lo.Map(c.group.Nodes, func(node corev1.Node, _ int) string { return node.Name }))
	var names []string
	for _, pod := range lo.ToSlicePtr(pods) {
		if lo.HasKey(nodes, pod.Spec.NodeName) && keepsData(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

// keepsData reports whether a lasting pod mounts a PersistentVolumeClaim. Its owner need not be a StatefulSet, as many
// database operators make their pods themselves.
func keepsData(pod *corev1.Pod) bool {
	owner := lo.FromPtr(metav1.GetControllerOf(pod)).Kind
	if owner == "DaemonSet" || owner == "Job" || podutils.IsTerminal(pod) {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil })
}
