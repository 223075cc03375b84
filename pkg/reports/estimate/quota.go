package estimate

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// freeQuota makes the planner count the quota used by the nodes to be replaced as free.
func (e *estimator) freeQuota(ctx context.Context) {
	e.quotas = e.Providers.InstanceTypes.Balance().Quotas
	going := lo.FilterMapToSlice(e.servers, func(name string, s server) (pricing.Node, bool) {
		return s.Node, s.inAccount && e.cluster.stays[name] == ""
	})
	if len(going) == 0 {
		return
	}
	e.freed = packing.Usage(going)
	e.Providers.Client.AssumeFreed(e.freed)
	// The command has already printed a note if the quota cannot be read.
	_ = e.Providers.InstanceTypes.RefreshQuota(ctx)
}

func (e *estimator) quotaObstacles(b *buyer) {
	const raise = "ask UpCloud to raise the quota"
	need := packing.Usage(lo.Map(b.bought, func(node *boughtNode, _ int) pricing.Node { return node.Shape.Node }))
	if e.ListPrices {
		for _, quota := range upcloud.Quotas(packing.SmallAccount(), need) {
			if float64(quota.Used) > float64(quota.Limit)*(1-packing.Reserve) {
				e.obstacles.add(Obstacle{
					Kind: Quota, Message: "on a small account's quotas the fleet would cost more, or would not fit", Fix: "set UPCLOUD_TOKEN to estimate with your own quotas",
				}, fmt.Sprintf("%s (needs %d of %d)", quota.Resource, quota.Used, quota.Limit))
			}
		}
		return
	}
	needed, freed := byResource(need), byResource(e.freed)
	for _, quota := range e.quotas {
		need, free := needed[quota.Resource], max(quota.Limit-quota.Used, 0)
		switch {
		case need <= free:
		case need > quota.Limit-quota.Used+freed[quota.Resource]:
			e.obstacles.add(Obstacle{Kind: Quota, Message: "the account's quota has no room for the fleet", Fix: raise},
				fmt.Sprintf("%s (needs %d, and %d would be free)", quota.Resource, need, max(quota.Limit-quota.Used+freed[quota.Resource], 0)))
		default:
			e.obstacles.add(Obstacle{
				Kind: Quota, Message: "the account's quota has no room for the old nodes and the new at once", Fix: "remove the old nodes a few at a time, or " + raise,
			}, fmt.Sprintf("%s (needs %d, and %d are free)", quota.Resource, need, free))
		}
	}
}

func byResource(amounts upcloud.Resources) map[string]int {
	return lo.SliceToMap(upcloud.Quotas(amounts, amounts), func(quota upcloud.Quota) (string, int) { return quota.Resource, quota.Used })
}
