// Package provisioning buys nodes for pending pods, in place of Karpenter core's provisioner. A round takes one
// snapshot, plans once, and buys that plan. The logs, events and metrics are those that core's provisioner would give.
package provisioning

import (
	"context"
	"errors"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// errOutdated ends a round before it has recorded or bought anything. Another round follows at once.
var errOutdated = errors.New("the cluster changed during the round")

var again = reconciler.Result{RequeueAfter: singleton.RequeueImmediately}

type Controller struct {
	// core lists the pending pods and creates the NodeClaims. Its own loop does not run.
	core     *provisioning.Provisioner
	planner  *packing.Planner
	triggers *Triggers
	recorder events.Recorder
	// sleepers are the pending pods of the latest round that wait for a sleeping NodePool.
	sleepers map[*corev1.Pod]*packing.AsleepError
	// replanning is true if the last plan was dropped because its pods had changed.
	replanning bool
}

// NewController takes a planner that has a Ledger.
func NewController(core *provisioning.Provisioner, planner *packing.Planner, triggers *Triggers, recorder events.Recorder) *Controller {
	return &Controller{core: core, planner: planner, triggers: triggers, recorder: recorder}
}

// Name is that of core's provisioner, so that logs and metrics stay as they are.
func (c *Controller) Name() string { return c.core.Name() }

// Reconcile waits for a batch of pods, and runs a round for it.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if !c.triggers.Wait(ctx) {
		return again, nil
	}
	return c.Provision(ctx)
}

func (c *Controller) Provision(ctx context.Context) (reconciler.Result, error) {
	ctx, end := c.planner.BeginTurn(injection.WithControllerName(ctx, c.Name()))
	defer end()
	gates := coreoptions.FromContext(ctx).FeatureGates
	// Core's cluster state lacks a NodeClaim until it is launched, so its pods would get a second node.
	ready := c.planner.Cluster.Synced(ctx) && (!gates.PredictionEnabled || c.core.PredictionStoreHydrated(ctx))
	if !ready {
		// Pods and nodes ask again by themselves. A deleted CapacityBuffer asks once, and its nodes stay until a round has run.
		if gates.CapacityBuffer {
			c.triggers.TriggerReconcile()
		}
		return reconciler.Result{RequeueAfter: time.Second}, nil
	}
	plan, err := c.schedule(ctx)
	if errors.Is(err, errOutdated) {
		c.triggers.TriggerReconcile()
		return again, nil
	}
	if err != nil {
		return reconciler.Result{}, err
	}
	if c.planner.Ledger.PodsWait(plan.Chosen.PodErrors) {
		// Consolidation leaves these pods out from now on, and may have found nothing because of them.
		c.planner.Cluster.MarkUnconsolidated()
	}
	// A round that did not get to the placeholders must not take their nodes from them.
	if gates.CapacityBuffer && !plan.Partial {
		c.updateBuffers(ctx, plan.Chosen.Results)
	}
	purchase.RecordProvisioned(&plan)
	_, err = c.core.CreateNodeClaims(ctx, plan.Chosen.NewNodeClaims,
		provisioning.WithReason(coremetrics.ProvisionedReason), provisioning.RecordPodNomination)
	if err != nil {
		return reconciler.Result{}, err
	}
	if gates.CapacityBuffer && len(plan.Chosen.NewNodeClaims) > 0 {
		// A new node is kept for its placeholders only once a round has seen it.
		c.triggers.TriggerReconcile()
	}
	return again, nil
}

// schedule decides what to buy, and reports the decision.
func (c *Controller) schedule(ctx context.Context) (packing.Plan, error) {
	defer coremetrics.Measure(scheduler.DurationSeconds, map[string]string{scheduler.ControllerLabel: c.Name()})()
	began := c.planner.Clock.Now()
	snapshot, pods, err := c.snapshot(ctx)
	if err != nil {
		return packing.Plan{}, err
	}
	crowded := c.crowded(ctx, snapshot)
	pods = append(pods, crowded.Leaving()...)
	if snapshot == nil || (len(pods) == 0 && !c.anyEvacuation()) {
		c.makeRoom(ctx, crowded.Ready(scheduler.Results{}))
		c.replanning = false
		scheduler.UnschedulablePodsCount.Set(0, nil)
		return packing.Plan{}, nil
	}
	leaving := lo.CountBy(pods, podutils.IsScheduled)
	log.FromContext(ctx).V(1).Info("computing scheduling decision for provisionable pod(s)",
		"pending-pods", len(pods)-leaving, "deleting-pods", leaving)
	evacuation, err := snapshot.Evacuate(ctx, packing.Request{
		Pods: pods, Full: crowded.Has, PodsWait: true, Ahead: true, FreeLimits: true,
		Budget: c.planner.Budget(), Log: log.FromContext(ctx),
	}, c.planner.Namespace)
	plan := evacuation.Plan
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		c.reportNoNodePools(ctx, pods)
		c.evacuate(ctx, &evacuation.Outlook)
		return packing.Plan{Partial: true}, nil
	}
	if err != nil {
		return packing.Plan{}, err
	}
	c.planner.Observe(ctx, plan)
	if err := c.dropOutdated(ctx, snapshot.Market(), &plan); err != nil {
		return packing.Plan{}, err
	}
	if err := c.planner.Commit(ctx, &plan); err != nil {
		return packing.Plan{}, errors.Join(errOutdated, err)
	}
	c.report(ctx, &plan, c.planner.Clock.Since(began))
	if err := c.updateReservations(ctx, snapshot, plan.Chosen.Results); err != nil {
		// The purchase goes ahead, and the next round tries again.
		log.FromContext(ctx).Error(err, "failed reserving booting nodes for pods")
	}
	c.makeRoom(ctx, crowded.Ready(plan.Chosen.Results))
	c.evacuate(ctx, &evacuation.Outlook)
	return plan, nil
}

// updateReservations records the pods that a round has added to booting nodes, or has found no room for on them.
func (c *Controller) updateReservations(ctx context.Context, snapshot *packing.Snapshot, results scheduler.Results) error {
	changed, err := snapshot.ChangedReservations(ctx, results)
	for claim, counts := range changed {
		err = errors.Join(err, client.IgnoreNotFound(nodeclaim.Annotate(ctx, c.planner.Kube, claim.DeepCopy(), counts.Annotations())))
	}
	return err
}

// snapshot also returns the pods that need a node. It takes no snapshot if it is plain that there are none.
func (c *Controller) snapshot(ctx context.Context) (*packing.Snapshot, []*corev1.Pod, error) {
	pending, err := c.core.GetPendingPods(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(pending) == 0 && !c.anyNodeLeaving() && !c.anyDaemonWaiting(ctx) && !c.anyEvacuation() {
		c.noteSleepers(nil, nil)
		return nil, nil, nil
	}
	snapshot, err := c.planner.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Disruption may have created a NodeClaim since the round began.
	if !c.planner.Cluster.Synced(ctx) {
		return nil, nil, errOutdated
	}
	c.noteSleepers(snapshot.Market(), pending)
	surge, err := snapshot.Surge(ctx, pending)
	if err != nil {
		return nil, nil, err
	}
	for _, pod := range surge {
		c.publish(pod, corev1.EventTypeNormal, "RollingUpdate",
			"No server is bought for up to a minute, as the rolling update is freeing room")
	}
	pods, err := snapshot.PodsToSchedule(ctx, lo.Without(pending, surge...), c.recorder)
	return snapshot, pods, err
}

func (c *Controller) anyNodeLeaving() bool {
	for node := range c.planner.Cluster.Nodes() {
		if node.MarkedForDeletion() {
			return true
		}
	}
	return false
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
