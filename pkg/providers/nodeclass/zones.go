package nodeclass

import (
	"context"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const reasonZonesNotFound = string(mistakes.ZonesNotFound)

func (r *resolution) resolveZones(ctx context.Context) error {
	// Zones change far more rarely than anything else that is looked up, but one that is missing is asked for again soon.
	wanted := r.class.WantedZones(r.ClusterZone)
	maxAge := 10 * r.maxAge
	if len(r.previous.Zones) < len(wanted) {
		maxAge = r.maxAge
	}
	known, err := r.Networks.Zones(ctx, maxAge)
	if err != nil {
		return err
	}
	r.class.Status.Zones = nil
	var unknown []string
	for _, id := range wanted {
		zone, ok := lo.Find(known, func(z upcloud.Zone) bool { return z.ID == id })
		if !ok {
			unknown = append(unknown, id)
			continue
		}
		status := v1alpha1.ZoneStatus{ID: id, Description: zone.Description}
		if uks := r.class.Status.UKS; uks != nil && uks.Zone != id {
			status.Message = "the UKS cluster is in " + uks.Zone
		}
		r.class.Status.Zones = append(r.class.Status.Zones, status)
	}
	switch {
	case len(unknown) > 0:
		field := "spec.zones"
		if len(r.class.Spec.Zones) == 0 {
			field = "CLUSTER_ZONE, the zone of a class without spec.zones"
		}
		r.fail(v1alpha1.ConditionZonesReady, reasonZonesNotFound, "%s: UpCloud has no zone %q; choose from %s",
			field, strings.Join(unknown, ", "), strings.Join(upcloud.ZoneIDs(known), ", "))
	case len(r.class.Status.Zones) == 0:
		r.fail(v1alpha1.ConditionZonesReady, reasonZonesNotFound, "the zone is unknown until spec.bootstrap.uks.clusterID names a cluster")
	case lo.EveryBy(r.class.Status.Zones, func(z v1alpha1.ZoneStatus) bool { return z.Message != "" }):
		r.fail(v1alpha1.ConditionZonesReady, reasonZonesNotFound, "spec.zones: %s; remove the field", r.skippedZones())
	}
	return nil
}
