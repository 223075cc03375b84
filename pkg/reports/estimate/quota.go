package estimate

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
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
func (e *estimator) quotaObstacles(ctx context.Context, b *buyer) error {
	if e.ListPrices {
		return e.trySmallAccount(ctx, b)
	}
	needs := b.usage()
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
	return nil
}

// trySmallAccount says how a fleet that was planned with no quotas would fare on a small account's. It leaves the
// providers with those quotas.
func (e *estimator) trySmallAccount(ctx context.Context, ours *buyer) error {
	room := quota.SmallAccount().Room(quota.Cluster{})
	if ours.usage().Within(room.BeyondReserve) {
		return nil
	}
	small := ours
	// Planning again takes long for a large fleet, and no other packing would halve its cores.
	if ours.usage()[quota.Cores] <= 2*room.All[quota.Cores] {
		e.Providers.InstanceTypes.Quota.Set(quota.SmallAccount())
		var err error
		if small, err = e.buy(ctx, packing.Request{PodsWait: true}); err != nil {
			return err
		}
	}
	const ownQuotas = "set UPCLOUD_TOKEN to estimate with your own quotas"
	if needs := small.usage(); !needs.Within(room.All) {
		for _, q := range quota.SmallLimits {
			if need := int(needs[q.Resource]); need > q.Limit {
				e.obstacles.add(Obstacle{Kind: Quota, Message: "a small account's quotas have no room for the fleet", Fix: ownQuotas},
					fmt.Sprintf("%s (needs %d of %d)", q.Resource, need, q.Limit))
			}
		}
		return nil
	}
	near := lo.FilterMap(quota.SmallLimits, func(q quota.Quota, _ int) (string, bool) {
		return q.Resource.Amount(q.Limit), ours.usage()[q.Resource] > room.BeyondReserve[q.Resource]
	})
	remark := "It fits a small account's quota of " + strings.Join(near, " and ")
	if extra := small.fleet().Monthly - ours.fleet().Monthly; extra > 0 {
		remark += fmt.Sprintf(", on other plans that cost %.2f %s a month more", extra, e.Providers.InstanceTypes.Currency())
	}
	e.assume("%s; %s.", remark, ownQuotas)
	return nil
}

// usage returns what the servers that were bought take of the account's quotas.
func (b *buyer) usage() quota.Amounts {
	var usage quota.Amounts
	for _, server := range b.bought {
		usage = usage.Plus(quota.Of(server.Shape.Node))
	}
	return usage
}
