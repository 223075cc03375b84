package estimate

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// limitCost returns how much less the fleet would cost with no quota or limit, or nil.
func (f *fleets) limitCost() *bill.LimitCost {
	if f.unlimited == nil || len(f.unlimited.unplaced) > len(f.ours.unplaced) {
		return nil
	}
	return bill.NewLimitCost(f.ours.fleet().Cost, f.unlimited.fleet().Cost, f.before.LimitsAgainst(f.unlimited.bought, nil))
}

// findNodeLimit gives the planner the node limit of the UKS cluster whose node groups have today's nodes. The controller
// takes it from a NodeClass, which a cluster that has nothing installed lacks. If a lookup fails, there is no limit.
func (e *estimator) findNodeLimit(ctx context.Context) error {
	if e.ListPrices || e.Options.PackingNodeLimit > 0 {
		return nil
	}
	uuids := lo.Keyify(lo.FilterMap(e.cluster.nodes, func(node *corev1.Node, _ int) (string, bool) {
		return upcloud.ParseProviderID(node.Spec.ProviderID)
	}))
	clusters, _ := e.Providers.Client.ListManagedClusters(ctx)
	for _, cluster := range clusters {
		if !lo.SomeBy(lo.Values(e.servers), func(s server) bool { return s.Zone == cluster.Zone }) {
			continue
		}
		groups, _ := e.Providers.Client.ListNodeGroups(ctx, cluster.UUID)
		if slices.ContainsFunc(groups, func(group upcloud.NodeGroup) bool {
			return lo.SomeBy(group.Servers, func(s upcloud.NodeGroupServer) bool { return lo.HasKey(uuids, s.UUID) })
		}) {
			e.Options = new(*e.Options)
			e.Options.PackingNodeLimit = int(e.Providers.Networks.NodeLimit(ctx, cluster.Plan))
			break
		}
	}
	return nil
}
