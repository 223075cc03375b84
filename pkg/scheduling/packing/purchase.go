package packing

import (
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

// Purchase is the server that a NodeClaim's launch will try first.
type Purchase struct {
	Pool         string
	InstanceType *cloudprovider.InstanceType
	// Shape includes any growth of the root disk.
	Shape instancetype.Shape
	// Price is what UpCloud bills for an hour, whatever a NodeOverlay tells the scheduler.
	Price        float64
	MonthlyPrice float64
}

// Purchase returns false for a NodeClaim that can buy nothing.
func (m *Market) Purchase(claim *scheduler.NodeClaim) (Purchase, bool) {
	first, possible := m.cheapest(claim)
	if !possible {
		return Purchase{}, false
	}
	pool, plan := m.pools[claim.NodePoolName], first.instanceType.Name
	shape, _ := pool.provider.Shape(pool.class, plan, first.zone)
	shape.DiskGB += first.growthGB
	price, _ := pool.provider.PriceOf(shape.Node)
	return Purchase{Pool: claim.NodePoolName, InstanceType: first.instanceType, Shape: shape, Price: price.Hourly, MonthlyPrice: price.Monthly}, true
}

// LeftoverPrice is the mean price of the nodes that the planner's rehearsals of kube-scheduler bought beyond the fleet.
func (f *Fleet) LeftoverPrice() float64 { return (f.Expected - f.Price) / binpack.SpillWeight }
