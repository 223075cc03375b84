package instancetype

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Obstacle says why a shape cannot be launched now, or returns nil. The pool may be nil.
func (p *Provider) Obstacle(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool, shape *Shape) *availability.Obstacle {
	server := availability.Server{Node: shape.Node, Class: shape.Class}
	requirements := scheduling.NewRequirements()
	if pool != nil {
		server.Pool = v1alpha1.RevisionOf(pool)
		requirements = PoolRequirements(pool)
	}
	return p.obstacle(class, &server, NamesPlan(requirements, shape.Plan.Name, shape.Plan.Family()))
}

// obstacle is the one list of the reasons for which an offering is unavailable. named tells whether the NodePool lists
// the plan or its family.
func (p *Provider) obstacle(class *v1alpha1.UpCloudNodeClass, server *availability.Server, named bool) *availability.Obstacle {
	zone := class.Status.Zone(server.Zone)
	_, priced := p.PriceOf(server.Node)
	switch {
	case !zone.Usable():
		message := cmp.Or(lo.FromPtr(zone).Message, "the NodeClass has no template in this zone")
		return &availability.Obstacle{Reason: availability.ZoneUnusable, Message: message}
	case !priced:
		return &availability.Obstacle{Reason: availability.Unpriced, Message: "it has no price in this zone"}
	case p.retired(server.Plan.Name):
		return &availability.Obstacle{Reason: availability.Retired, Message: "UpCloud no longer lists it"}
	case server.Plan.Discontinued && !named:
		const message = "it is discontinued, and launched only by a NodePool that names it"
		return &availability.Obstacle{Reason: availability.Discontinued, Message: message}
	case server.Plan.RefusesTier(server.DiskTier):
		return &availability.Obstacle{Reason: availability.TierRefused, Message: "it takes no " + server.DiskTier + " disk"}
	default:
		return p.Availability.Obstacle(server)
	}
}

// PoolRequirements are a NodePool's requirements together with the labels of its template.
func PoolRequirements(pool *karpv1.NodePool) scheduling.Requirements {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(pool.Spec.Template.Labels).Values()...)
	return requirements
}

// ListForPool is List, with the NodePool's own blocks applied. The blocked offerings stay, unavailable, or core would
// drift the pool's nodes.
func (p *Provider) ListForPool(
	ctx context.Context, class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool,
) ([]*cloudprovider.InstanceType, error) {
	types, err := p.List(ctx, class, PoolRequirements(pool))
	blocks := p.Availability.PoolBlocks(class, pool)
	if len(blocks) == 0 {
		return types, err
	}
	for i, t := range types {
		types[i] = WithAvailability(t, func(offering *cloudprovider.Offering) bool {
			covers := func(b availability.Block) bool { return b.CoversOffering(t.Name, offering.Zone()) }
			return offering.Available && !slices.ContainsFunc(blocks, covers)
		})
	}
	return types, err
}

// WithAvailability returns a copy of an instance type in which the function decides which offerings are available.
func WithAvailability(t *cloudprovider.InstanceType, available func(*cloudprovider.Offering) bool) *cloudprovider.InstanceType {
	return &cloudprovider.InstanceType{
		Name:                   t.Name,
		Requirements:           t.Requirements,
		Capacity:               t.Capacity,
		Overhead:               t.Overhead,
		VolumeAttachmentLimits: t.VolumeAttachmentLimits,
		Offerings: lo.Map(t.Offerings, func(offering *cloudprovider.Offering, _ int) *cloudprovider.Offering {
			changed := *offering
			changed.Available = available(offering)
			return &changed
		}),
	}
}

// RefreshStock loads the GPU stock. On failure it forgets the old figures, so that they rule out no launch.
func (p *Provider) RefreshStock(ctx context.Context) error {
	stock, err := p.config.Client.GetGPUStock(ctx)
	p.Availability.SetStock(stock)
	return err
}

// SpentQuota returns a quota that leaves no room for even the smallest server of the class.
func (p *Provider) SpentQuota(class *v1alpha1.UpCloudNodeClass) (quota.Resource, bool) {
	smallest := shapeOf(class, &upcloud.Plan{Cores: 1, MemoryMiB: 1024, DiskGB: 10, DiskTier: "any"}, "")
	return p.Availability.ExceededQuota(smallest.Node)
}
