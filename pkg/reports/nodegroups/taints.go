package nodegroups

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

var effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

// autoscalerPrefixes start the taints that Cluster Autoscaler ignores when it asks whether a pod would fit a new node.
var autoscalerPrefixes = []string{
	"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
}

// isTemporary reports whether an agent removes a taint once the node is ready, so that ordinary pods do not tolerate it.
func isTemporary(key string) bool {
	prefixes := slices.Concat(autoscalerPrefixes, scheduling.KnownEphemeralTaintKeyPrefixes)
	return key == v1alpha1.CiliumNotReadyTaint || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (c *Conversion) keepTaints(taints []upcloud.Taint) {
	spec := &c.Pool.Spec.Template.Spec
	for _, given := range taints {
		taint := corev1.Taint{Key: given.Key, Value: given.Value, Effect: corev1.TaintEffect(given.Effect)}
		setting, kept := fmt.Sprintf("taint %q", taint.ToString()), &spec.Taints
		if isTemporary(taint.Key) {
			kept = &spec.StartupTaints
		}
		switch {
		case len(content.IsLabelKey(taint.Key))+len(content.IsLabelValue(taint.Value)) > 0 || !slices.Contains(effects, taint.Effect):
			c.omit(setting, "Kubernetes does not allow it as a taint", "add a valid one to spec.template.spec.taints, or any pod may use these nodes")
		case slices.Contains(*kept, taint):
		case slices.ContainsFunc(*kept, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }):
			c.omit(setting, "an earlier taint has the same key and effect", "check which value the pods tolerate")
		default:
			*kept = append(*kept, taint)
		}
	}
}
