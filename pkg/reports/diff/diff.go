// Package diff foretells what applying some NodeClasses and NodePools would do to a cluster's nodes, its workloads and its bill.
// The controller's own drift checks and planner decide, on a copy of the cluster that has the change.
package diff

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// Report is the output of diff.
type Report struct {
	// Changes leaves out the objects that the files have as the cluster does.
	Changes   []Change   `json:"changes"`
	Nodes     []Node     `json:"nodes"`
	Workloads []Workload `json:"workloads"`
	// Obstacles are what would hold some of the nodes back.
	Obstacles []Obstacle `json:"obstacles"`
	// Minutes is about how long the nodes take that nothing holds back.
	Minutes  int       `json:"minutes"`
	Currency string    `json:"currency"`
	Before   bill.Cost `json:"before"`
	After    bill.Cost `json:"after"`
	// AtMost is the bill if no new node takes the pods of two old ones. It is nil if that is the same.
	AtMost *bill.Cost `json:"atMost,omitempty"`
	Notes  []string   `json:"notes"`
}

// Change is one NodeClass or NodePool.
type Change struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	New  bool   `json:"new"`
	// Fields are the paths that differ. Their values are left out, as user data may hold secrets.
	Fields []string `json:"fields"`
}

// Action is what happens to a node.
type Action string

const (
	// Replace is for a node that drifts.
	Replace Action = "Replace"
	// Remove is for one whose NodePool falls asleep, or has fewer replicas.
	Remove Action = "Remove"
	// Consolidate is for one that the change lets a move take.
	Consolidate Action = "Consolidate"
)

// Node is one that would go.
type Node struct {
	Name      string `json:"name"`
	NodeClaim string `json:"nodeClaim"`
	NodePool  string `json:"nodePool"`
	Plan      string `json:"plan"`
	Pods      int    `json:"pods"`
	Action    Action `json:"action"`
	// Fields are those that make it go, each after its kind, as in "NodeClass spec.timeZone".
	Fields []string `json:"fields"`
	// Drifted is true if it has drifted without the change too.
	Drifted bool `json:"alreadyDrifted"`
	// Buys names the plan of each server that takes its place.
	Buys []string `json:"buys"`
	// Held is true if an Obstacle names it.
	Held bool `json:"held"`
}

// Effect is what becomes of a workload while its nodes go.
type Effect string

// The effects, the worst first.
const (
	Lost      Effect = "Lost"
	Down      Effect = "Down"
	MayBeDown Effect = "MayBeDown"
	Restarts  Effect = "Restarts"
)

// Workload is one with Pods on the nodes that go, out of its Replicas.
type Workload struct {
	workload.Ref
	Pods     int    `json:"pods"`
	Replicas int    `json:"replicas"`
	Effect   Effect `json:"effect"`
	Message  string `json:"message,omitempty"`
}

// Obstacle is one cause, with the nodes that it holds back. It has none if it stops the roll at a node that is not known.
type Obstacle struct {
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Room is true for a quota, a limit or a cap.
	Room  bool     `json:"room"`
	Nodes []string `json:"nodes"`

	// lead is the start of the message, for an obstacle that takes long to explain.
	lead string
}

// differ is one call of Read.
type differ struct {
	*session.Session
	*Report
	// before is the cluster as it is, and after has the change.
	before, after *memclient.Client
	world         *dryrun.World
	// changed has the names of the NodePools that change, or whose class does.
	changed map[string]bool
	// sizes counts the nodes of those NodePools.
	sizes map[string]int
	going []*leaver
	// homeless are the pods of removed nodes that would have nowhere to run.
	homeless map[types.UID]bool
}

// Read makes the report. The session must have a cluster and an account, be loaded, and have resolved no class.
func Read(ctx context.Context, s *session.Session, files *manifests.Set) (*Report, error) {
	d := &differ{Session: s, before: memclient.Of(s.Kube.Client), changed: map[string]bool{}, Report: &Report{
		Changes: []Change{}, Nodes: []Node{}, Workloads: []Workload{}, Obstacles: []Obstacle{}, Notes: []string{},
	}}
	d.after = memclient.Of(d.before)
	ctx = s.DryRun().Context(ctx)
	now, err := bill.Read(ctx, bill.Source{Kube: d.before, InstanceTypes: s.InstanceTypes})
	if err != nil {
		return nil, err
	}
	d.Currency, d.Before, d.After = now.Currency, now.Total, now.Total
	if err := d.apply(ctx, files); err != nil || len(d.changed) == 0 {
		return d.Report, err
	}
	if ctx, d.world, err = dryrun.New(ctx, d.after, s.DryRun()); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{d.findLeavers, d.findHolds, d.planRoll, d.findWorkloads} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	d.Nodes = lo.Map(d.going, func(l *leaver, _ int) Node { return l.Node })
	slices.SortFunc(d.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.NodePool, b.NodePool), cmp.Compare(a.Name, b.Name)) })
	return d.Report, nil
}

// hold adds an obstacle, or adds a node to the one with the same message. The node may be nil.
func (d *differ) hold(node *leaver, obstacle Obstacle) {
	at := slices.IndexFunc(d.Obstacles, func(other Obstacle) bool { return other.Message == obstacle.Message })
	if at < 0 {
		at, obstacle.Nodes = len(d.Obstacles), []string{}
		d.Obstacles = append(d.Obstacles, obstacle)
	}
	if node != nil && !slices.Contains(d.Obstacles[at].Nodes, node.Name) {
		node.Held = true
		d.Obstacles[at].Nodes = append(d.Obstacles[at].Nodes, node.Name)
	}
}
