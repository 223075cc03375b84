package metrics

import (
	"context"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
)

// costSeries holds the series of an hourly gauge and of the matching monthly gauge.
type costSeries struct{ hourly, monthly metrics.Samples }

func (s *costSeries) add(cost bill.Cost, labels ...string) {
	s.hourly.Add(cost.Hourly, labels...)
	s.monthly.Add(cost.Monthly, labels...)
}

func (s *costSeries) publish(hourly, monthly *metrics.Snapshot) {
	hourly.Replace(s.hourly)
	monthly.Replace(s.monthly)
}

func (c *Controller) publishCosts(ctx context.Context) error {
	b, err := bill.Read(ctx, bill.Source{Kube: c.Kube, InstanceTypes: c.InstanceTypes})
	if err != nil {
		return err
	}
	var pools, unrequested, nodes, namespaces costSeries
	for _, pool := range b.Pools {
		pools.add(pool.Cost, pool.Name, b.Currency)
		unrequested.add(pool.Unrequested, pool.Name, b.Currency)
	}
	for _, node := range b.Nodes {
		nodes.add(node.Cost, node.Name, node.Claim, node.Pool, b.Currency)
	}
	for _, namespace := range b.Namespaces {
		namespaces.add(namespace.Cost, namespace.Name, b.Currency)
	}
	publishDrift(b)
	pools.publish(metrics.NodePoolCost, metrics.NodePoolMonthlyCost)
	unrequested.publish(metrics.UnrequestedHourlyCost, metrics.UnrequestedMonthlyCost)
	nodes.publish(metrics.NodeHourlyCost, metrics.NodeMonthlyCost)
	namespaces.publish(metrics.NamespaceHourlyCost, metrics.NamespaceMonthlyCost)
	return nil
}

func publishDrift(b *bill.Bill) {
	var drifted metrics.Samples
	for _, pool := range b.Pools {
		drifted.Add(float64(lo.CountBy(b.Nodes, func(node bill.Node) bool { return node.Pool == pool.Name && node.Drift != "" })),
			pool.Name)
	}
	metrics.DriftedNodes.Replace(drifted)
}
