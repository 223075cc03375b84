package instance

import (
	"context"
	"errors"
	"math"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// tooDear is the lowest price that a cap on spend has refused during one launch. Offerings that cost as much or more
// are refused without asking the ledger again.
type tooDear struct {
	price float64
	err   error
}

// LeastPrice is the real price of the cheapest offering that meets a claim. It is false if there is none.
func (p *Launcher) LeastPrice(request *Request) (float64, bool) {
	prices := lo.Map(rank(request), func(c candidate, _ int) float64 {
		quote, _ := p.quote(request, c)
		return p.billed(&quote.Shape)
	})
	return lo.Min(prices), len(prices) > 0
}

// reserve counts an offering against the caps on spend, or returns a *spend.CapError.
func (p *Launcher) reserve(ctx context.Context, o order, s *shape) error {
	price := p.billed(s)
	if o.tooDear.err != nil && price >= o.tooDear.price {
		return o.tooDear.err
	}
	err := p.ledger.Reserve(ctx, o.Claim, price)
	if overCap(err) {
		*o.tooDear = tooDear{price: price, err: err}
	}
	return err
}

// billed is what UpCloud charges, whatever a NodeOverlay says. It is infinite if that is unknown.
func (p *Launcher) billed(s *shape) float64 {
	if price, priced := p.instanceTypes.PriceOf(s.Node); priced {
		return price.Hourly
	}
	return math.Inf(1)
}

// unreserve stops counting a failed launch against the caps on spend, unless it may have bought a server.
func (p *Launcher) unreserve(claim *karpv1.NodeClaim) {
	if p.attempts.wasSent(claim) {
		p.ledger.MaybeLaunched(claim)
	} else {
		p.ledger.Release(claim)
	}
}

func overCap(err error) bool {
	_, refused := errors.AsType[*spend.CapError](err)
	return refused
}
