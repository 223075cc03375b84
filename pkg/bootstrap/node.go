// Package bootstrap renders a server's user data: the user's own, merged with the step that joins the cluster. It
// makes no calls, so the same input always gives the same text.
package bootstrap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

// Node is what is known about a node before its server exists.
type Node struct {
	Hostname     string
	InstanceType string
	Zone         string
	// ClaimLabels are the NodeClaim's labels before launch. Templates read them as NodeLabels.
	ClaimLabels map[string]string
	// Labels are ClaimLabels and those of the chosen plan.
	Labels        map[string]string
	Taints        []corev1.Taint
	StartupTaints []corev1.Taint
	Kubelet       kubelet.Config
	Interfaces    []v1alpha1.Interface
	Host          v1alpha1.Host
	Filter        v1alpha1.NodeFilter
	// RequireUserDataSuccess stops the join if an earlier step of cloud-init failed.
	RequireUserDataSuccess bool
}

// validate refuses what would stop a kubelet from starting, or change the meaning of a comma-separated flag.
func (n *Node) validate() error {
	if problems := content.IsDNS1123Subdomain(n.Hostname); len(problems) > 0 {
		return fmt.Errorf("hostname %q cannot name a Node: %s", n.Hostname, problems[0])
	}
	for _, taint := range n.taints() {
		if !IsValidTaint(&taint) {
			return fmt.Errorf("taint %q is not valid; fix it in the NodePool", taint.ToString())
		}
	}
	return nil
}

// taints are what the node registers with. The API server refuses two with the same key and effect.
func (n *Node) taints() []corev1.Taint {
	all := slices.Concat(n.Taints, n.StartupTaints, []corev1.Taint{karpv1.UnregisteredNoExecuteTaint})
	all = lo.UniqBy(all, func(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) })
	return lo.Map(all, func(taint corev1.Taint, _ int) corev1.Taint {
		return corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
	})
}

// labels are the key=value pairs that the node registers with. Core adds those that a kubelet may not set. As the node
// brings all its taints, core is told not to add them, which would bring back any that an agent has already removed.
func (n *Node) labels() []string {
	labels := lo.PickBy(n.Labels, func(key, value string) bool { return IsValidLabel(key, value) && kubeletMaySet(key) })
	labels[karpv1.NodeDoNotSyncTaintsLabelKey] = "true"
	return pairs(labels, "=")
}

func (n *Node) hasInterface(kind v1alpha1.InterfaceType) bool {
	return slices.ContainsFunc(n.Interfaces, func(i v1alpha1.Interface) bool { return i.Type == kind })
}

func (n *Node) hasIPv6() bool {
	return slices.ContainsFunc(n.Interfaces, func(i v1alpha1.Interface) bool { return slices.Contains(i.Families(), v1alpha1.IPv6) })
}

func (n *Node) hasGPU() bool {
	count := n.Labels[v1alpha1.LabelInstanceGPUCount]
	return count != "" && count != "0"
}

func IsValidTaint(taint *corev1.Taint) bool {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	return IsValidLabel(taint.Key, taint.Value) && slices.Contains(effects, taint.Effect)
}

func IsValidLabel(key, value string) bool {
	return len(content.IsLabelKey(key)) == 0 && len(content.IsLabelValue(value)) == 0
}

// kubeletMaySet follows the NodeRestriction admission plugin.
func kubeletMaySet(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	under := func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) }
	if !found || (!under("kubernetes.io") && !under("k8s.io")) {
		return true
	}
	return under("node.kubernetes.io") || under("kubelet.kubernetes.io") ||
		slices.Contains([]string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelTopologyZone, corev1.LabelTopologyRegion}, key)
}

// pairs lists a map's entries in key order.
func pairs[V ~string](values map[string]V, separator string) []string {
	return lo.Map(slices.Sorted(maps.Keys(values)), func(key string, _ int) string { return key + separator + string(values[key]) })
}
