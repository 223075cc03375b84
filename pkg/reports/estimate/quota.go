package estimate

import (
	"context"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

// freeQuota makes the planner count the quota used by the nodes to be replaced as free.
func (e *estimator) freeQuota(ctx context.Context) error {
	quotas := e.Providers.InstanceTypes.Quota
	e.quotas = quotas.Account().Quotas
	if len(e.quotas) == 0 {
		return nil
	}
	for name, server := range e.servers {
		if server.inAccount && e.cluster.stays[name] == "" {
			e.freed = e.freed.Plus(quota.Of(server.Node))
		}
	}
	remaining := &karpv1.NodeClaimList{}
	if err := e.objects.List(ctx, remaining); err != nil {
		return err
	}
	quotas.Set(quotas.Account().Without(e.freed, remaining.Items))
	return nil
}

// quotaObstacles reports each quota that the fleet does not fit.
func (e *estimator) quotaObstacles(b *buyer) {
	var needs quota.Amounts
	for _, node := range b.bought {
		needs = needs.Plus(quota.Of(node.Shape.Node))
	}
	if e.ListPrices {
		e.smallAccountObstacles(needs)
		return
	}
	const raise = "ask UpCloud to raise the quota"
	for _, q := range e.quotas {
		need := int(needs[q.Resource])
		freeNow := max(q.Limit-q.Used, 0)
		freeAfterwards := max(q.Limit-q.Used+int(e.freed[q.Resource]), 0)
		switch {
		case need > freeAfterwards:
			e.obstacles.add(Obstacle{Kind: Quota, Message: "the account's quota has no room for the fleet", Fix: raise},
				fmt.Sprintf("%s (needs %d, and %d would be free)", q.Resource, need, freeAfterwards))
		case need > freeNow:
			e.obstacles.add(Obstacle{
				Kind:    Quota,
				Message: "the account's quota has no room for the old nodes and the new at once",
				Fix:     "remove the old nodes a few at a time, or " + raise,
			}, fmt.Sprintf("%s (needs %d, and %d are free)", q.Resource, need, freeNow))
		}
	}
}

func (e *estimator) smallAccountObstacles(needs quota.Amounts) {
	for _, q := range quota.SmallLimits {
		if need := needs[q.Resource]; need > float64(q.Limit)*(1-quota.Reserve) {
			e.obstacles.add(Obstacle{
				Kind:    Quota,
				Message: "on a small account's quotas the fleet would cost more, or would not fit",
				Fix:     "set UPCLOUD_TOKEN to estimate with your own quotas",
			}, fmt.Sprintf("%s (needs %d of %d)", q.Resource, int(need), q.Limit))
		}
	}
}
