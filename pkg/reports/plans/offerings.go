package plans

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloud "sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// Offering is one plan in one zone, for one class.
type Offering struct {
	*corecloud.Offering
	Class        *v1alpha1.UpCloudNodeClass
	InstanceType *corecloud.InstanceType
	Shape        instancetype.Shape
	// Obstacle says why the scheduler would not choose it, or is empty.
	Obstacle string
	// OverLimit is true if the only obstacle is a limit of the NodePool.
	OverLimit bool
}

// Offerings returns what the scheduler has to choose from for a resolved class, cheapest first. The pool may be nil.
func Offerings(ctx context.Context, s *session.Session, class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) ([]Offering, error) {
	requirements := scheduling.NewRequirements()
	var pause *status.Condition
	s.InstanceTypes.Availability.Load(class)
	if pool != nil {
		requirements = corescheduling.NewNodeClaimTemplate(pool).Requirements
		pause = s.InstanceTypes.Availability.LoadPool(class, pool)
	}
	types, err := s.InstanceTypes.List(ctx, class, requirements)
	// NodeOverlays are applied only to a NodePool from the cluster. One from a file has no UID.
	if err == nil && pool != nil && pool.UID != "" && s.Options.Core.FeatureGates.NodeOverlay {
		types, err = applyOverlays(ctx, s, pool, types)
	}
	if err != nil {
		return nil, err
	}
	var all []Offering
	for _, instanceType := range types {
		// Match zones on the offerings only, so that an unusable zone is still listed, with its reason.
		plan := scheduling.NewRequirements(instanceType.Requirements.Values()...)
		delete(plan, corev1.LabelTopologyZone)
		delete(plan, corev1.LabelTopologyRegion)
		if plan.Intersects(requirements) != nil {
			continue
		}
		for _, each := range instanceType.Offerings.Compatible(requirements) {
			o := Offering{Offering: each, Class: class, InstanceType: instanceType}
			o.Shape, _ = s.InstanceTypes.Shape(class, instanceType.Name, each.Zone())
			o.Obstacle = obstacle(s, &o, pool, pause)
			if o.Obstacle == "" && pool != nil {
				o.Obstacle = overLimit(pool, instanceType)
				o.OverLimit = o.Obstacle != ""
			}
			all = append(all, o)
		}
	}
	zones := class.WantedZones(s.Options.ClusterZone)
	slices.SortFunc(all, func(a, b Offering) int {
		return cmp.Or(
			cmp.Compare(a.Price, b.Price),
			cmp.Compare(slices.Index(zones, a.Zone()), slices.Index(zones, b.Zone())),
			cmp.Compare(a.InstanceType.Name, b.InstanceType.Name),
		)
	})
	return all, nil
}

// obstacle gives the short reason why an offering cannot be launched, or "". It covers the NodeClass's readiness and the
// NodePool's pause too.
func obstacle(s *session.Session, o *Offering, pool *karpv1.NodePool, pause *status.Condition) string {
	if len(nodeclass.Faults(o.Class)) > 0 {
		return "the NodeClass is not ready"
	}
	if pause != nil && o.Available {
		return "the NodePool is paused (" + pause.Reason + ")"
	}
	if obstacle := s.InstanceTypes.Obstacle(o.Class, pool, &o.Shape); obstacle != nil {
		return obstacle.Message
	}
	return ""
}

func overLimit(pool *karpv1.NodePool, instanceType *corecloud.InstanceType) string {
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

func applyOverlays(
	ctx context.Context, s *session.Session, pool *karpv1.NodePool, types []*corecloud.InstanceType,
) ([]*corecloud.InstanceType, error) {
	store, err := dryrun.Overlays(ctx, memclient.Of(s.Kube.Client), s.DryRun())
	if err == nil {
		types, err = store.ApplyAll(pool.Name, types)
	}
	if err != nil {
		return nil, fmt.Errorf("applying NodeOverlays: %w", err)
	}
	return types, nil
}
