package cli

import (
	"slices"

	"github.com/awslabs/operatorpkg/status"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func reachability(class *v1alpha1.UpCloudNodeClass) *status.Condition {
	return class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionControlPlaneReachable)
}

// warnOfRoute reports what may keep a class's nodes from the API server, unless that is already one of its faults.
func (c *checker) warnOfRoute(check string, class *v1alpha1.UpCloudNodeClass) {
	doubt := reachability(class)
	if doubt.IsFalse() && !slices.ContainsFunc(faults(class), func(fault status.Condition) bool { return fault.Message == doubt.Message }) {
		c.add(check, warned, doubt.Reason+": "+doubt.Message, routeFix(class, doubt.Message))
	}
}

// routeFix returns the fix for a condition's message if that is about the route to the API server, which is changed at
// UpCloud and not in the class. Otherwise it returns "".
func routeFix(class *v1alpha1.UpCloudNodeClass, message string) string {
	switch route := reachability(class); {
	case !route.IsFalse() || route.Message != message:
		return ""
	case route.Reason == nodeclass.ReasonIPFilter:
		return "run `upctl kubernetes modify CLUSTER --kubernetes-api-allow-ip ADDRESS`, with the flag repeated for each entry to keep; see docs/tasks/join/uks.md#the-ip-filter"
	default:
		return upcloud.KindTrial.Advice()
	}
}
