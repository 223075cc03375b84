// Package provisioning buys nodes for pending pods. It runs core's provisioner, and takes over those rounds in which
// the planner finds something better. Every other round is core's alone, including any in which planning fails.
package provisioning

import (
	"context"
	"errors"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Controller stands in for core's provisioner.
type Controller struct {
	core     *provisioning.Provisioner
	planner  *packing.Planner
	recorder events.Recorder
}

// NewController wraps a provisioner that reads through Client.
func NewController(core *provisioning.Provisioner, planner *packing.Planner, recorder events.Recorder) *Controller {
	return &Controller{core: core, planner: planner, recorder: recorder}
}

// Name is that of core's provisioner, so that its logs and metrics stay as they are.
func (c *Controller) Name() string { return c.core.Name() }

// Reconcile handles one batch of pods.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	ctx = purchase.Begin(injection.WithControllerName(ctx, c.Name()))
	var plan packing.Plan
	var stale bool
	result, err := c.core.Reconcile(context.WithValue(ctx, roundKey{}, &round{takeOver: func() bool {
		plan, stale = c.plan(ctx)
		c.planner.Commit(ctx, &plan)
		return plan.Changed || stale
	}}))
	switch {
	case !errors.Is(err, errTakenOver):
		return result, err
	case stale:
		c.core.TriggerReconcile()
	default:
		c.record(ctx, plan.Chosen.Results)
		if _, err := c.core.CreateNodeClaims(ctx, plan.Chosen.NewNodeClaims, provisioning.WithReason(coremetrics.ProvisionedReason), provisioning.RecordPodNomination); err != nil {
			return reconciler.Result{}, err
		}
	}
	return reconciler.Result{RequeueAfter: singleton.RequeueImmediately}, nil
}

// plan runs the planner on the pending pods. stale is true if an unlaunched NodeClaim has appeared since core checked
// the cluster state, because planning then would buy a second node for that NodeClaim's pods.
func (c *Controller) plan(ctx context.Context) (plan packing.Plan, stale bool) {
	snapshot, err := c.planner.Snapshot(ctx)
	if !c.planner.Cluster.Synced(ctx) {
		return packing.Plan{}, true
	}
	if err == nil {
		plan, err = c.planOn(ctx, snapshot)
	}
	if err != nil && !errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		plan.Fallback = err
	}
	c.planner.Observe(ctx, plan)
	if err != nil {
		return packing.Plan{}, false
	}
	if c.planner.Ledger != nil && c.planner.Ledger.PodsWait(plan.Chosen.PodErrors) {
		// Consolidation leaves these pods out from now on, and may have found nothing because of them.
		c.planner.Cluster.MarkUnconsolidated()
	}
	return plan, false
}

func (c *Controller) planOn(ctx context.Context, snapshot *packing.Snapshot) (packing.Plan, error) {
	pods, err := c.core.GetPendingPods(log.IntoContext(ctx, logging.NopLogger))
	if err == nil {
		pods, err = snapshot.PodsToSchedule(ctx, pods, c.recorder)
	}
	if err != nil {
		return packing.Plan{}, err
	}
	return snapshot.Plan(ctx, packing.Request{Pods: pods, PodsWait: true, Budget: c.planner.Budget()})
}

// record does the bookkeeping that core's round would have done: it nominates nodes, and reports the pods that could
// not be placed.
func (c *Controller) record(ctx context.Context, results scheduler.Results) {
	cluster := c.planner.Cluster
	withoutBuffers := func(pods []*corev1.Pod, _ string) []*corev1.Pod {
		return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return provisioning.IsVirtualPod(pod) })
	}
	cluster.MarkPodSchedulingDecisions(ctx,
		lo.OmitBy(results.PodErrors, func(pod *corev1.Pod, _ error) bool { return provisioning.IsVirtualPod(pod) }),
		lo.MapValues(results.NodePoolToPodMapping(), withoutBuffers), lo.MapValues(results.ExistingNodeToPodMapping(), withoutBuffers))
	cluster.UpdateBufferPodCounts(lo.FilterSliceToMap(results.ExistingNodes, func(node *scheduler.ExistingNode) (string, int, bool) {
		count := lo.CountBy(node.Pods, provisioning.IsVirtualPod)
		return node.ProviderID(), count, count > 0
	}))
	scheduler.UnschedulablePodsCount.Set(float64(len(results.PodErrors)), nil)
	// Pods may wait at a cap for days, and core would log an error for each of them in every round.
	results.PodErrors = lo.OmitBy(results.PodErrors, func(pod *corev1.Pod, err error) bool {
		refusal, capped := errors.AsType[*spend.CapError](err)
		if capped && !provisioning.IsVirtualPod(pod) {
			c.recorder.Publish(refusal.Event(pod))
		}
		return capped
	})
	results.Record(ctx, c.recorder, cluster)
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
