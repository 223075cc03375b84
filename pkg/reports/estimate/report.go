package estimate

import (
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
)

// Report is the output of estimate. Its own Fleet is what this provider would buy.
type Report struct {
	Currency string `json:"currency"`
	// ListPricesOf is the date of the built-in list, if the prices are not the account's.
	ListPricesOf string `json:"listPricesOf,omitempty"`
	Fleet
	PlainKarpenter Fleet `json:"plainKarpenter"`
	// LimitCost is nil if no quota or limit makes the fleet dearer.
	LimitCost *bill.LimitCost `json:"limitCost,omitempty"`
	// Headroom is nil without a CapacityBuffer. It is a part of the fleet's cost.
	Headroom *Headroom `json:"headroom,omitempty"`
	// Namespaces and Unrequested divide the fleet's cost.
	Namespaces  []bill.Group `json:"namespaces"`
	Unrequested bill.Part    `json:"unrequested"`
	// Autoscaled is nil without an autoscaler, and Jobs without a Job. Neither is a part of the fleet.
	Autoscaled *Range `json:"autoscaled,omitempty"`
	Jobs       *Jobs  `json:"jobs,omitempty"`
	// LeftOut names all that could make pods, and is not in the fleet.
	LeftOut []string `json:"leftOut"`
	// ZoneRemark is set if the zone is not the usual default, and was not asked for.
	ZoneRemark string `json:"-"`
	// Today is nil for workloads from files, and Saving also when some node's price is unknown.
	Today     *Today     `json:"today,omitempty"`
	Saving    *Saving    `json:"saving,omitempty"`
	Obstacles []Obstacle `json:"obstacles"`
	// BeforeMove lists the running workloads that a drain could take down.
	BeforeMove  []Obstacle `json:"beforeMove"`
	Assumptions []string   `json:"assumptions"`
}

// Range has the fleets with every autoscaler at one end of its range. Either is nil if it has too many pods to plan.
type Range struct {
	Workloads int    `json:"workloads"`
	Minimum   *Fleet `json:"minimum,omitempty"`
	Maximum   *Fleet `json:"maximum,omitempty"`
}

// Jobs is what Jobs, CronJobs and hooks add to the fleet while all of them run at once.
type Jobs struct {
	Hourly    float64  `json:"hourlyCost"`
	Pods      int      `json:"pods"`
	Workloads []string `json:"workloads"`
}

// Fleet is a set of new nodes.
type Fleet struct {
	bill.Cost
	// Pods and UnplacedPods leave out those of DaemonSets.
	Pods         int    `json:"pods"`
	UnplacedPods int    `json:"unplacedPods"`
	Nodes        []Node `json:"nodes"`
	// Allowance is always zero. It stays for the scripts that read it.
	Allowance bill.Cost `json:"allowance"`
}

// Headroom is what the room of CapacityBuffers adds. Unplaced counts the placeholders that get none.
type Headroom struct {
	bill.Cost
	Placeholders int `json:"placeholders"`
	Unplaced     int `json:"unplacedPlaceholders"`
}

// Node is one server to buy.
type Node struct {
	NodePool string `json:"nodePool"`
	Plan     string `json:"plan"`
	Zone     string `json:"zone"`
	DiskGB   int    `json:"diskGB"`
	Pods     int    `json:"pods"`
	bill.Cost
	Namespaces []bill.Share `json:"namespaces"`
}

// Today is what the cluster's nodes cost now. The total leaves out nodes with no known price.
type Today struct {
	bill.Cost
	Nodes []CurrentNode `json:"nodes"`
}

// CurrentNode is a Node of the cluster. Its Cost is nil if its price is unknown.
type CurrentNode struct {
	Name string `json:"name"`
	Plan string `json:"plan,omitempty"`
	Zone string `json:"zone,omitempty"`
	*bill.Cost
	// Stays says why the node would still be paid for after the move.
	Stays string `json:"stays,omitempty"`
}

// Saving is today's bill, less the new fleet and the nodes that stay. It may be negative.
type Saving struct {
	bill.Cost
	// Share is of today's bill, with 1 for all of it.
	Share float64 `json:"share"`
}

// Obstacle is one kind of thing that stands in the way.
type Obstacle struct {
	Kind     ObstacleKind `json:"kind"`
	Message  string       `json:"message"`
	Subjects []string     `json:"subjects"`
	Fix      string       `json:"fix"`
}

func Total(nodes []Node) bill.Cost {
	return bill.Sum(nodes, func(node Node) bill.Cost { return node.Cost }).Rounded()
}
