package bill

import (
	"context"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// LimitCost is how much less a fleet would cost if some limits were all raised.
type LimitCost struct {
	Cost
	Limits []packing.Limit `json:"limits"`
}

// NewLimitCost compares the cost of the best fleet within the limits with that of the best without them. It returns nil
// if the difference may be only noise.
func NewLimitCost(limited, unlimited Cost, limits []packing.Limit) *LimitCost {
	extra := limited.Plus(unlimited.Times(-1))
	if len(limits) == 0 || extra.Hourly <= noise*limited.Hourly || extra.Monthly <= 0 {
		return nil
	}
	return &LimitCost{Cost: extra.Rounded(), Limits: limits}
}

// Unlimited is what repacking would save with no quota or limit. Its zero value is for a cluster that has none.
type Unlimited struct {
	snapshot *packing.Snapshot
	savings  []Saving
}

func RepackUnlimited(ctx context.Context, planner *packing.Planner, b *Bill) (Unlimited, error) {
	snapshot, err := planner.Snapshot(ctx)
	if err != nil || !snapshot.Limited() {
		return Unlimited{}, err
	}
	repacker := &Repacker{planner: planner, ignore: packing.Ignore{Limits: true, Quotas: true}}
	savings, err := repacker.Savings(ctx, b)
	return Unlimited{snapshot: snapshot, savings: savings}, err
}

// Over returns how much more that is than the savings within the limits, or nil.
func (u Unlimited) Over(b *Bill, limited []Saving) *LimitCost {
	if len(u.savings) == 0 {
		return nil
	}
	var within, without Cost
	var servers []packing.Server
	replaced := sets.New[string]()
	for _, free := range u.savings {
		bound, found := lo.Find(limited, func(s Saving) bool { return s.Pool == free.Pool })
		if !found || bound.Err != nil || free.Err != nil {
			continue
		}
		pool, _ := lo.Find(b.Pools, func(p Pool) bool { return p.Name == free.Pool })
		within = within.Plus(pool.Cost).Plus(bound.Cost.Times(-1))
		without = without.Plus(pool.Cost).Plus(free.Cost.Times(-1))
		servers = append(servers, free.servers...)
		replaced = replaced.Union(free.replaced)
	}
	return NewLimitCost(within, without, u.snapshot.LimitsAgainst(servers, replaced))
}
