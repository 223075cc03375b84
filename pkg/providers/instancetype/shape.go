package instancetype

import (
	"cmp"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const unbundledDiskGB = 50

// Shape is the server that a class would get from one offering.
type Shape struct {
	pricing.Node
	Class v1alpha1.Revision
}

// Shape returns false for a plan that is not in the catalogue.
func (p *Pricer) Shape(class *v1alpha1.UpCloudNodeClass, planName, zone string) (Shape, bool) {
	plan, ok := p.plan(planName)
	if !ok {
		return Shape{}, false
	}
	return p.shapeOf(class, plan, zone), true
}

func shapeOf(class *v1alpha1.UpCloudNodeClass, plan *upcloud.Plan, zone string) Shape {
	var templateTier string
	if status := class.Status.Zone(zone); status.Usable() {
		templateTier = status.Template.Tier
	}
	return Shape{
		Class: v1alpha1.RevisionOf(class),
		Node: pricing.Node{
			Plan:       plan,
			Zone:       zone,
			DiskGB:     diskGB(class, plan),
			DiskTier:   cmp.Or(class.Spec.Storage.Tier, templateTier, plan.DiskTier, upcloud.TierMaxIOPS),
			PublicIPv4: class.PublicIPv4Count(),
		},
	}
}

// diskGB is the usual size of the root disk. It is the same in every zone, as an instance type has one capacity.
func diskGB(class *v1alpha1.UpCloudNodeClass, plan *upcloud.Plan) int {
	size := cmp.Or(class.Spec.Storage.Size, plan.DiskGB, unbundledDiskGB)
	for i := range class.Status.Zones {
		if zone := &class.Status.Zones[i]; zone.Usable() {
			size = max(size, zone.Template.Size)
		}
	}
	return size
}
