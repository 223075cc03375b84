package instance

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// buyOnAnyTier buys an offering. If UpCloud refuses a disk tier that the controller chose, rather than the user, it
// changes the shape to another tier and tries again.
func (p *Launcher) buyOnAnyTier(ctx context.Context, o *order, s *shape) (*Launched, error) {
	var tried []string
	for {
		launched, err := p.buy(ctx, o, s)
		failure := upcloud.AsError(err)
		if !failure.AboutTier() {
			return launched, err
		}
		refused := s.DiskTier
		tried = append(tried, refused)
		s.DiskTier = p.instanceTypes.RefuseTier(o.Class, s)
		if slices.Contains(tried, s.DiskTier) {
			return nil, err
		}
		message := fmt.Sprintf("%s; plan %s gets a %s disk instead of %s; set spec.storage.tier to allow only one tier",
			failure, s.Plan.Name, s.DiskTier, refused)
		p.warn(ctx, o.Claim, "DiskTierRefused", message)
	}
}

// requestedTier is empty where the shape has the tier that UpCloud gives by default.
func requestedTier(class *v1alpha1.UpCloudNodeClass, s *shape) string {
	if s.DiskTier != cmp.Or(s.Plan.DiskTier, upcloud.TierMaxIOPS) {
		return s.DiskTier
	}
	return cmp.Or(class.Spec.Storage.Tier, class.Status.Zone(s.Zone).Template.Tier)
}
