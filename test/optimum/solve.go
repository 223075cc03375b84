package optimum

import (
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// ErrNoFleet is from SolveWithin.
var ErrNoFleet = optimum.ErrNoFleet

// Solve brackets the price of a workload's groups.
func Solve(servers []optimum.Server, groups []workloads.Group) (optimum.Result, error) {
	return optimum.Solve(servers, Groups(groups))
}

// SolveWithin is Solve for a fleet that may have only so many cores.
func SolveWithin(servers []optimum.Server, groups []workloads.Group, cores int64) (optimum.Result, error) {
	return optimum.SolveWithin(servers, Groups(groups), cores)
}

// Groups converts a workload's groups for the solver.
func Groups(groups []workloads.Group) []optimum.Group {
	return lo.Map(groups, func(group workloads.Group, _ int) optimum.Group { return optimum.Group(group) })
}
