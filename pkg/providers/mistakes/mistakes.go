// Package mistakes finds settings in a NodePool or a NodeClass that the API server accepts, but that cannot be
// intended. The rules do not call UpCloud, so the controller and the check subcommand share them, and check can run
// them on files alone.
package mistakes

import (
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Reason is the kind of a mistake, and the reason of its event or condition.
type Reason string

// The mistakes of a NodePool. They are warnings, and change no launch.
const (
	UnknownLabel              Reason = "UnknownLabel"
	UnknownLabelValue         Reason = "UnknownLabelValue"
	UnknownNodeClassKind      Reason = "UnknownNodeClassKind"
	GPUDriverMissing          Reason = "GPUDriverMissing"
	UnknownLimit              Reason = "UnknownLimit"
	InvalidSchedule           Reason = "InvalidSchedule"
	InvalidTimetable          Reason = "InvalidTimetable"
	ExcludedFromLoadBalancers Reason = "ExcludedFromLoadBalancers"
	// IgnoredAnnotation is also found on a NodeClass, which stays Ready.
	IgnoredAnnotation Reason = "IgnoredAnnotation"
)

// The mistakes of a NodeClass. They make it unready.
const (
	Terminating            Reason = "Terminating"
	ZonesNotFound          Reason = "ZonesNotFound"
	SSHKeyValidationFailed Reason = "SSHKeyValidationFailed"
)

// Mistake is one thing to correct.
type Mistake struct {
	Reason     Reason
	Cause, Fix string
}

// Message is the mistake as one text, for an event or a condition.
func (m Mistake) Message() string { return m.Cause + "; " + m.Fix }

// InPool returns the mistakes of a NodePool that uses an UpCloudNodeClass. The class may be nil or unresolved, and
// plans may be empty, in which case fewer mistakes are found.
func InPool(pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, plans []*cloudprovider.InstanceType) []Mistake {
	uses := labelUses(pool)
	return slices.Concat(InPoolAlone(pool), unknownValues(uses, plans), excludedOnUKS(uses, class), missingGPUDriver(pool, class, plans))
}

// InPoolAlone returns the mistakes that depend on neither the class nor its plans.
func InPoolAlone(pool *karpv1.NodePool) []Mistake {
	return slices.Concat(InBudgets(pool), InTimetable(pool), ignoredInPool(pool), unknownLimits(pool), unknownLabels(labelUses(pool)))
}
