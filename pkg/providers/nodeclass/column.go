package nodeclass

import (
	"cmp"
	"slices"

	"github.com/awslabs/operatorpkg/status"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// rank is how well a condition explains why a class launches nothing. The best is the lowest.
type rank int

const (
	rankCause rank = iota
	// rankOutage is for an UpCloud outage or bad credentials, which explain why a lookup got no answer.
	rankOutage
	rankLookupFailed
	rankLaunchesPaused
	// rankUnchecked is for a condition that says nothing yet about the spec as it is now.
	rankUnchecked
	rankWarning
	rankReady
)

// causes are the conditions that Ready depends on, the most basic first.
var causes = v1alpha1.ReadyConditions()

// causesFirst orders the conditions for the Problem column, which shows the first that is not True. They would otherwise
// be in order of age, and a standing warning would hide each later cause.
func causesFirst(class *v1alpha1.UpCloudNodeClass) {
	slices.SortFunc(class.Status.Conditions, func(a, b status.Condition) int {
		return cmp.Or(cmp.Compare(rankOf(&a, class.Generation), rankOf(&b, class.Generation)),
			cmp.Compare(slices.Index(causes, a.Type), slices.Index(causes, b.Type)), cmp.Compare(a.Type, b.Type))
	})
}

func rankOf(condition *status.Condition, generation int64) rank {
	switch kind := upcloud.Kind(condition.Reason); {
	case condition.Type == status.ConditionReady:
		return rankReady
	case condition.Type == v1alpha1.ConditionLaunchesHealthy && (kind == upcloud.KindUnauthorized || kind.Temporary()):
		return rankOutage
	case condition.Type == v1alpha1.ConditionLaunchesHealthy:
		return rankLaunchesPaused
	case !slices.Contains(causes, condition.Type):
		return rankWarning
	case condition.ObservedGeneration != generation || condition.Reason == "AwaitingReconciliation":
		return rankUnchecked
	case condition.IsUnknown():
		return rankLookupFailed
	default:
		return rankCause
	}
}
