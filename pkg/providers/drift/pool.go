package drift

import (
	"maps"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// InPool names the fields of a NodePool in which a new node would differ. Core decides that from a hash, and names none.
func InPool(pool *karpv1.NodePool, claim *karpv1.NodeClaim) []string {
	var fields []string
	hash := claim.Annotations[karpv1.NodePoolHashAnnotationKey]
	if claim.Annotations[karpv1.NodePoolHashVersionAnnotationKey] == karpv1.NodePoolHashVersion && hash != "" && hash != pool.Hash() {
		// A NodeClaim does not say which of its labels and annotations came from its NodePool, so a removed one has no name.
		fields = lo.CoalesceSliceOrEmpty(inTemplate(&pool.Spec.Template, claim), []string{"spec.template.metadata"})
	}
	labels := scheduling.NewLabelRequirements(claim.Labels)
	wanted := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if !labels.IsCompatible(scheduling.NewRequirements(wanted[key])) {
			fields = append(fields, "spec.template.spec.requirements["+key+"]")
		}
	}
	return fields
}

func inTemplate(template *karpv1.NodeClaimTemplate, claim *karpv1.NodeClaim) []string {
	wanted, has := &template.Spec, &claim.Spec
	within := func(part, whole map[string]string) bool { return maps.Equal(part, lo.PickByKeys(whole, lo.Keys(part))) }
	sameTaints := func(a, b []corev1.Taint) bool {
		return lo.ElementsMatchBy(a, b, func(t corev1.Taint) string { return t.ToString() })
	}
	same := map[string]bool{
		"spec.template.metadata.labels":             within(template.Labels, claim.Labels),
		"spec.template.metadata.annotations":        within(template.Annotations, claim.Annotations),
		"spec.template.spec.taints":                 sameTaints(wanted.Taints, has.Taints),
		"spec.template.spec.startupTaints":          sameTaints(wanted.StartupTaints, has.StartupTaints),
		"spec.template.spec.nodeClassRef":           equality.Semantic.DeepEqual(wanted.NodeClassRef, has.NodeClassRef),
		"spec.template.spec.expireAfter":            equality.Semantic.DeepEqual(wanted.ExpireAfter.Duration, has.ExpireAfter.Duration),
		"spec.template.spec.terminationGracePeriod": equality.Semantic.DeepEqual(wanted.TerminationGracePeriod, has.TerminationGracePeriod),
	}
	return slices.Sorted(maps.Keys(lo.PickByValues(same, []bool{false})))
}

// Describe says why the controller has marked a NodeClaim as drifted, or is "" if it has not. The NodePool may be nil.
func Describe(pool *karpv1.NodePool, claim *karpv1.NodeClaim) string {
	condition := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDrifted)
	if !condition.IsTrue() {
		return ""
	}
	if pool != nil && !slices.Contains(reasons, condition.Reason) {
		if fields := InPool(pool, claim); len(fields) > 0 {
			return "a new node would differ in its NodePool's " + strings.Join(fields, ", ")
		}
	}
	return lo.CoalesceOrEmpty(condition.Message, condition.Reason)
}
