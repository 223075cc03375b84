package packing

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// leastRationingTime is the least time allowed for cutting a fleet down to the spend caps, however short the planner's
// timeout is. Core's own fleet is no fallback here, as it ignores the caps.
const leastRationingTime = 10 * time.Second

// Purse checks planned NodeClaims against the spend caps, by the same rule that applies when they launch. It is not
// safe for concurrent use.
type Purse struct {
	planner *Planner
	market  *Market
	budgets *spend.Budgets
}

// Purse returns what the caps leave now. It is nil if there is no cap, and a nil Purse pays for anything.
func (p *Planner) Purse(ctx context.Context) (*Purse, error) {
	var budgets *spend.Budgets
	var err error
	if p.Ledger != nil {
		budgets, err = p.Ledger.Budgets(ctx)
	} else {
		budgets, err = spend.Read(ctx, p.Kube, p.InstanceTypes, p.ClusterCap)
	}
	if err != nil || !budgets.Capped() {
		return nil, err
	}
	market, err := p.Market(ctx)
	if err != nil {
		return nil, err
	}
	return &Purse{planner: p, market: market, budgets: budgets}, nil
}

// Pay counts all of the NodeClaims against the caps, or counts none and returns a *spend.CapError. replaces names the
// running NodeClaims that they replace. In the result, each replacement is a copy with an annotation that names its
// predecessors.
func (p *Purse) Pay(ctx context.Context, claims []*scheduler.NodeClaim, replaces []string) ([]*scheduler.NodeClaim, error) {
	if p == nil {
		return claims, nil
	}
	t := p.try(ctx, claims, replaces)
	if len(t.refusals) > 0 {
		return nil, t.refusals[0]
	}
	p.budgets = t.budgets
	return t.claims, nil
}

// Replaced reports whether a running NodeClaim's price has lately been spent on replacements, all of which are ready.
func (p *Purse) Replaced(claim string) bool { return p != nil && p.budgets.Replaced(claim) }

// tally is the outcome of trying to pay for some NodeClaims.
type tally struct {
	claims   []*scheduler.NodeClaim
	budgets  *spend.Budgets
	refusals []error
}

// try counts NodeClaims against a copy of the budgets. Replacements are counted first, because other NodeClaims that
// still fit after them will fit in any order of launches.
func (p *Purse) try(ctx context.Context, claims []*scheduler.NodeClaim, replaces []string) tally {
	t := tally{claims: slices.Clone(claims), budgets: p.budgets.Clone()}
	var replacements, growth []spend.Purchase
	for i, claim := range claims {
		purchase := spend.Purchase{Claim: string(uuid.NewUUID()), Pool: claim.NodePoolName}
		if claim.IsStaticNodeClaim {
			purchase.Price, purchase.Predecessors = p.staticPrice(ctx, claim), replaces
		} else {
			first, _ := p.market.Purchase(claim)
			purchase.Price, purchase.Predecessors = first.Price, p.budgets.PredecessorsFor(claim.Pods, replaces)
		}
		if len(purchase.Predecessors) == 0 {
			growth = append(growth, purchase)
			continue
		}
		named := *claim
		named.Annotations = lo.Assign(claim.Annotations, spend.Replacing(purchase.Predecessors))
		t.claims[i], replacements = &named, append(replacements, purchase)
	}
	for _, purchase := range slices.Concat(replacements, growth) {
		if _, err := t.budgets.Take(purchase); err != nil {
			t.refusals = append(t.refusals, err)
		}
	}
	return t
}

// staticPrice is the least that a static pool's NodeClaim can cost, as core leaves its plan to the launch.
func (p *Purse) staticPrice(ctx context.Context, claim *scheduler.NodeClaim) float64 {
	nodePool := &karpv1.NodePool{}
	if p.planner.Kube.Get(ctx, client.ObjectKey{Name: claim.NodePoolName}, nodePool) != nil {
		return 0
	}
	static, known, _ := p.planner.poolOf(ctx, nodePool)
	if !known {
		return 0
	}
	return lo.Min(lo.Map(static.usable, func(instanceType *cloudprovider.InstanceType, _ int) float64 { return static.leastBilled(instanceType) }))
}

// leastBilled is the real price of a usable plan in its cheapest zone.
func (p *pool) leastBilled(instanceType *cloudprovider.InstanceType) float64 {
	return lo.Min(lo.Map(instanceType.Offerings.Available().Compatible(p.requirements), func(offering *cloudprovider.Offering, _ int) float64 {
		price, _ := p.provider.Price(p.class, instanceType.Name, offering.Zone())
		return price
	}))
}

// holdToCaps cuts a plan down to what the spend caps allow. If that fails, the plan is left as it is, and the caps are
// still checked at each launch.
func (p *Planner) holdToCaps(ctx context.Context, batch Batch, plan *Plan) {
	defer func() {
		if cause := recover(); cause != nil {
			p.FallBack(ctx, fmt.Errorf("%v\n%s", cause, debug.Stack()))
		}
	}()
	purse, err := p.Purse(ctx)
	if err != nil {
		p.FallBack(ctx, err)
	}
	if purse == nil {
		return
	}
	claims, refusal := purse.Pay(ctx, plan.Chosen.NewNodeClaims, batch.Replaces)
	if refusal == nil {
		plan.Changed = plan.Changed || !slices.Equal(claims, plan.Chosen.NewNodeClaims)
		plan.Chosen.NewNodeClaims = claims
		return
	}
	ctx, cancel := context.WithTimeout(ctx, max(p.Timeout, leastRationingTime))
	defer cancel()
	r := &rationing{Purse: purse, batch: batch, wanted: plan.Chosen.Results, refusal: refusal, existing: plan.Chosen.ExistingNodes}
	plan.Chosen, plan.Changed = purse.market.Priced(r.run(ctx)), true
}
