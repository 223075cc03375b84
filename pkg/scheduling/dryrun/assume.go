package dryrun

import (
	"cmp"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Assume returns a copy of a class with the Ready status that it would have if every lookup succeeded. A zone that is
// already resolved keeps its template, and any other gets a public one. The zone argument is used if the class names
// none.
func Assume(class *v1alpha1.UpCloudNodeClass, zone string) *v1alpha1.UpCloudNodeClass {
	assumed := class.DeepCopy()
	// Clear the resource version, so that the copy does not share cached instance types with a stored class.
	assumed.ResourceVersion = ""
	assumed.Spec.Zones = lo.CoalesceSliceOrEmpty(lo.Compact(assumed.WantedZones(zone)), []string{zone})
	assumed.Status.Zones = lo.Map(assumed.Spec.Zones, func(id string, _ int) v1alpha1.ZoneStatus {
		return v1alpha1.ZoneStatus{ID: id, Template: cmp.Or(lo.FromPtr(assumed.Status.Zone(id)).Template, &v1alpha1.Template{})}
	})
	assumed.Status.Conditions = nil
	for _, condition := range v1alpha1.ReadyConditions() {
		assumed.StatusConditions().SetTrue(condition)
	}
	return assumed
}

// AssumeReady gives a NodePool the status that it would have once the controller had found it valid, and its class Ready.
func AssumeReady(pool *karpv1.NodePool) {
	pool.Status.Conditions = nil
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
}
