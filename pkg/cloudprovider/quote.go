package cloudprovider

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

// Quote is what Create could do for a NodeClaim now.
type Quote struct {
	// Launchable is false if the NodePool is paused, or if no plan that it allows is available.
	Launchable bool
	// Price is the real hourly price of the cheapest offering. Priced is false if there is none.
	Price  float64
	Priced bool
}

// Quote answers from memory, for a NodeClaim that need not exist yet.
func (c *CloudProvider) Quote(ctx context.Context, pool *karpv1.NodePool, claim *karpv1.NodeClaim) (Quote, error) {
	request, err := c.request(ctx, claim)
	if err != nil {
		return Quote{}, err
	}
	blocks := c.config.InstanceTypes.Availability.PoolBlocks(request.Class, pool)
	price, priced := c.config.Launcher.LeastPrice(request)
	return Quote{Launchable: instance.Launchable(request, blocks), Price: price, Priced: priced}, nil
}
