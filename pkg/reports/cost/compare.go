package cost

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// Comparison is what the page sets beside the bill.
type Comparison struct {
	// PlainKarpenter is the bill if core's scheduler alone bought the nodes again.
	PlainKarpenter bill.Cost
	// Others are the nodes that the controller does not manage.
	Others *estimate.Today
}

func compare(ctx context.Context, s *session.Session, objects *memclient.Client, b *bill.Bill) (*Comparison, error) {
	nodes, err := memclient.All[corev1.Node](ctx, objects)
	if err != nil {
		return nil, err
	}
	ours := lo.KeyBy(b.Nodes, func(node bill.Node) string { return node.Name })
	nodes = lo.Reject(nodes, func(node *corev1.Node, _ int) bool { return lo.HasKey(ours, node.Name) })
	c := &Comparison{}
	if c.Others, err = estimate.PriceNodes(ctx, estimate.Config{Config: s.DryRun(), ListPrices: s.ListPrices}, nodes); err != nil {
		return nil, err
	}
	// The built-in list may be in another currency than the NodeClaims recorded.
	if b.Currency != s.InstanceTypes.Currency() {
		c.Others = &estimate.Today{}
	}
	ctx, world, err := dryrun.New(ctx, objects, s.DryRun())
	if err != nil {
		return nil, err
	}
	c.PlainKarpenter, err = bill.Repacked(ctx, world.Planner, b, true)
	return c, err
}
