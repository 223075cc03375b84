package nodeclass

import (
	"cmp"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Condition returns one of a class's conditions, or nil if the class lacks it. It does not change the class.
func Condition(class *v1alpha1.UpCloudNodeClass, conditionType string) *status.Condition {
	return class.StatusConditions(status.WithObservedOnly()).Get(conditionType)
}

// IsReady reports whether a class is Ready. The class may be nil.
func IsReady(class *v1alpha1.UpCloudNodeClass) bool {
	return class != nil && Condition(class, status.ConditionReady).IsTrue()
}

// IsCurrent reports whether Ready has been set to True or False for the class's current generation.
func IsCurrent(class *v1alpha1.UpCloudNodeClass) bool {
	ready := Condition(class, status.ConditionReady)
	return ready != nil && ready.ObservedGeneration == class.Generation && !ready.IsUnknown()
}

// Faults returns the conditions that make a class unready.
func Faults(class *v1alpha1.UpCloudNodeClass) []status.Condition {
	return lo.Filter(class.Status.Conditions, func(c status.Condition, _ int) bool {
		return c.IsFalse() && slices.Contains(v1alpha1.ReadyConditions(), c.Type)
	})
}

// IsWarning reports whether a condition is True but carries a warning, which shows as a reason that differs from its type.
func IsWarning(condition status.Condition) bool {
	return condition.IsTrue() && condition.Reason != condition.Type
}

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
