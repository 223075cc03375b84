package nodegroups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// maxLabels is the NodePool CRD's limit.
const maxLabels = 100

func (c *Conversion) keepLabels(labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		c.keepLabel(key, labels[key])
	}
}

func (c *Conversion) keepLabel(key, value string) {
	template := &c.Pool.Spec.Template
	var reason string
	fix := c.selectThePool()
	switch {
	case key == corev1.LabelNodeExcludeBalancers:
		reason = "UKS's cloud controller manager may delete a Node that has it while it boots"
		fix = "choose each load balancer's members with its Service's node selector: see docs/recipes/web.md#several-zones"
	case !bootstrap.IsValidLabel(key, value):
		reason = "Kubernetes does not allow it as a label"
	case describesServer(key):
		reason = "Karpenter gives each node its own value for this key"
	case karpv1.IsRestrictedLabel(key) != nil, karpv1.GetLabelDomain(key) == v1alpha1.Group,
		// The CRD refuses any domain that ends in karpenter.sh, even without a dot before it.
		strings.HasSuffix(strings.Split(key, "/")[0], "karpenter.sh"):
		reason = "Karpenter reserves this key"
	case len(template.Labels) >= maxLabels:
		reason = fmt.Sprintf("a NodePool has at most %d labels", maxLabels)
	default:
		template.Labels = lo.Assign(template.Labels, map[string]string{key: value})
		return
	}
	c.omit(fmt.Sprintf("label %q", key+"="+value), reason, fix)
}

func (c *Conversion) selectThePool() string {
	return fmt.Sprintf("have pods that select on it select %s=%s, or another label of the pool", karpv1.NodePoolLabelKey, c.Pool.Name)
}

// describesServer reports whether a label, or a deprecated alias of it, describes the server, as the zone does. Among a
// NodePool's labels, such a key would act as a requirement.
func describesServer(key string) bool {
	return key == corev1.LabelHostname || karpv1.WellKnownLabels.Has(key) || lo.HasKey(karpv1.NormalizedLabels, key)
}

// selectedLabels returns a pod's name for each key that pods select nodes by.
func selectedLabels(pods []corev1.Pod) map[string]string {
	selected := map[string]string{}
	for i := range pods {
		pod := &pods[i]
		// A DaemonSet's selector is often a label that some agent sets once it has prepared the node.
		if slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" }) {
			continue
		}
		keys := lo.Keys(pod.Spec.NodeSelector)
		affinity := lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).NodeAffinity)
		for _, term := range lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms {
			for _, expression := range term.MatchExpressions {
				keys = append(keys, expression.Key)
			}
		}
		for _, key := range keys {
			selected[key] = lo.CoalesceOrEmpty(selected[key], pod.Namespace+"/"+pod.Name)
		}
	}
	return selected
}

// keepSelectedLabels finds the labels that pods select the group's Nodes by, and that UKS or a person added to them.
func (c *Conversion) keepSelectedLabels(selected map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(selected)) {
		values := lo.FilterMap(c.group.Nodes, func(node corev1.Node, _ int) (string, bool) {
			value, has := node.Labels[key]
			return value, has
		})
		switch {
		case len(values) == 0, describesServer(key), lo.HasKey(c.group.Labels, key), lo.HasKey(c.Pool.Spec.Template.Labels, key):
		case len(values) < len(c.group.Nodes) || len(lo.Uniq(values)) > 1:
			reason := fmt.Sprintf("pod %s selects on it, and the group's Nodes differ in it", selected[key])
			c.omit(fmt.Sprintf("Node label %q", key), reason, c.selectThePool())
		default:
			c.keepLabel(key, values[0])
			if lo.HasKey(c.Pool.Spec.Template.Labels, key) {
				c.chose("The label %s=%s is not in the group's settings. "+
					"It is kept because all its Nodes have it and pod %s selects on it.", key, values[0], selected[key])
			}
		}
	}
}

// temporaryPrefixes start the taints that Karpenter or Cluster Autoscaler ignores when it asks whether a pod would fit a new node.
var temporaryPrefixes = append([]string{
	"startup-taint.cluster-autoscaler.kubernetes.io/",
	"ignore-taint.cluster-autoscaler.kubernetes.io/",
	"status-taint.cluster-autoscaler.kubernetes.io/",
}, scheduling.KnownEphemeralTaintKeyPrefixes...)

// isTemporary reports whether an agent removes a taint once the node is ready, so that ordinary pods do not tolerate it.
func isTemporary(key string) bool {
	return key == v1alpha1.CiliumNotReadyTaint ||
		slices.ContainsFunc(temporaryPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (c *Conversion) keepTaints(taints []upcloud.Taint) {
	spec := &c.Pool.Spec.Template.Spec
	for _, given := range taints {
		taint := corev1.Taint{Key: given.Key, Value: given.Value, Effect: corev1.TaintEffect(given.Effect)}
		setting := fmt.Sprintf("taint %q", taint.ToString())
		kept := &spec.Taints
		if isTemporary(taint.Key) {
			kept = &spec.StartupTaints
		}
		switch {
		case !bootstrap.IsValidTaint(&taint):
			c.omit(setting, "Kubernetes does not allow it as a taint",
				"add a valid one to spec.template.spec.taints, or any pod may use these nodes")
		case slices.Contains(*kept, taint):
		case slices.ContainsFunc(*kept, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }):
			c.omit(setting, "an earlier taint has the same key and effect", "check which value the pods tolerate")
		default:
			*kept = append(*kept, taint)
		}
	}
}
