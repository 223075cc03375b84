package packing

import (
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

// Request says what to plan for. Plan changes nothing in it.
type Request struct {
	// Pods need a node. Those that have one are taken to be leaving it.
	Pods []*corev1.Pod
	// Solved is a result that core's disruption methods have already worked out. If it is set, its pods and nodes are
	// used in place of Pods, Without and Full.
	Solved *scheduler.Results

	// Without holds the provider IDs of nodes to leave out. They take no pods, and do not count against limits.
	Without sets.Set[string]
	// FreeQuota also treats the servers of those nodes as deleted, so that their share of the account's quotas is free.
	FreeQuota bool
	// Full selects nodes that take no more pods. They still count against limits, and their pods for spread and affinity.
	Full func(*state.StateNode) bool
	// Pool, if set, is the only NodePool that may buy nodes.
	Pool   string
	Ignore Ignore

	Packing Packing
	// PodsWait is true for pending pods, which are bound to each node as soon as it is ready. It is false for the pods
	// of a node that is drained only once all its replacements are ready.
	PodsWait bool
	// Consolidation keeps running pods off the nodes whose consolidateAfter has not passed.
	Consolidation bool
	// NoMoreNodes forbids buying more nodes than core would.
	NoMoreNodes bool
	// Replaces names the running NodeClaims that are deleted once the new ones are ready.
	Replaces []string

	Budget Budget
	// Workers is how many goroutines core's scheduler may use. With 0 it follows core's settings.
	Workers int
	// Log gets what core's scheduler logs while it first solves for the pods. The zero value discards that.
	Log logr.Logger
}

// Ignore names the constraints that a plan leaves out.
type Ignore struct {
	// Limits are those of NodePools, and Caps those on spend.
	Limits, Caps bool
	// Availability makes every offering available, whatever its stock, quota or past failures.
	Availability bool
	DaemonSets   bool
	// Booting buys nodes even for the pods that a booting fleet was planned for.
	Booting bool
}

// Packing says which NodePools are packed for price.
type Packing int

const (
	// PackByClass follows the packing.mode of each NodePool's class.
	PackByClass Packing = iota
	// PackAll treats every class as if its mode were Cheapest.
	PackAll
	// PackNone keeps the NodeClaims of core's scheduler as they are.
	PackNone
)

// Budget is the real time that each part of a plan may take. Zero is no limit, which makes the answer independent of
// the machine's speed.
type Budget struct {
	// Solve bounds core's scheduler, after which the plan is for the pods that it has got to.
	Solve time.Duration
	// Search bounds the search for a cheaper fleet, and again that for the part of it that the spend caps allow. The best
	// fleet so far is then checked and used.
	Search time.Duration
}

// Plan is the fleet to buy, with the one that Karpenter core would buy.
type Plan struct {
	Chosen, Core Fleet
	// Changed is false if Chosen is core's own result.
	Changed bool
	// Partial is true if core's scheduler ran out of time. The pods that it did not get to have neither a place nor an
	// error.
	Partial bool
	// Events are those that core's scheduler would have published about NodePools.
	Events []events.Event
	// Fallback, if set, says why some of core's NodeClaims were kept without a search for cheaper ones.
	Fallback error

	searched   bool
	searchTime time.Duration
}

// Fleet is a result of scheduling, with the hourly price of its new nodes.
type Fleet struct {
	scheduler.Results
	Price float64
	// LeftoverPrice is the likely hourly price of further nodes, for the pods that find no room because kube-scheduler
	// does not follow the plan.
	LeftoverPrice float64
}

// WeightedPrice is for comparing fleets, and is no amount of money: it counts leftover pods for more than their nodes
// cost, because they have to wait.
func (f *Fleet) WeightedPrice() float64 { return f.Price + binpack.LeftoverWeight*f.LeftoverPrice }
