package packing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// leastCappingTime is the least time allowed for cutting a fleet down to the spend caps, however short the budget for
// the search is. Core's own fleet is no fallback here, as it ignores the caps.
const leastCappingTime = 10 * time.Second

// SpendBudget checks planned NodeClaims against the spend caps, by the same rule that applies when they launch. It is not
// safe for concurrent use.
type SpendBudget struct {
	market  *Market
	budgets *spend.Budgets
	// paid counts the NodeClaims so far, to give each a name of its own.
	paid int
}

// SpendBudget returns what the caps leave now. It is nil if there is no cap, and a nil SpendBudget pays for anything.
func (p *Planner) SpendBudget(ctx context.Context) (*SpendBudget, error) {
	budgets, err := p.readBudgets(ctx)
	if budgets == nil {
		return nil, err
	}
	market, err := p.Market(ctx)
	if err != nil {
		return nil, err
	}
	return &SpendBudget{market: market, budgets: budgets}, nil
}

// readBudgets returns nil if there is no cap.
func (p *Planner) readBudgets(ctx context.Context) (*spend.Budgets, error) {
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
	return budgets, nil
}

// Pay counts all of the NodeClaims against the caps, or counts none and returns a *spend.CapError. replaces names the
// running NodeClaims that they replace. In the result, each replacement is a copy with an annotation that names its
// predecessors.
func (b *SpendBudget) Pay(claims []*scheduler.NodeClaim, replaces []string) ([]*scheduler.NodeClaim, error) {
	if b == nil {
		return claims, nil
	}
	outcome := b.try(claims, replaces)
	if len(outcome.refusals) > 0 {
		return nil, outcome.refusals[0]
	}
	b.budgets = outcome.budgets
	b.paid += len(claims)
	return outcome.claims, nil
}

// Replaced reports whether a running NodeClaim's price has lately been spent on replacements, all of which are ready.
func (b *SpendBudget) Replaced(claim string) bool { return b != nil && b.budgets.Replaced(claim) }

// payment is the outcome of trying to pay for some NodeClaims.
type payment struct {
	claims   []*scheduler.NodeClaim
	budgets  *spend.Budgets
	refusals []error
}

// try counts NodeClaims against a copy of the budgets. Replacements are counted first, because other NodeClaims that
// still fit after them will fit in any order of launches.
func (b *SpendBudget) try(claims []*scheduler.NodeClaim, replaces []string) payment {
	outcome := payment{claims: slices.Clone(claims), budgets: b.budgets.Clone()}
	var replacements, growth []spend.Purchase
	for i, claim := range claims {
		// The space keeps the name apart from those of real NodeClaims.
		purchase := spend.Purchase{Claim: fmt.Sprint("planned ", b.paid+i), Pool: claim.NodePoolName}
		if claim.IsStaticNodeClaim {
			purchase.Price = b.market.staticPrice(claim.NodePoolName)
			purchase.Predecessors = replaces
		} else {
			server, _ := b.market.Server(claim)
			purchase.Price = server.Price
			purchase.Predecessors = b.budgets.PredecessorsFor(claim.Pods, replaces)
		}
		if len(purchase.Predecessors) == 0 {
			growth = append(growth, purchase)
			continue
		}
		annotated := *claim
		annotated.Annotations = lo.Assign(claim.Annotations, spend.Replacing(purchase.Predecessors))
		outcome.claims[i] = &annotated
		replacements = append(replacements, purchase)
	}
	for _, purchase := range slices.Concat(replacements, growth) {
		if _, err := outcome.budgets.Take(purchase); err != nil {
			outcome.refusals = append(outcome.refusals, err)
		}
	}
	return outcome
}

// staticPrice is the least that a static NodePool's NodeClaim can cost, as core leaves its plan to the launch.
func (m *Market) staticPrice(poolName string) float64 {
	pool, known := m.static[poolName]
	if !known {
		return 0
	}
	return lo.Min(lo.Map(pool.usable, func(plan *cloudprovider.InstanceType, _ int) float64 { return pool.leastBilled(plan) }))
}

// leastBilled is the real price of a usable plan in its cheapest zone.
func (p *pool) leastBilled(instanceType *cloudprovider.InstanceType) float64 {
	offerings := instanceType.Offerings.Available().Compatible(p.requirements)
	return lo.Min(lo.Map(offerings, func(offering *cloudprovider.Offering, _ int) float64 {
		price, _ := p.pricer.Price(p.class, instanceType.Name, offering.Zone())
		return price
	}))
}

// holdToCaps cuts a plan down to what the spend caps allow.
func (p *planning) holdToCaps(ctx context.Context, plan *Plan) {
	budget := &SpendBudget{market: p.market, budgets: p.budgets}
	claims, refusal := budget.Pay(plan.Chosen.NewNodeClaims, p.Replaces)
	if refusal == nil {
		plan.Changed = plan.Changed || !slices.Equal(claims, plan.Chosen.NewNodeClaims)
		plan.Chosen.NewNodeClaims = claims
		return
	}
	limit := p.Budget.Search
	if limit > 0 {
		limit = max(limit, leastCappingTime)
	}
	ctx, cancel := withBudget(ctx, limit)
	defer cancel()
	c := &capping{planning: p, spend: budget, wanted: plan.Chosen.Results, refusal: refusal, existing: plan.Chosen.ExistingNodes}
	plan.Chosen = p.market.Priced(c.run(ctx))
	plan.Changed = true
}
