// Package provisioner buys nodes for pending pods. It runs core's provisioner, and takes over those rounds in which
// the planner finds something better. Every other round is core's alone, including any in which planning fails.
package provisioner

import (
	"context"
	"errors"
	"fmt"
	"time"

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

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing"
)

// scheduleTimeout is what core allows its own scheduler.
const scheduleTimeout = time.Minute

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
	ctx = injection.WithControllerName(ctx, c.Name())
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

// plan reports as stale a cluster that has gained an unlaunched NodeClaim since core looked, as its pods would be
// bought a second node.
func (c *Controller) plan(ctx context.Context) (plan packing.Plan, stale bool) {
	results, synced, err := c.dryRun(ctx)
	if err != nil && !errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		c.planner.FallBack(ctx, err)
	}
	if err != nil || !synced {
		return packing.Plan{}, err == nil
	}
	return c.planner.Repack(ctx, packing.Batch{Core: results, PodsWait: true}), false
}

// dryRun returns what core's round would come to.
func (c *Controller) dryRun(ctx context.Context) (results scheduler.Results, synced bool, err error) {
	ctx, cancel := context.WithTimeout(log.IntoContext(ctx, logging.NopLogger), scheduleTimeout)
	defer cancel()
	// The nodes come first, or a pod that is bound meanwhile would count twice.
	nodes := c.planner.Cluster.DeepCopyNodes()
	if !c.planner.Cluster.Synced(ctx) {
		return results, false, nil
	}
	pending, err := c.core.GetPendingPods(ctx)
	if err != nil {
		return results, true, err
	}
	leaving, err := nodes.Deleting().CurrentlyReschedulablePods(ctx, c.planner.Kube, c.planner.Clock, c.recorder)
	if err != nil {
		return results, true, fmt.Errorf("listing the pods of nodes that are being deleted, %w", err)
	}
	results, err = c.planner.Schedule(ctx, append(pending, leaving...), nodes.Active())
	return results, true, err
}

// record does what core's round would have: it nominates nodes, and tells of the pods that have no place.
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
	scheduler.UnschedulablePodsCount.Set(float64(len(results.PodErrors)), map[string]string{scheduler.ControllerLabel: c.Name()})
	results.Record(ctx, c.recorder, cluster)
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
