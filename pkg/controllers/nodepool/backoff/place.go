package backoff

import (
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// Place is a part of a NodePool: one plan, one zone, or one plan in one zone. The zero value is the whole pool.
type Place struct{ Plan, Zone string }

var wholePool Place

// placeOf leaves out the plan or the zone if the NodePool has no other, as avoiding it would pause the whole pool.
func placeOf(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool, plan, zone string) Place {
	requirements := instancetype.PoolRequirements(pool)
	var place Place
	if requirements.Get(corev1.LabelInstanceTypeStable).Len() > 1 {
		place.Plan = plan
	}
	for _, other := range class.Status.Zones {
		if other.ID != zone && other.Usable() && requirements.Get(corev1.LabelTopologyZone).Has(other.ID) {
			place.Zone = zone
		}
	}
	return place
}

// andWider returns the place and those that contain it, from the narrowest to the whole pool.
func (p Place) andWider() []Place {
	parts := lo.Without(lo.Uniq([]Place{p, {Plan: p.Plan}, {Zone: p.Zone}}), wholePool)
	return append(parts, wholePool)
}

// sharedWith returns the narrowest place that contains both.
func (p Place) sharedWith(other Place) Place {
	if p.Plan != other.Plan {
		p.Plan = ""
	}
	if p.Zone != other.Zone {
		p.Zone = ""
	}
	return p
}

func (p Place) contains(other Place) bool { return p.sharedWith(other) == p }

// MarshalText lets a Place be the key of a JSON object.
func (p Place) MarshalText() ([]byte, error) { return []byte(p.Zone + "/" + p.Plan), nil }

// UnmarshalText undoes MarshalText.
func (p *Place) UnmarshalText(text []byte) error {
	p.Zone, p.Plan, _ = strings.Cut(string(text), "/")
	return nil
}
