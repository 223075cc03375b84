package mistakes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var (
	limitable = []corev1.ResourceName{
		corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods,
		resources.Node, v1alpha1.ResourceNVIDIAGPU,
	}
	// resourceSynonyms maps other words for a resource to its name.
	resourceSynonyms = map[string]corev1.ResourceName{
		"cpu": corev1.ResourceCPU, "vcpus": corev1.ResourceCPU, "cores": corev1.ResourceCPU,
		"memory": corev1.ResourceMemory, "mem": corev1.ResourceMemory, "ram": corev1.ResourceMemory,
		"ephemeral-storage": corev1.ResourceEphemeralStorage, "storage": corev1.ResourceEphemeralStorage,
		"disk": corev1.ResourceEphemeralStorage, "pods": corev1.ResourcePods,
		"nodes": resources.Node, "max-nodes": resources.Node, "servers": resources.Node,
		"instances": resources.Node, "count": resources.Node,
		"gpu": v1alpha1.ResourceNVIDIAGPU, "gpus": v1alpha1.ResourceNVIDIAGPU, "nvidia.com/gpu": v1alpha1.ResourceNVIDIAGPU,
	}
)

// unknownLimits finds limits on a resource that no node has. Karpenter core ignores those.
func unknownLimits(pool *karpv1.NodePool) []Mistake {
	var found []Mistake
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		if fix := limitFix(name); fix != "" {
			cause := fmt.Sprintf("spec.limits: no node has a resource %.100q, so this limits nothing", name)
			found = append(found, Mistake{UnknownLimit, cause, fix})
		}
	}
	return found
}

// limitFix returns "" for a real resource, and for one that a NodeOverlay may add.
func limitFix(name corev1.ResourceName) string {
	if slices.Contains(limitable, name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
		return ""
	}
	// A ResourceQuota has these prefixes.
	word := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(string(name)), "requests."), "limits.")
	domain, short, qualified := strings.Cut(word, "/")
	switch {
	case spendCap.resembles(word), !qualified && mentionsMoney.MatchString(word):
		return "to cap what the pool costs, " + spendCap.fix()
	case qualified && (isKarpentersDomain(domain) || domain == "kubernetes.io" || domain == "nvidia"):
		word = short
	case qualified && !isNear(word, string(v1alpha1.ResourceNVIDIAGPU)):
		return ""
	}
	if meant, known := resourceSynonyms[advice.Nearest(word, slices.Sorted(maps.Keys(resourceSynonyms)))]; known {
		return "write " + string(meant)
	}
	return fmt.Sprintf("use one of %v", limitable)
}
