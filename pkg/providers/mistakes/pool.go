package mistakes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

// InBudgets finds the disruption budgets whose schedule the CRD accepts and Karpenter core cannot use. Core reports
// neither case.
func InBudgets(pool *karpv1.NodePool) []Mistake {
	var found []Mistake
	for i, budget := range pool.Spec.Disruption.Budgets {
		if budget.Schedule == nil {
			continue
		}
		field := fmt.Sprintf("spec.disruption.budgets[%d].schedule %.100q", i, *budget.Schedule)
		// This is the text that core parses.
		schedule, err := cron.ParseStandard("TZ=UTC " + *budget.Schedule)
		switch {
		case err != nil:
			found = append(found, Mistake{
				Reason: InvalidSchedule,
				Cause: fmt.Sprintf("%s cannot be read (%.200v), so no node of the pool is consolidated or replaced for drift, at any time",
					field, err),
				Fix: `write five cron fields; the days of the week run from sun (0) to sat (6), so a weekend is "sat,sun"`,
			})
		// The parser looks five years ahead. Starting in a leap year, it finds every date that exists.
		case schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero():
			found = append(found, Mistake{
				Reason: InvalidSchedule,
				Cause:  field + " names a date that never comes, and Karpenter then applies the budget at all times",
				Fix:    "correct the day or the month, or remove the budget",
			})
		}
	}
	return found
}

// InTimetable finds a timetable of a NodePool or a CapacityBuffer that cannot be read.
func InTimetable(object metav1.Object) []Mistake {
	if err := timetable.Of(object).Err; err != nil {
		cause, fix := advice.Of(err, "")
		return []Mistake{{InvalidTimetable, cause, fix}}
	}
	return nil
}

// InClassRef finds a nodeClassRef that no provider will act on. A kind that the cluster serves is assumed to be another
// provider's. If kinds is nil or fails, only AWS's kind and misspellings of ours are reported.
func InClassRef(pool *karpv1.NodePool, kinds meta.RESTMapper) []Mistake {
	ref := pool.Spec.Template.Spec.NodeClassRef
	if ref == nil || v1alpha1.IsNodeClassRef(ref) {
		return nil
	}
	isAWS := ref.Group == awsGroup || ref.Kind == "EC2NodeClass"
	resemblesKind := strings.HasPrefix(strings.ToLower(ref.Kind), "up") && advice.Nearest(ref.Kind, []string{v1alpha1.Kind}) != ""
	mistaken := isAWS || resemblesKind || resemblesGroup(strings.ToLower(ref.Group))
	if kinds != nil && ref.Group != v1alpha1.Group {
		_, err := kinds.RESTMapping(ref.GroupKind())
		mistaken = err != nil && (mistaken || meta.IsNoMatchError(err))
	}
	if !mistaken {
		return nil
	}
	return []Mistake{{
		Reason: UnknownNodeClassKind,
		Cause: fmt.Sprintf("spec.template.spec.nodeClassRef names the kind %.63q in the group %.253q, "+
			"so this provider launches no node for the pool", ref.Kind, ref.Group),
		Fix: fmt.Sprintf("use the kind %s and the group %s; "+
			"neither can be edited, so a pool that is already applied must be deleted first", v1alpha1.Kind, v1alpha1.Group),
	}}
}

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
