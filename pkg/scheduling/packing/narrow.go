package packing

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// narrow removes the plans that NodeClaims must not fall back on: a GPU plan where an ordinary one will do, and a plan
// so large that the NodePool's limits could be exceeded. A NodeClaim that loses a plan is replaced by a copy.
func (p *planning) narrow(start scheduler.Results, claims []*scheduler.NodeClaim) ([]*scheduler.NodeClaim, error) {
	claims = lo.Map(claims, func(claim *scheduler.NodeClaim, _ int) *scheduler.NodeClaim {
		ordinary, _ := only(claim, func(instanceType *cloudprovider.InstanceType) bool { return !hasGPU(instanceType) })
		return ordinary
	})
	for _, pool := range p.market.pools {
		if len(pool.Spec.Limits) > 0 {
			if err := pool.holdToLimits(start, claims); err != nil {
				return nil, err
			}
		}
	}
	return claims, nil
}

// holdToLimits shares out what the first choices leave of a NodePool's limits, so that the limits hold even if every
// NodeClaim falls back on its largest plan.
func (p *pool) holdToLimits(start scheduler.Results, claims []*scheduler.NodeClaim) error {
	ours := claimsOf(claims, p.Name)
	var worst corev1.ResourceList
	for _, claim := range ours {
		worst = resources.MergeInto(worst, largest(claim.InstanceTypeOptions))
	}
	if len(ours) == 0 || within(worst, p.limitsLeft(start, nil)) {
		return nil
	}
	spare := p.limitsLeft(start, ours)
	if overdrawn(spare) {
		return errOverLimit
	}
	for i, claim := range ours {
		first, priced := p.cheapest(claim)
		if !priced {
			return errOverLimit
		}
		// The NodeClaim may take what its first choice does, and an equal part of what is spare.
		own := lo.PickByKeys(footprint(first.instanceType), lo.Keys(spare))
		share := lo.MapValues(spare, func(quantity resource.Quantity, name corev1.ResourceName) resource.Quantity {
			return *resource.NewQuantity(new(own[name]).Value()+quantity.Value()/int64(len(ours)-i), resource.DecimalSI)
		})
		narrowed, ok := only(claim, func(instanceType *cloudprovider.InstanceType) bool { return within(footprint(instanceType), share) })
		if !ok {
			return errOverLimit
		}
		claims[slices.Index(claims, claim)] = narrowed
		spare = resources.Subtract(resources.Merge(spare, own), largest(narrowed.InstanceTypeOptions))
	}
	return nil
}

// Below returns the NodeClaim with only its plans that cost less than the ceiling, root disk included. It is false if
// that leaves none, or too few for minValues.
func (m *Market) Below(claim *scheduler.NodeClaim, ceiling float64) (*scheduler.NodeClaim, bool) {
	pool, known := m.pools[claim.NodePoolName]
	if !known {
		return claim, false
	}
	prices := lo.SliceToMap(pool.choices(claim), func(c choice) (string, float64) { return c.instanceType.Name, c.price })
	return only(claim, func(instanceType *cloudprovider.InstanceType) bool {
		return lo.ValueOr(prices, instanceType.Name, ceiling) < ceiling-rounding
	})
}

// Price returns the hourly price of what a NodeClaim's launch will try first.
func (m *Market) Price(claim *scheduler.NodeClaim) float64 {
	choice, _ := m.cheapest(claim)
	return choice.price
}

// only returns a NodeClaim with the plans that pass. If none would be left, or too few for minValues, it returns the
// NodeClaim as it was, and false.
func only(claim *scheduler.NodeClaim, passes func(*cloudprovider.InstanceType) bool) (*scheduler.NodeClaim, bool) {
	options := lo.Filter(claim.InstanceTypeOptions, func(plan *cloudprovider.InstanceType, _ int) bool { return passes(plan) })
	if len(options) == len(claim.InstanceTypeOptions) {
		return claim, true
	}
	if _, _, err := options.SatisfiesMinValues(claim.Requirements); err != nil || len(options) == 0 {
		return claim, false
	}
	narrowed := *claim
	narrowed.InstanceTypeOptions = options
	return &narrowed, true
}

// CheaperThan returns a fleet whose total stays below the ceiling, whichever plans its NodeClaims fall back on. Each
// NodeClaim may use a share of the difference in proportion to its price.
func (m *Market) CheaperThan(fleet Fleet, ceiling float64) (scheduler.Results, bool) {
	if fleet.Price >= ceiling {
		return scheduler.Results{}, false
	}
	results := fleet.Results
	results.NewNodeClaims = nil
	for _, claim := range fleet.NewNodeClaims {
		share := 1 / float64(len(fleet.NewNodeClaims))
		if fleet.Price > 0 {
			share = m.Price(claim) / fleet.Price
		}
		narrowed, possible := m.Below(claim, m.Price(claim)+share*(ceiling-fleet.Price))
		if !possible {
			return scheduler.Results{}, false
		}
		results.NewNodeClaims = append(results.NewNodeClaims, narrowed)
	}
	return results, true
}
