package cli

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// repackingTime bounds the search for a saving. The rest of the report does not depend on it.
const repackingTime = 2 * time.Minute

// costReport is the output of cost.
type costReport struct {
	costAmount
	Currency string `json:"currency"`
	// ListPricesOf is the date of the built-in list, if the account's prices were not read.
	ListPricesOf string `json:"listPricesOf,omitempty"`
	costCap
	Unrequested costPart        `json:"unrequested"`
	NodePools   []costPool      `json:"nodePools"`
	Nodes       []costNode      `json:"nodes"`
	Namespaces  []costNamespace `json:"namespaces"`
	// Repacking is nil if it could not be worked out.
	Repacking *costRepacking `json:"repacking,omitempty"`
	Notes     []string       `json:"notes"`
}

type costAmount struct {
	HourlyCost  float64 `json:"hourlyCost"`
	MonthlyCost float64 `json:"monthlyCost"`
}

// costPart has a share, from 0 to 1, of the total hourly cost.
type costPart struct {
	costAmount
	Share float64 `json:"share"`
}

type costCap struct {
	MaxHourlyCost *float64 `json:"maxHourlyCost,omitempty"`
	// CapError says why a cap that is set cannot be read.
	CapError string `json:"capError,omitempty"`
}

type costPool struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
	costAmount
	UnrequestedShare float64 `json:"unrequestedShare"`
	costCap
}

type costNode struct {
	Name      string     `json:"name"`
	NodeClaim string     `json:"nodeClaim"`
	NodePool  string     `json:"nodePool"`
	Plan      string     `json:"plan"`
	Zone      string     `json:"zone"`
	State     bill.State `json:"state"`
	Pods      int        `json:"pods"`
	costAmount
	UnrequestedShare float64 `json:"unrequestedShare"`
}

type costNamespace struct {
	Name string `json:"name"`
	Pods int    `json:"pods"`
	costPart
}

type costRepacking struct {
	costSaving
	Share     float64          `json:"share"`
	NodePools []costPoolSaving `json:"nodePools"`
}

type costSaving struct {
	HourlySaving  float64 `json:"hourlySaving"`
	MonthlySaving float64 `json:"monthlySaving"`
}

type costPoolSaving struct {
	Name string `json:"name"`
	costSaving
	From         map[string]int `json:"from,omitempty"`
	To           map[string]int `json:"to,omitempty"`
	Steps        []string       `json:"steps,omitempty"`
	NodesStaying int            `json:"nodesStaying"`
	Error        string         `json:"error,omitempty"`
}

func costCommand() command {
	return command{
		name: "cost", summary: "Show what the nodes cost by NodePool, node and namespace, and what repacking would save.", formats: []string{formatTable, formatJSON},
		details: "A namespace is charged for what its pods request. Nodes that the controller does not manage, and volumes, are not\n" +
			"counted. Without credentials, prices are those that NodeClaims recorded and those of a built-in list.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) func(context.Context, *invocation) error {
			addSettingsFlags(flags)
			return runCost
		},
	}
}

func runCost(ctx context.Context, in *invocation) error {
	// Connect first, because openPriced would go on to load prices even if the cluster is unreachable.
	s, err := open(ctx, in, true)
	if err == nil && s.offline == nil {
		s, err = openPriced(ctx, in, true, fromAccountOrList)
	}
	if err != nil {
		return err
	}
	if s.offline != nil {
		return fmt.Errorf("reaching the cluster: %w; give --kubeconfig, or price manifests with `estimate -f`", s.offline)
	}
	snapshot := memclient.Of(s.kube.Client)
	b, err := bill.Read(ctx, bill.Source{Kube: snapshot, InstanceTypes: s.InstanceTypes, ListPrices: s.listPrices})
	if err != nil {
		return err
	}
	report := newCostReport(b, spend.ClusterCap(s.opts.MaxHourlyCost))
	if savings, err := s.repackingSavings(ctx, snapshot, b); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("What repacking would save is unknown: %v.", err))
	} else {
		report.Repacking = newCostRepacking(savings, b.Total)
	}
	if s.listPrices {
		report.ListPricesOf = published.Date
		in.note("With no credentials, nodes have the prices that the controller last recorded. Any others, and repacking, go by the "+
			"built-in list of UpCloud's published prices of %s. Set UPCLOUD_TOKEN for the account's own prices and quotas.", published.Date)
	}
	if in.format == formatJSON {
		return writeJSON(in.stdout, report)
	}
	return report.write(in.stdout)
}

func (s *session) repackingSavings(ctx context.Context, snapshot *memclient.Client, b *bill.Bill) ([]bill.Saving, error) {
	ctx, world, err := s.world(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, repackingTime)
	defer cancel()
	return bill.NewRepacker(world.Planner).Savings(ctx, b)
}

func newCostReport(b *bill.Bill, clusterCap spend.Cap) *costReport {
	r := &costReport{costAmount: costAmountOf(b.Total), Currency: b.Currency, costCap: costCapOf(clusterCap), Notes: costNotes(b)}
	r.NodePools = lo.Map(b.Pools, func(p bill.Pool, _ int) costPool {
		return costPool{Name: p.Name, Nodes: p.Nodes, costAmount: costAmountOf(p.Cost), UnrequestedShare: costShare(p.Unrequested, p.Cost), costCap: costCapOf(p.Cap)}
	})
	r.Nodes = lo.Map(b.Nodes, func(n bill.Node, _ int) costNode {
		return costNode{
			Name: n.Name, NodeClaim: n.Claim, NodePool: n.Pool, Plan: n.Plan, Zone: n.Zone, State: n.State, Pods: n.Pods,
			costAmount: costAmountOf(n.Cost), UnrequestedShare: costShare(n.Unrequested, n.Cost),
		}
	})
	// Each part is the difference between two rounded running totals, so that the rounded parts add up to the total.
	var sum bill.Cost
	part := func(cost bill.Cost) costPart {
		before := sum.Rounded()
		sum = sum.Plus(cost)
		after := sum.Rounded()
		return costPart{costAmount: costAmountOf(bill.Cost{Hourly: after.Hourly - before.Hourly, Monthly: after.Monthly - before.Monthly}), Share: costShare(cost, b.Total)}
	}
	r.Namespaces = lo.Map(b.Namespaces, func(n bill.Namespace, _ int) costNamespace {
		return costNamespace{Name: n.Name, Pods: n.Pods, costPart: part(n.Cost)}
	})
	r.Unrequested = part(b.Unrequested)
	return r
}

func costNotes(b *bill.Bill) []string {
	notes := []string{fmt.Sprintf("Not counted: volumes, load balancers, traffic, and nodes that the controller does not manage (%d here).", b.OtherNodes)}
	if len(b.Pools) == 0 {
		notes = append(notes, "The cluster has no NodePool of this provider. `estimate` says what its pods would cost with one.")
	}
	if unpriced := lo.CountBy(b.Nodes, func(n bill.Node) bool { return n.Cost.Hourly == 0 }); unpriced > 0 {
		notes = append(notes, fmt.Sprintf("The total leaves out %s with no known price in %s.", count(unpriced, "node"), b.Currency))
	}
	if b.PodsWithoutRequests > 0 {
		notes = append(notes, fmt.Sprintf("Nothing is charged for %s with no requests, and repacking leaves them no room.", count(b.PodsWithoutRequests, "pod")))
	}
	return notes
}

func newCostRepacking(savings []bill.Saving, total bill.Cost) *costRepacking {
	var sum bill.Cost
	pools := lo.Map(savings, func(s bill.Saving, _ int) costPoolSaving {
		sum = sum.Plus(s.Cost.Rounded())
		pool := costPoolSaving{Name: s.Pool, costSaving: costSavingOf(s.Cost), From: s.From, To: s.To, Steps: s.Steps, NodesStaying: s.Staying}
		if s.Err != nil {
			pool.Error = s.Err.Error()
		}
		return pool
	})
	return &costRepacking{costSaving: costSavingOf(sum), Share: costShare(sum, total), NodePools: pools}
}

func costAmountOf(cost bill.Cost) costAmount {
	return costAmount{HourlyCost: bill.RoundHourly(cost.Hourly), MonthlyCost: bill.RoundMonthly(cost.Monthly)}
}

func costSavingOf(cost bill.Cost) costSaving {
	return costSaving{HourlySaving: bill.RoundHourly(cost.Hourly), MonthlySaving: bill.RoundMonthly(cost.Monthly)}
}

func costShare(part, whole bill.Cost) float64 { return math.Round(part.ShareOf(whole)*1e4) / 1e4 }

func costCapOf(limit spend.Cap) costCap {
	switch {
	case limit.Err != nil:
		return costCap{CapError: limit.Err.Error()}
	case limit.Set:
		return costCap{MaxHourlyCost: &limit.Hourly}
	default:
		return costCap{}
	}
}
