package nodegroups

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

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
