package bill

import (
	"maps"
	"slices"

	"github.com/samber/lo"
)

// Part has a share, from 0 to 1, of the total hourly cost.
type Part struct {
	Cost
	Share float64 `json:"share"`
}

// Group is a Namespace as it is printed.
type Group struct {
	Name string `json:"name"`
	Pods int    `json:"pods"`
	Part
}

// SumUp adds up the shares of some nodes by name, the dearest first.
func SumUp[T any](nodes []T, divided func(T) (Cost, []Share)) []Namespace {
	groups := map[string]Namespace{}
	for _, node := range nodes {
		cost, shares := divided(node)
		for _, share := range shares {
			before := groups[share.Name]
			groups[share.Name] = Namespace{Name: share.Name, Pods: before.Pods + share.Pods,
				Cost: before.Cost.Plus(cost.Times(share.Share))}
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(x, y Namespace) int { return dearestFirst(x.Cost, y.Cost, x.Name, y.Name) })
}

// Split returns the groups and what is left of the total. Each part is the difference between two rounded running totals, so that
// the rounded parts add up to the total.
func Split(total Cost, groups []Namespace) ([]Group, Part) {
	var sum Cost
	part := func(cost Cost) Part {
		before := sum.Rounded()
		sum = sum.Plus(cost)
		return Part{Cost: sum.Rounded().Minus(before).Rounded(), Share: cost.ShareOf(total)}
	}
	parts := lo.Map(groups, func(n Namespace, _ int) Group { return Group{Name: n.Name, Pods: n.Pods, Part: part(n.Cost)} })
	rest := total.Minus(sum)
	return parts, part(Cost{Hourly: max(rest.Hourly, 0), Monthly: max(rest.Monthly, 0)})
}
