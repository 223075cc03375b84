package cloudprovider

import (
	"context"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// allowanceLifetime is how long a static NodePool's allowance is reused. By then the NodeClaims that it allowed have
// begun to launch, so a new allowance counts them.
const allowanceLifetime = 3 * time.Second

// allowance is what the spend caps leave for NodeClaims of one price. A nil allowance allows any number of them.
type allowance struct {
	budgets *spend.Budgets
	price   float64
}

// allowanceFor returns nil if there is no spend cap. It also does so after an error, which Create will report.
func (c *CloudProvider) allowanceFor(ctx context.Context, claim *karpv1.NodeClaim) *allowance {
	budgets, err := c.config.Ledger.Budgets(ctx)
	if err != nil || !budgets.Capped() {
		return nil
	}
	request, err := c.request(ctx, claim)
	if err != nil {
		return nil
	}
	price, offered := c.config.Launcher.LeastPrice(request)
	if !offered {
		return nil
	}
	return &allowance{budgets: budgets, price: price}
}

func (a *allowance) take(claim *karpv1.NodeClaim) *spend.CapError {
	if a == nil {
		return nil
	}
	return a.budgets.TakeFor(claim, a.price)
}

// takeShared charges a NodeClaim to the allowance that all new NodeClaims of its static NodePool share, so that only as
// many are created as fit under the spend caps together.
func (p *pacedClient) takeShared(ctx context.Context, claim *karpv1.NodeClaim) *spend.CapError {
	p.mu.Lock()
	defer p.mu.Unlock()
	pool := claim.Labels[karpv1.NodePoolLabelKey]
	stored, _ := p.allowances.Get(pool)
	shared, current := stored.(*allowance)
	if !current {
		shared = p.cloud.allowanceFor(ctx, claim)
		p.allowances.SetDefault(pool, shared)
	}
	return shared.take(claim)
}
