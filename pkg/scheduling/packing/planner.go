// Package packing decides what to buy for a set of pods.
//
// Planner.Snapshot reads all that the decision depends on, and Snapshot.Plan decides from that alone. Core's scheduler
// first works out which pods need new nodes, and in which NodePool and zone. binpack then regroups each NodePool's pods
// for price, and core's scheduler checks every pod on its new NodeClaim. Last, the fleet is cut down to the spend caps.
package packing

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/prediction"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

// The reasons for which core's own result is used.
const (
	fallbackTimeout  = "timeout"
	fallbackRejected = "rejected"
	fallbackError    = "error"
)

const (
	// rounding is below any real difference between two prices.
	rounding = 1e-9
	// solveTimeout is what core's provisioner allows its scheduler.
	solveTimeout = time.Minute
)

type Config struct {
	// Kube reads from the manager's cache. With a Starter, it must be that one's Planning client.
	Kube client.Client
	// Starter is nil unless new pods are started before evictions.
	Starter *handover.Starter
	// Namespace is the controller's own.
	Namespace string
	// Cloud must have any NodeOverlays applied.
	Cloud         cloudprovider.CloudProvider
	Cluster       *state.Cluster
	Clock         clock.Clock
	InstanceTypes *instancetype.Provider
	// NodeLimit counts as one more quota, on all of the cluster's nodes. With 0, that of the UKS plan applies, if any.
	NodeLimit int
	// SpreadNodes is how many nodes a workload gets that only prefers to be spread over nodes. With 0, core's scheduler
	// takes the preference as required for as long as it can.
	SpreadNodes int
	// ClusterCap is the cluster's cap on spend. Those of NodePools are read from their annotations.
	ClusterCap spend.Cap
	// Ledger adds the launches under way, and has the cluster's cap itself. It is nil outside the controller.
	Ledger *spend.Ledger
	// History is empty outside the controller, where every NodePool counts as steady. It may be nil.
	History *history.History
	// Predictions is needed only with core's PredictionEnabled gate. Core offers no way to copy it, so plans read it as
	// it is at the time.
	Predictions *prediction.Store
	// Timeout is the usual Budget.Search.
	Timeout time.Duration
}

// Planner does all that surrounds a decision: it takes snapshots, and reports plans in the log and the metrics.
// It is safe for concurrent use.
type Planner struct {
	Config
	turns    turns
	shortage atomic.Pointer[observedShortage]
	headroom atomic.Pointer[Headroom]
}

func NewPlanner(config Config) *Planner {
	for _, reason := range []string{fallbackTimeout, fallbackRejected, fallbackError} {
		metrics.PackingFallbacks.WithLabelValues(reason)
	}
	return &Planner{Config: config, turns: turns{open: sets.New[*turn]()}}
}

// WithClock returns a planner that knows the same headroom, and nothing else of this one's past.
func (p *Planner) WithClock(clk clock.Clock) *Planner {
	other := NewPlanner(p.Config)
	other.Clock = clk
	other.headroom.Store(p.headroom.Load())
	return other
}

// Budget returns the time that the controller's settings allow a plan.
func (p *Planner) Budget() Budget { return Budget{Solve: solveTimeout, Search: p.Timeout} }

// NodesForSpread returns SpreadNodes, or 0 if core's options in ctx have its scheduler ignore all preferences.
func (p *Planner) NodesForSpread(ctx context.Context) int {
	if coreoptions.FromContext(ctx).PreferencePolicy == coreoptions.PreferencePolicyIgnore {
		return 0
	}
	return p.SpreadNodes
}

// Repack plans on a new snapshot within the usual Budget, and calls Observe.
func (p *Planner) Repack(ctx context.Context, request Request) (Plan, error) {
	snapshot, err := p.Snapshot(ctx)
	if err != nil {
		return Plan{}, err
	}
	request.Budget = p.Budget()
	plan, err := snapshot.Plan(ctx, request)
	p.Observe(ctx, plan)
	return plan, err
}

// Observe records how long a plan's search took and its Shortage, and logs and counts its Fallback.
func (p *Planner) Observe(ctx context.Context, plan Plan) {
	if plan.freeLimits {
		p.shortage.Store(&observedShortage{Shortage: plan.Shortage, at: p.Clock.Now()})
	}
	if plan.searched {
		metrics.PackingDuration.Observe(plan.searchTime.Seconds())
	}
	reason := fallbackError
	switch {
	case plan.Fallback == nil:
		return
	case errors.Is(plan.Fallback, context.DeadlineExceeded):
		reason = fallbackTimeout
	case errors.Is(plan.Fallback, errRejected):
		reason = fallbackRejected
	}
	metrics.PackingFallbacks.WithLabelValues(reason).Inc()
	log.FromContext(ctx).Info("using Karpenter's own packing for this batch", "reason", reason, "error", plan.Fallback.Error())
}

// Commit must be called for a plan that is about to be bought. It records its price in the log and the metrics.
// It fails if another turn has bought for the same pods, and the plan must then be dropped.
func (p *Planner) Commit(ctx context.Context, plan *Plan) error {
	chosen, core := plan.Chosen, plan.Core
	if len(chosen.NewNodeClaims) == 0 {
		return nil
	}
	if err := p.turns.admit(ctx, plan.market, chosen); err != nil {
		return err
	}
	metrics.PackingPrice.WithLabelValues("chosen").Set(chosen.Price)
	metrics.PackingPrice.WithLabelValues("core").Set(core.Price)
	short := func(price float64) float64 { return math.Round(price*1e4) / 1e4 }
	log.FromContext(ctx).Info("planned a fleet",
		"pods", len(podsOnClaims(chosen.NewNodeClaims)), "nodes", len(chosen.NewNodeClaims), "price", short(chosen.Price),
		"core-pods", len(podsOnClaims(core.NewNodeClaims)), "core-nodes", len(core.NewNodeClaims), "core-price", short(core.Price),
		"currency", p.InstanceTypes.Currency())
	return nil
}
