package mistakes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// maxListed bounds a list of values in a message.
const maxListed = 10

var (
	// named labels have UpCloud's own names as values, so any value that no plan has is a mistake. For other labels,
	// such as CPU counts or architectures, users often list extra values on purpose.
	named = sets.New(corev1.LabelInstanceTypeStable,
		v1alpha1.LabelInstanceFamily, v1alpha1.LabelInstanceStorageTier, v1alpha1.LabelInstanceGPUModel)
	// zonal labels take their values from the class, not from the plan.
	zonal     = sets.New(corev1.LabelTopologyZone, corev1.LabelTopologyRegion)
	lowerCase = zonal.Union(sets.New(v1alpha1.LabelInstanceFamily, v1alpha1.LabelInstanceStorageTier))
)

func unknownValues(uses []labelUse, plans []*cloudprovider.InstanceType) []Mistake {
	var found []Mistake
	for _, use := range uses {
		key := lo.ValueOr(karpv1.NormalizedLabels, use.Key, use.Key)
		if !karpv1.WellKnownLabels.Has(key) || (use.Operator != corev1.NodeSelectorOpIn && use.Operator != corev1.NodeSelectorOpNotIn) {
			continue
		}
		if wrong, fix := wrongValues(key, &use, plans); len(wrong) > 0 {
			cause := fmt.Sprintf("%s: no node can have %s as its %s", use.field, quoted(wrong), use.Key)
			found = append(found, Mistake{UnknownLabelValue, cause, fix})
		}
	}
	return found
}

func wrongValues(key string, use *labelUse, plans []*cloudprovider.InstanceType) (wrong []string, fix string) {
	existing := advice.SortValues(lo.FlatMap(plans, func(plan *cloudprovider.InstanceType, _ int) []string {
		return plan.Requirements.Get(key).Values()
	}))
	if len(existing) == 0 || zonal.Has(key) {
		wrong = lo.Filter(use.Values, func(value string, _ int) bool { return lowerCase.Has(key) && value != strings.ToLower(value) })
		return wrong, "write it in lower case: " + strings.ToLower(quoted(wrong))
	}
	wrong = lo.Without(use.Values, existing...)
	nearest := lo.Uniq(lo.Compact(lo.Map(lo.Slice(wrong, 0, maxListed), func(value string, _ int) string {
		return nearestValue(value, existing)
	})))
	switch {
	case named.Has(key) && len(nearest) > 0:
		return wrong, "the nearest that exists is " + quoted(nearest)
	// Excluding a value that does not exist is harmless, unless it is a typo for one that does.
	case use.Operator == corev1.NodeSelectorOpNotIn, !named.Has(key) && len(wrong) < len(use.Values):
		return nil, ""
	default:
		return wrong, "choose from " + pretty.Slice(existing, maxListed)
	}
}

// nearestValue also finds NVIDIA-L40S for l40s, as AWS names a GPU without its manufacturer.
func nearestValue(value string, existing []string) string {
	whole, _ := lo.Find(existing, func(candidate string) bool { return strings.EqualFold(candidate, "NVIDIA-"+value) })
	return cmp.Or(whole, advice.Nearest(value, existing))
}

func quoted(values []string) string {
	return pretty.Slice(lo.Map(values, func(value string, _ int) string { return fmt.Sprintf("%.63q", value) }), maxListed)
}
