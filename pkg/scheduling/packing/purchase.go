package packing

import (
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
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

// SmallAccount returns the limits that the planner assumes for an account whose own cannot be read.
func SmallAccount() upcloud.Resources { return smallAccount }

// Usage returns what servers take of the account's quotas.
func Usage(servers []pricing.Node) upcloud.Resources {
	var total usage
	for _, server := range servers {
		total = total.plus(usageOf(&instancetype.Shape{Node: server}))
	}
	of := func(quota int) *int { return new(int(total[quota])) }
	return upcloud.Resources{
		Cores: of(quotaCores), MemoryMiB: of(quotaMemory), GPUs: of(quotaGPUs), PublicIPv4: of(quotaPublicIPv4), MaxIOPSGB: of(quotaMaxIOPS),
		StandardGB: of(quotaStandard), HDDGB: of(quotaHDD), DiskGB: of(quotaDisk), SmallestStarters: of(quotaSmallestStarters),
	}
}
