// Package cost reports what the nodes cost by NodePool, node and namespace, and what repacking would save.
package cost

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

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
	Unrequested bill.Part    `json:"unrequested"`
	NodePools   []bill.Pool  `json:"nodePools"`
	Nodes       []bill.Node  `json:"nodes"`
	Namespaces  []bill.Group `json:"namespaces"`
	ByLabel     *ByLabel     `json:"byLabel,omitempty"`
	// Billed has this month and the last, as far as they could be read.
	Billed []Month `json:"billed"`
	// Requests is nil if no VerticalPodAutoscaler recommends a change.
	Requests *Requests `json:"requests,omitempty"`
	// Comparison is nil unless it was asked for, and could be worked out.
	Comparison *Comparison `json:"-"`
	// Repacking is nil if it could not be worked out.
	Repacking *Repacking `json:"repacking,omitempty"`
	// LimitCost is how much more repacking would save without the limits that it names. It is nil if none costs money.
	LimitCost *bill.LimitCost `json:"limitCost,omitempty"`
	Moves     []Move          `json:"moves"`
	// MovesKnownUntil is zero unless the cluster is too large to try every node.
	MovesKnownUntil time.Time   `json:"movesKnownUntil,omitzero"`
	Timetables      []Timetable `json:"timetables,omitempty"`
	Buffers         []Buffer    `json:"capacityBuffers,omitempty"`
	Notes           []string    `json:"notes"`
}

// ByLabel divides what pods request by a label's values, as Namespaces does by namespace.
type ByLabel struct {
	Key    string       `json:"key"`
	Values []bill.Group `json:"values"`
}

// Options ask for the parts of a report that it does not always have.
type Options struct {
	// Label is a key to divide the cost by.
	Label   string
	Compare bool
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
func Read(ctx context.Context, s *session.Session, options Options) (*Report, error) {
	objects := memclient.Of(s.Kube.Client)
	b, err := bill.Read(ctx, bill.Source{Kube: objects, InstanceTypes: s.InstanceTypes, ListPrices: s.ListPrices})
	if err != nil {
		return nil, err
	}
	r := newReport(b, spend.ClusterCap(s.Options.MaxHourlyCost))
	if options.Label != "" {
		r.addLabel(ctx, objects, b, options.Label)
	}
	if s.ListPrices {
		r.ListPricesOf = published.Date
	} else if err := r.addBilled(ctx, s, objects); err != nil {
		return nil, err
	}
	r.addPlans(ctx, s, objects, b, options)
	for _, q := range s.InstanceTypes.Quota.Account().Quotas {
		if q.Used > 0 && q.Used >= q.Limit {
			r.note("The account's quota of %s is used up, so no server that needs more can be bought, even as a replacement.",
				q.Resource.Amount(q.Limit))
		}
	}
	return r, nil
}

// addLabel takes a pod's value of the label, or else its namespace's.
func (r *Report) addLabel(ctx context.Context, objects *memclient.Client, b *bill.Bill, key string) {
	namespaces, err := memclient.All[corev1.Namespace](ctx, objects)
	if err != nil {
		r.note("Only the labels of pods count, and not those of namespaces: %v.", err)
	}
	inherited := lo.SliceToMap(namespaces, func(n *corev1.Namespace) (string, string) { return n.Name, n.Labels[key] })
	values, _ := bill.Split(b.Total, b.By(func(pod *corev1.Pod) string {
		return cmp.Or(pod.Labels[key], inherited[pod.Namespace], "(none)")
	}))
	r.ByLabel = &ByLabel{Key: key, Values: values}
}

// addPlans adds all that takes planning. The plans are made side by side, and what fails becomes a note.
func (r *Report) addPlans(ctx context.Context, s *session.Session, objects *memclient.Client, b *bill.Bill, options Options) {
	ctx, cancel := context.WithTimeout(ctx, repackingTime)
	defer cancel()
	var resized *resizing
	var comparison *Comparison
	var resizeErr, compareErr error
	var others sync.WaitGroup
	others.Go(func() { resized, resizeErr = resize(ctx, s, objects, b) })
	if options.Compare {
		others.Go(func() { comparison, compareErr = compare(ctx, s, objects, b) })
	}
	savings, err := r.addRepacking(ctx, s, objects, b)
	others.Wait()
	if err != nil {
		r.note("What repacking would save is unknown: %v.", err)
		return
	}
	for _, saving := range savings {
		for _, node := range saving.Emptied {
			r.note("Node %s is empty, and goes by %s unless pods come. Its hour is billed already, with %.2f %s of it left.",
				node.Name, node.PaidUntil.UTC().Format(time.RFC3339), node.Hourly*max(node.PaidUntil.Sub(s.Kube.Clock.Now()).Hours(), 0),
				r.Currency)
		}
	}
	if resized != nil {
		failed, _ := lo.Find(savings, func(saving bill.Saving) bool { return saving.Err != nil })
		resizeErr = cmp.Or(resizeErr, failed.Err)
	}
	if resizeErr != nil {
		r.note("What the recommendations of VerticalPodAutoscalers would save is unknown: %v.", resizeErr)
	} else if resized != nil {
		r.Requests = resized.against(b.After(savings))
	}
	if compareErr != nil {
		r.note("What plain Karpenter and the other nodes cost is unknown: %v.", compareErr)
	} else {
		r.Comparison = comparison
	}
}

func (r *Report) addRepacking(ctx context.Context, s *session.Session, objects *memclient.Client, b *bill.Bill) ([]bill.Saving, error) {
	ctx, world, err := dryrun.New(ctx, objects, s.DryRun())
	if err != nil {
		return nil, err
	}
	limits := lo.Async2(func() (bill.Unlimited, error) { return bill.RepackUnlimited(ctx, world.Planner, b) })
	moves := lo.Async(func() error { return r.addMoves(ctx, world.Planner) })
	defer func() {
		if err := <-moves; err != nil {
			r.note("The planned moves are unknown: %v.", err)
		}
	}()
	if r.Timetables, err = timetables(ctx, world); err != nil {
		r.note("What sleeping NodePools will cost is unknown: %v.", err)
	}
	if r.Buffers, err = buffers(ctx, world, b); err != nil {
		return nil, err
	}
	savings, err := bill.NewRepacker(world.Planner).Savings(ctx, b)
	if err != nil {
		return nil, err
	}
	r.Repacking = newRepacking(savings, b.Total)
	unlimited, err := (<-limits).Unpack()
	if err != nil {
		r.note("What the limits cost is unknown: %v.", err)
	}
	r.LimitCost = unlimited.Over(b, savings)
	return savings, nil
}

func newReport(b *bill.Bill, clusterCap spend.Cap) *Report {
	// An empty list is printed as one, and not as null.
	r := &Report{
		Cost: b.Total, Currency: b.Currency, Cap: bill.CapOf(clusterCap), Notes: notesOn(b), Moves: []Move{}, Billed: []Month{},
		NodePools: lo.CoalesceSliceOrEmpty(b.Pools), Nodes: lo.CoalesceSliceOrEmpty(b.Nodes),
	}
	r.Namespaces, r.Unrequested = bill.Split(b.Total, b.Namespaces)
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
