// Package cost reports what the nodes cost by NodePool, node and namespace, and what repacking would save.
package cost

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// repackingTime bounds the search for a saving. The rest of the report does not depend on it.
const repackingTime = 2 * time.Minute

// Report is the output of cost.
type Report struct {
	bill.Cost
	Currency string `json:"currency"`
	// ListPricesOf is the date of the built-in list, if the account's prices were not read.
	ListPricesOf string `json:"listPricesOf,omitempty"`
	bill.Cap
	Unrequested Part        `json:"unrequested"`
	NodePools   []bill.Pool `json:"nodePools"`
	Nodes       []bill.Node `json:"nodes"`
	Namespaces  []Namespace `json:"namespaces"`
	// Repacking is nil if it could not be worked out.
	Repacking *Repacking `json:"repacking,omitempty"`
	// LimitCost is how much more repacking would save without the limits that it names. It is nil if none costs money.
	LimitCost  *bill.LimitCost `json:"limitCost,omitempty"`
	Moves      []Move          `json:"moves"`
	Timetables []Timetable     `json:"timetables,omitempty"`
	Buffers    []Buffer        `json:"capacityBuffers,omitempty"`
	Notes      []string        `json:"notes"`
}

// Part has a share, from 0 to 1, of the total hourly cost.
type Part struct {
	bill.Cost
	Share float64 `json:"share"`
}

type Namespace struct {
	Name string `json:"name"`
	Pods int    `json:"pods"`
	Part
}

// Repacking is what replacing nodes with the cheapest fleet would save.
type Repacking struct {
	Saving
	Share     float64      `json:"share"`
	NodePools []PoolSaving `json:"nodePools"`
}

type Saving struct {
	Hourly  float64 `json:"hourlySaving"`
	Monthly float64 `json:"monthlySaving"`
}

// PoolSaving is one NodePool's part of Repacking. From and To count nodes by plan.
type PoolSaving struct {
	Name string `json:"name"`
	Saving
	From         map[string]int `json:"from,omitempty"`
	To           map[string]int `json:"to,omitempty"`
	Steps        []string       `json:"steps,omitempty"`
	NodesStaying int            `json:"nodesStaying"`
	Error        string         `json:"error,omitempty"`
}

// Read makes the report. The session must have a cluster, and be loaded.
func Read(ctx context.Context, s *session.Session) (*Report, error) {
	snapshot := memclient.Of(s.Kube.Client)
	b, err := bill.Read(ctx, bill.Source{Kube: snapshot, InstanceTypes: s.InstanceTypes, ListPrices: s.ListPrices})
	if err != nil {
		return nil, err
	}
	report := newReport(b, spend.ClusterCap(s.Options.MaxHourlyCost))
	if err := report.addRepacking(ctx, s, snapshot, b); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("What repacking would save is unknown: %v.", err))
	}
	for _, q := range s.InstanceTypes.Quota.Account().Quotas {
		if q.Used > 0 && q.Used >= q.Limit {
			report.Notes = append(report.Notes, fmt.Sprintf(
				"The account's quota of %s is used up, so no server that needs more can be bought, even as a replacement.",
				q.Resource.Amount(q.Limit)))
		}
	}
	if s.ListPrices {
		report.ListPricesOf = published.Date
	}
	return report, nil
}

func (r *Report) addRepacking(ctx context.Context, s *session.Session, snapshot *memclient.Client, b *bill.Bill) error {
	ctx, world, err := dryrun.New(ctx, snapshot, s.DryRun())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, repackingTime)
	defer cancel()
	if r.Moves, err = plannedMoves(ctx, world.Planner); err != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("The planned moves are unknown: %v.", err))
	}
	if r.Timetables, err = timetables(ctx, world); err != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("What sleeping NodePools will cost is unknown: %v.", err))
	}
	if r.Buffers, err = buffers(ctx, world, b); err != nil {
		return err
	}
	savings, err := bill.NewRepacker(world.Planner).Savings(ctx, b)
	if err != nil {
		return err
	}
	r.Repacking = newRepacking(savings, b.Total)
	if r.LimitCost, err = bill.CostOfLimits(ctx, world.Planner, b, savings); err != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("What the limits cost is unknown: %v.", err))
	}
	return nil
}

func newReport(b *bill.Bill, clusterCap spend.Cap) *Report {
	r := &Report{Cost: b.Total, Currency: b.Currency, Cap: bill.CapOf(clusterCap), Notes: notesOn(b), Moves: []Move{}}
	// An empty list is printed as one, and not as null.
	r.NodePools = lo.CoalesceSliceOrEmpty(b.Pools)
	r.Nodes = lo.CoalesceSliceOrEmpty(b.Nodes)
	// Each part is the difference between two rounded running totals, so that the rounded parts add up to the total.
	var sum bill.Cost
	part := func(cost bill.Cost) Part {
		before := sum.Rounded()
		sum = sum.Plus(cost)
		difference := sum.Rounded().Plus(before.Times(-1))
		return Part{Cost: difference.Rounded(), Share: cost.ShareOf(b.Total)}
	}
	r.Namespaces = lo.Map(b.Namespaces, func(n bill.Namespace, _ int) Namespace {
		return Namespace{Name: n.Name, Pods: n.Pods, Part: part(n.Cost)}
	})
	r.Unrequested = part(b.Unrequested)
	return r
}

func notesOn(b *bill.Bill) []string {
	const notCounted = "Not counted: volumes, load balancers, traffic, and nodes that the controller does not manage (%d here)."
	notes := []string{fmt.Sprintf(notCounted, b.OtherNodes)}
	if len(b.Pools) == 0 {
		notes = append(notes, "The cluster has no NodePool of this provider. `estimate` says what its pods would cost with one.")
	}
	if unpriced := lo.CountBy(b.Nodes, func(n bill.Node) bool { return n.Hourly == 0 }); unpriced > 0 {
		notes = append(notes, fmt.Sprintf("The total leaves out %s with no known price in %s.",
			advice.Count(unpriced, "node"), b.Currency))
	}
	if b.PodsWithoutRequests > 0 {
		notes = append(notes, fmt.Sprintf("Nothing is charged for %s with no requests, and repacking leaves them no room.",
			advice.Count(b.PodsWithoutRequests, "pod")))
	}
	return notes
}

func newRepacking(savings []bill.Saving, total bill.Cost) *Repacking {
	var sum bill.Cost
	pools := lo.Map(savings, func(s bill.Saving, _ int) PoolSaving {
		saved := s.Cost.Rounded()
		sum = sum.Plus(saved)
		pool := PoolSaving{Name: s.Pool, Saving: Saving(saved), From: s.From, To: s.To, Steps: s.Steps, NodesStaying: s.Staying}
		if s.Err != nil {
			pool.Error = s.Err.Error()
		}
		return pool
	})
	return &Repacking{Saving: Saving(sum.Rounded()), Share: sum.ShareOf(total), NodePools: pools}
}
