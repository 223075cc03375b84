package packing

import (
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// Server is what a NodeClaim's launch will try first.
type Server struct {
	Pool         string
	InstanceType *cloudprovider.InstanceType
	// Shape includes any growth of the root disk.
	Shape instancetype.Shape
	// Price is what UpCloud bills for an hour, whatever a NodeOverlay tells the scheduler.
	Price        float64
	MonthlyPrice float64
}

// Server returns false for a NodeClaim that can buy nothing.
func (m *Market) Server(claim *scheduler.NodeClaim) (Server, bool) {
	first, possible := m.cheapest(claim)
	if !possible {
		return Server{}, false
	}
	pool, plan := m.pools[claim.NodePoolName], first.instanceType.Name
	shape, _ := pool.provider.Shape(pool.class, plan, first.zone)
	shape.DiskGB += first.growthGB
	price, _ := pool.provider.PriceOf(shape.Node)
	return Server{Pool: pool.Name, InstanceType: first.instanceType, Shape: shape, Price: price.Hourly, MonthlyPrice: price.Monthly}, true
}
