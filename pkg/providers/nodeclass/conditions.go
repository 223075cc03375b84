package nodeclass

import (
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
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
