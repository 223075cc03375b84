// Package paidhour keeps nodes from consolidation until shortly before the end of the hour that is already paid for.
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
	// Hour is what the account bills by.
	Hour time.Duration
	// Shortage returns the quota or limit that pods wait for, or nil. The nodes that would free some of it are not kept.
	Shortage func() *packing.Shortage
}

type Controller struct {
	recorder      events.Recorder
	kube          client.Client
	consolidation Consolidation
	clock         clock.Clock
	billing       billing
	shortage      func() *packing.Shortage

	// released has the end of the paid hour for each node that may already be consolidated, so that a change in its
	// NodePool cannot protect it again within that hour.
	released  map[string]time.Time
	wakeUntil time.Time
}

func NewController(config Config) *Controller {
	return &Controller{
		kube: config.Kube, recorder: config.Recorder, consolidation: config.Cluster, clock: config.Clock,
		billing: billing{hour: config.Hour}, shortage: config.Shortage,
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
	byName := lo.KeyBy(classes.Items, func(class v1alpha1.UpCloudNodeClass) string { return class.Name })
	prepaid := c.prepaid(pools.Items, byName, c.paidHours(claims.Items, byName))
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
	if anyReleased.Load() {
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

type classesByName = map[string]v1alpha1.UpCloudNodeClass

// paidHours returns the paid hours of the nodes that may be kept, by pool.
func (c *Controller) paidHours(claims []karpv1.NodeClaim, classes classesByName) map[string][]paidHour {
	hours := map[string][]paidHour{}
	now := c.clock.Now()
	for i := range claims {
		claim := &claims[i]
		if !v1alpha1.IsLive(claim) || !classes[claim.Spec.NodeClassRef.Name].Spec.UsePaidHour {
			continue
		}
		// Until registration is over, core may yet copy a do-not-disrupt of the user's from the NodeClaim.
		conditions := claim.StatusConditions(status.WithObservedOnly())
		if conditions.IsTrue(karpv1.ConditionTypeRegistered) && !conditions.IsTrue(karpv1.ConditionTypeDrifted) {
			pool := claim.Labels[karpv1.NodePoolLabelKey]
			until := c.billing.paidUntil(serverCreated(claim), now)
			hours[pool] = append(hours[pool], paidHour{node: claim.Status.NodeName, until: until})
		}
	}
	return hours
}

// prepaid returns the end of the paid hour for each node that should be kept now.
func (c *Controller) prepaid(pools []karpv1.NodePool, classes classesByName, hours map[string][]paidHour) map[string]time.Time {
	prepaid, released := map[string]time.Time{}, map[string]time.Time{}
	now := c.clock.Now()
	for i := range pools {
		pool := &pools[i]
		if pool.Spec.Replicas != nil || pool.Spec.Disruption.ConsolidateAfter.Duration == nil {
			continue
		}
		class := classes[lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef).Name]
		poolBilling := billing{hour: c.billing.hour, firewallDelay: class.FirewallDelay()}
		poolBilling.schedule(hours[pool.Name], func(nodes int) int {
			return pool.MustGetAllowedDisruptions(c.clock, nodes, karpv1.DisruptionReasonEmpty)
		})
		for _, l := range hours[pool.Name] {
			if now.Before(l.opens) && !c.released[l.node].Equal(l.until) {
				prepaid[l.node] = l.until
			} else {
				released[l.node] = l.until
			}
		}
	}
	c.released = released
	return prepaid
}

// serverCreated falls back, for a server that an earlier provider bought, on the NodeClaim's creation. That is a little
// earlier, so the node is still released in time.
func serverCreated(claim *karpv1.NodeClaim) time.Time {
	if created, err := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationServerCreated]); err == nil {
		return created
	}
	return claim.CreationTimestamp.Time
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
