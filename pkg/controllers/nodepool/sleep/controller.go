// Package sleep removes the nodes of a NodePool while its timetable has it asleep. The planner keeps it from buying any.
//
// All follows from the clock and the NodePool's annotations, so a new leader carries on where the last one stopped.
package sleep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

const (
	// pollInterval applies while a sleeping NodePool has nodes.
	pollInterval = 5 * time.Second
	// longestWait keeps a timer from running late after the machine's clock has been set.
	longestWait = 5 * time.Minute
	// patience is how long a PodDisruptionBudget is obeyed for a pod that could run elsewhere.
	patience = 5 * time.Minute
)

var asleepTaint = corev1.Taint{Key: v1alpha1.TaintAsleep, Effect: corev1.TaintEffectNoSchedule}

type Controller struct {
	// Kube must show pods as they are, and evict them at once, which the Planner's client need not.
	Kube     client.Client
	Planner  *packing.Planner
	Recorder events.Recorder
}

func (*Controller) Name() string { return "nodepool.sleep" }

func (c *Controller) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	if !v1alpha1.UsesNodeClass(pool) {
		return reconcile.Result{}, nil
	}
	now := c.Planner.Clock.Now()
	next := timetable.Of(pool).Next(now)
	asleep := now.Before(next.Start)
	nodes, claims := &corev1.NodeList{}, &karpv1.NodeClaimList{}
	for _, list := range []client.ObjectList{nodes, claims} {
		if err := c.Kube.List(ctx, list, nodeclaimutils.ForNodePool(pool.Name), client.UnsafeDisableDeepCopy); err != nil {
			return reconcile.Result{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	// All nodes are closed before any is drained, so that no pod moves from one to another.
	if err := c.setTaints(ctx, nodes.Items, asleep); apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	} else if err != nil || next.End.IsZero() {
		return reconcile.Result{}, err
	}
	if !asleep {
		return reconcile.Result{RequeueAfter: min(next.End.Sub(now), longestWait)}, nil
	}
	c.publish(pool, "Asleep", (&packing.AsleepError{Pool: pool.Name, Period: next}).Error())
	if len(claims.Items) == 0 {
		return reconcile.Result{RequeueAfter: min(next.Start.Sub(now), longestWait)}, nil
	}
	if err := c.removeAll(ctx, claims.Items, nodes.Items); err != nil {
		// The back-off after a returned error could outlast the night.
		log.FromContext(ctx).Error(err, "failed removing the nodes of a sleeping NodePool")
	}
	return reconcile.Result{RequeueAfter: pollInterval}, nil
}

func (c *Controller) setTaints(ctx context.Context, nodes []corev1.Node, asleep bool) error {
	var errs []error
	isOurs := func(taint corev1.Taint) bool { return taint.MatchTaint(&asleepTaint) }
	for _, stored := range lo.ToSlicePtr(nodes) {
		if slices.ContainsFunc(stored.Spec.Taints, isOurs) == asleep {
			continue
		}
		node := stored.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOurs)
		if asleep {
			node.Spec.Taints = append(node.Spec.Taints, asleepTaint)
		}
		patch := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})
		errs = append(errs, client.IgnoreNotFound(c.Kube.Patch(ctx, node, patch)))
	}
	return errors.Join(errs...)
}

func (c *Controller) removeAll(ctx context.Context, claims []karpv1.NodeClaim, nodes []corev1.Node) error {
	market, err := c.Planner.Market(ctx)
	if err != nil {
		return err
	}
	byProviderID := lo.KeyBy(lo.ToSlicePtr(nodes), func(node *corev1.Node) string { return node.Spec.ProviderID })
	delete(byProviderID, "")
	for _, claim := range lo.ToSlicePtr(claims) {
		err = errors.Join(err, c.remove(ctx, market, claim, byProviderID[claim.Status.ProviderID]))
	}
	return err
}

// remove has core drain and delete a node, unless it is protected. The Node is nil if none has joined.
func (c *Controller) remove(ctx context.Context, market *packing.Market, claim *karpv1.NodeClaim, node *corev1.Node) error {
	if node != nil {
		pods, err := nodeutils.GetPods(ctx, c.Kube, node.Name)
		if err != nil {
			return err
		}
		// The NodeClaim is not deleted yet, since its terminationGracePeriod would end the pod.
		if protection := packing.KeptAwakeBy(node, pods, c.Planner.Clock); protection != "" && claim.DeletionTimestamp.IsZero() {
			c.publish(node, "KeptAwake", "Its NodePool is asleep, but the node stays for "+protection)
			return nil
		}
		if err := c.stopPods(ctx, market, claim, pods); err != nil {
			return err
		}
	}
	if !claim.DeletionTimestamp.IsZero() {
		return nil
	}
	log.FromContext(ctx).Info("deleting a node of a sleeping NodePool", "NodeClaim", klog.KObj(claim))
	return client.IgnoreNotFound(departure.Delete(ctx, c.Kube, claim, "its NodePool was asleep, by its timetable"))
}

// stopPods ends the pods that have nowhere to go, whatever their PodDisruptionBudgets. The others are left to core's drain for
// a while, as they may serve the whole cluster.
func (c *Controller) stopPods(ctx context.Context, market *packing.Market, claim *karpv1.NodeClaim, pods []*corev1.Pod) error {
	overdue := !claim.DeletionTimestamp.IsZero() && c.Planner.Clock.Since(claim.DeletionTimestamp.Time) > patience
	for _, pod := range pods {
		// Core drains the pods of DaemonSets last, as the others may need them to shut down.
		if !podutils.IsReschedulable(pod) || !podutils.IsEvictable(pod, c.Planner.Clock, nil) {
			continue
		}
		if !overdue && (market.WaitsFor(pod) == nil || c.fitsOutside(claim, pod)) {
			continue
		}
		// An eviction tells a Job that its pod did not fail by itself.
		if handover.Evict(ctx, c.Kube, pod) == nil {
			continue
		}
		err := client.IgnoreNotFound(c.Kube.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
		if err != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting pod %s, %w", klog.KObj(pod), err)
		}
	}
	return nil
}

// fitsOutside reports whether a running node outside a NodeClaim's NodePool has room for a pod.
func (c *Controller) fitsOutside(claim *karpv1.NodeClaim, pod *corev1.Pod) bool {
	requests := resources.RequestsForPods(pod)
	for other := range c.Planner.Cluster.Nodes() {
		if other.Node == nil || other.Labels()[karpv1.NodePoolLabelKey] == claim.Labels[karpv1.NodePoolLabelKey] {
			continue
		}
		if reservation.Selects(pod, other.Node) && daemons.Tolerates(pod, other.Node.Spec.Taints) &&
			resources.Fits(requests, other.Available()) {
			return true
		}
	}
	return false
}

func (c *Controller) publish(object client.Object, reason, message string) {
	c.Recorder.Publish(events.Event{
		InvolvedObject: object, Type: corev1.EventTypeNormal, Reason: reason, Message: message,
		DedupeValues: []string{string(object.GetUID()), message}, DedupeTimeout: 45 * time.Minute,
	})
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodePool{}).
		Watches(&karpv1.NodeClaim{}, nodepoolutils.NodeClaimEventHandler()).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
