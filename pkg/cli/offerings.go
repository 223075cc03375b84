package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloud "sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// offering is one plan in one zone, for one class.
type offering struct {
	*corecloud.Offering
	class        *v1alpha1.UpCloudNodeClass
	instanceType *corecloud.InstanceType
	shape        instancetype.Shape
	// obstacle says why the scheduler would not choose it, or is empty.
	obstacle string
}

// offerings returns what the scheduler has to choose from for a resolved class, cheapest first. The pool may be nil.
func (s *session) offerings(ctx context.Context, class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) ([]offering, error) {
	requirements := scheduling.NewRequirements()
	if pool != nil {
		requirements = corescheduling.NewNodeClaimTemplate(pool).Requirements
	}
	types, err := s.InstanceTypes.List(ctx, class, requirements)
	// NodeOverlays are applied only to a NodePool from the cluster. One from a file has no UID.
	if err == nil && pool != nil && pool.UID != "" && s.opts.Core.FeatureGates.NodeOverlay {
		types, err = s.applyOverlays(ctx, pool, types)
	}
	if err != nil {
		return nil, err
	}
	var all []offering
	for _, instanceType := range types {
		// Match zones on the offerings only, so that an unusable zone is still listed, with its reason.
		plan := scheduling.NewRequirements(instanceType.Requirements.Values()...)
		delete(plan, corev1.LabelTopologyZone)
		delete(plan, corev1.LabelTopologyRegion)
		if plan.Intersects(requirements) != nil {
			continue
		}
		for _, each := range instanceType.Offerings.Compatible(requirements) {
			o := offering{Offering: each, class: class, instanceType: instanceType}
			o.shape, _ = s.InstanceTypes.Shape(class, instanceType.Name, each.Zone())
			o.obstacle = s.obstacle(&o, pool, requirements)
			all = append(all, o)
		}
	}
	zones := class.WantedZones(s.opts.ClusterZone)
	slices.SortFunc(all, func(a, b offering) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(slices.Index(zones, a.Zone()), slices.Index(zones, b.Zone())),
			cmp.Compare(a.instanceType.Name, b.instanceType.Name))
	})
	return all, nil
}

// obstacle gives the short reason why an offering cannot be launched, or "". It takes availability from the offering,
// and covers the NodeClass's readiness and the NodePool's pause and limits too.
func (s *session) obstacle(o *offering, pool *karpv1.NodePool, requirements scheduling.Requirements) string {
	if len(faults(o.class)) > 0 {
		return "the NodeClass is not ready"
	}
	if pool != nil && o.Available && why.PauseOf(pool) != nil {
		return "the NodePool is paused (" + why.PauseOf(pool).Reason + ")"
	}
	if o.Available {
		return overLimit(pool, o.instanceType)
	}
	const discontinued = "it is discontinued, and launched only by a NodePool that names it"
	plan := o.shape.Plan
	_, priced := s.InstanceTypes.Price(o.class, o.instanceType.Name, o.Zone())
	switch zone := o.class.Status.Zone(o.Zone()); {
	case zone != nil && zone.Message != "":
		return zone.Message
	case !priced:
		return "it has no price in this zone"
	case plan.Discontinued && !instancetype.NamesPlan(requirements, plan.Name, plan.Family()):
		return discontinued
	case plan.RefusesTier(o.shape.DiskTier):
		return "it takes no " + o.shape.DiskTier + " disk"
	}
	return cmp.Or(s.InstanceTypes.Availability.Obstacle(&o.shape), discontinued)
}

func overLimit(pool *karpv1.NodePool, instanceType *corecloud.InstanceType) string {
	if pool == nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		after := pool.Status.Resources[name].DeepCopy()
		after.Add(instanceType.Capacity[name])
		if name == resources.Node {
			after.Set(after.Value() + 1)
		}
		if after.Cmp(pool.Spec.Limits[name]) > 0 {
			return fmt.Sprintf("it would exceed the NodePool's limit on %s", name)
		}
	}
	return ""
}

func (s *session) applyOverlays(ctx context.Context, pool *karpv1.NodePool, types []*corecloud.InstanceType) ([]*corecloud.InstanceType, error) {
	store, err := dryrun.Overlays(ctx, memclient.Of(s.kube.Client), s.dryRun())
	if err == nil {
		types, err = store.ApplyAll(pool.Name, types)
	}
	if err != nil {
		return nil, fmt.Errorf("applying NodeOverlays: %w", err)
	}
	return types, nil
}
