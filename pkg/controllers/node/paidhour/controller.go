// Package paidhour keeps nodes from consolidation until shortly before the end of the hour that is already paid for. It also
// keeps the history that says when that is, and wakes consolidation whenever a node is due, prepaid or not.
//
// A prepaid node has core's do-not-disrupt annotation. Core's repair ignores it, and expiry and interruption delete
// the NodeClaim without looking at it. Drift obeys it, so a drifted node is released. So is a node that must go
// for waiting pods to get a server.
package paidhour

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/protection"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// When a node may be consolidated depends on its whole NodePool, so each pass handles all nodes.
	interval = 2 * time.Second
	// wakeFor is how long MarkUnconsolidated is repeated after a node is released. Karpenter core loses a call that
	// comes before it has seen the Node change, or while it is deciding.
	wakeFor         = 20 * time.Second
	parallelPatches = 10
	// client-go drops some of a Node's events once core has sent many, so the explanation is repeated.
	explainEvery = 10 * time.Minute
)

// Consolidation is core's cluster state, which does not notice a change of annotation by itself.
type Consolidation interface{ MarkUnconsolidated() time.Time }

type Config struct {
	Kube     client.Client
	Recorder events.Recorder
	Cluster  Consolidation
	Clock    clock.Clock
	History  *history.History
	// Shortage returns the quota or limit that pods wait for, or nil. The nodes that would free some of it are not kept.
	Shortage func() *packing.Shortage
}

type Controller struct {
	recorder      events.Recorder
	kube          client.Client
	consolidation Consolidation
	clock         clock.Clock
	history       *history.History
	shortage      func() *packing.Shortage

	// released has the end of the paid hour for each node that may already be consolidated, so that a change in its
	// NodePool cannot protect it again within that hour.
	released  map[string]time.Time
	wakeUntil time.Time
}

func NewController(config Config) *Controller {
	return &Controller{
		kube: config.Kube, recorder: config.Recorder, consolidation: config.Cluster, clock: config.Clock,
		history: config.History, shortage: config.Shortage,
	}
}

// Reconcile brings every Node's protection up to date. It makes no call to UpCloud.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	nodes, claims := &corev1.NodeList{}, &karpv1.NodeClaimList{}
	pools, classes := &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{nodes, claims, pools, classes} {
		if err := c.kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return reconciler.Result{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	if err := c.remember(ctx, nodes.Items, claims.Items); err != nil {
		return reconciler.Result{}, err
	}
	prepaid, anyDue := c.prepaid(pools.Items, classes.Items, claims.Items)
	for _, node := range c.shortage().Nodes() {
		delete(prepaid, node)
	}
	var anyReleased atomic.Bool
	errs := make([]error, len(nodes.Items))
	workqueue.ParallelizeUntil(ctx, parallelPatches, len(nodes.Items), func(i int) {
		until := prepaid[nodes.Items[i].Name]
		c.explain(&nodes.Items[i], until)
		changed, err := c.protect(ctx, &nodes.Items[i], until)
		errs[i] = err
		if changed && until.IsZero() {
			anyReleased.Store(true)
		}
	})
	if anyDue || anyReleased.Load() {
		c.wakeUntil = c.clock.Now().Add(wakeFor)
	}
	if c.clock.Now().Before(c.wakeUntil) {
		c.consolidation.MarkUnconsolidated()
	}
	if err := errors.Join(errs...); err != nil {
		return reconciler.Result{}, err
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (c *Controller) remember(ctx context.Context, nodes []corev1.Node, claims []karpv1.NodeClaim) error {
	now := c.clock.Now()
	c.history.NoteNodeClaims(now, claims)
	if !c.history.WantsPods(now) {
		return nil
	}
	pods := &corev1.PodList{}
	if err := c.kube.List(ctx, pods, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing pods, %w", err)
	}
	c.history.NotePods(now, nodes, pods.Items)
	return nil
}

// prepaid returns the end of the paid hour for each node that should be kept now, and whether any node has just become due.
func (c *Controller) prepaid(
	pools []karpv1.NodePool, classes []v1alpha1.UpCloudNodeClass, claims []karpv1.NodeClaim,
) (_ map[string]time.Time, anyDue bool) {
	byName := lo.KeyBy(lo.ToSlicePtr(classes), (*v1alpha1.UpCloudNodeClass).GetName)
	prepaid, released := map[string]time.Time{}, map[string]time.Time{}
	now := c.clock.Now()
	for _, pool := range lo.ToSlicePtr(pools) {
		class := byName[lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef).Name]
		if class == nil || pool.Spec.Replicas != nil || pool.Spec.Disruption.ConsolidateAfter.Duration == nil {
			continue
		}
		for node, hour := range c.history.Pool(pool.Name).PaidHours(c.clock, pool, class, claims) {
			wasReleased := c.released[node].Equal(hour.Until)
			if wasReleased || !now.Before(hour.Due) {
				released[node] = hour.Until
				anyDue = anyDue || (!wasReleased && class.Spec.Packing.Cheapest())
			} else if class.Spec.UsePaidHour {
				prepaid[node] = hour.Until
			}
		}
	}
	for _, claim := range lo.ToSlicePtr(claims) {
		if claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeDrifted) {
			delete(prepaid, claim.Status.NodeName)
		}
	}
	c.released = released
	return prepaid, anyDue
}

// protect reports whether the Node had to change. After a conflict the next pass tries again.
func (c *Controller) protect(ctx context.Context, node *corev1.Node, until time.Time) (bool, error) {
	changed, err := protection.Prepay(ctx, c.kube, node, until)
	switch {
	case !changed || apierrors.IsConflict(err) || apierrors.IsNotFound(err):
	case err != nil:
		return changed, err
	case until.IsZero():
		log.FromContext(ctx).V(1).Info("released prepaid node", "Node", node.Name)
	default:
		log.FromContext(ctx).V(1).Info("keeping prepaid node", "Node", node.Name, "paid-until", until.UTC().Format(time.RFC3339))
	}
	return changed, nil
}

// explain publishes an event that says why a Node is kept. It waits for the paid-until annotation, which a Node that
// the user protects never gets.
func (c *Controller) explain(node *corev1.Node, until time.Time) {
	end := node.Annotations[v1alpha1.AnnotationPaidUntil]
	if end == "" || end != until.UTC().Format(time.RFC3339) {
		return
	}
	c.recorder.Publish(events.Event{
		InvolvedObject: node, Type: corev1.EventTypeNormal, Reason: "PaidHour",
		Message: "Kept for its paid hour, which UpCloud has billed until " + end + ". DisruptionBlocked events about " +
			karpv1.DoNotDisruptAnnotationKey + " mean this. " +
			"The node can be consolidated shortly before then, or at once if its NodeClass turns usePaidHour off",
		DedupeValues: []string{string(node.UID), end}, DedupeTimeout: explainEvery,
	})
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	// One Node that cannot be patched must not make the others miss their windows.
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](interval, 2*interval)
	return controllerruntime.NewControllerManagedBy(m).
		Named("node.paidhour").
		WatchesRawSource(singleton.Source()).
		WithOptions(controller.Options{RateLimiter: retries}).
		Complete(singleton.AsReconciler(c))
}
