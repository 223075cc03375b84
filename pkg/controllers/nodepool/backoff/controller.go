package backoff

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// interval can be short because a reconciliation reads only from memory, and looks only at NodeClaims that are new,
// changed or undecided.
const interval = 2 * time.Second

type Config struct {
	// Kube reads from the manager's cache.
	Kube         client.Client
	Recorder     events.Recorder
	Clock        clock.Clock
	Availability *availability.Record
	// HasBufferPods tells whether a node stands empty for a CapacityBuffer.
	HasBufferPods func(providerID string) bool
	// Market tells which pods wait for a sleeping NodePool. With nil, none does.
	Market func(context.Context) (*packing.Market, error)
}

// Controller keeps each NodePool's History, the blocks that follow from it, and its LaunchesHealthy condition.
type Controller struct {
	Config

	mu sync.Mutex
	// pools and nodes are keyed by name.
	pools map[string]*poolState
	nodes map[string]*watchedNode
	// watchingSince is when this process saw its first NodeClaim.
	watchingSince time.Time
}

func NewController(config Config) *Controller {
	return &Controller{Config: config, pools: map[string]*poolState{}, nodes: map[string]*watchedNode{}}
}

func (*Controller) Name() string { return "nodepool.backoff" }

func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := &karpv1.NodePool{}
	err := c.Kube.Get(ctx, request.NamespacedName, pool)
	if apierrors.IsNotFound(err) || (err == nil && !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)) {
		c.forget(request.Name)
		return reconcile.Result{}, nil
	}
	if err == nil {
		err = c.reconcile(ctx, pool)
	}
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: interval}, nil
}

func (c *Controller) reconcile(ctx context.Context, pool *karpv1.NodePool) error {
	class := &v1alpha1.UpCloudNodeClass{}
	if err := c.Kube.Get(ctx, client.ObjectKey{Name: pool.Spec.Template.Spec.NodeClassRef.Name}, class); err != nil {
		return err
	}
	history, pauses, err := c.review(ctx, pool, class)
	if err != nil {
		return err
	}
	if err := c.store(ctx, pool, history); err != nil {
		return err
	}
	return c.setCondition(ctx, pool, pauses)
}

// review updates a NodePool's history and blocks for the time that has passed. It returns the history as an annotation,
// and the blocks that slow down the whole pool.
func (c *Controller) review(
	ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass,
) (history string, pauses []availability.Block, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.newReview(pool, class)
	r.changed = lo.Assign(r.undecided, r.changed)
	if err := r.update(ctx); err != nil {
		return "", nil, err
	}
	r.enforce(ctx)
	if block, slowed := r.block(wholePool); slowed {
		pauses = append(pauses, block)
	}
	return r.history.annotation(), append(pauses, c.Availability.PoolPauses(class, pool)...), nil
}

func (c *Controller) forget(pool string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Availability.Lift(failedNodesOf(pool))
	delete(c.pools, pool)
	maps.DeleteFunc(c.nodes, func(_ string, node *watchedNode) bool { return node.claim.Labels[karpv1.NodePoolLabelKey] == pool })
}

// store saves the history in an annotation of the NodePool, so that the next leader goes on counting from it.
func (c *Controller) store(ctx context.Context, pool *karpv1.NodePool, history string) error {
	if pool.Annotations[v1alpha1.AnnotationBackoff] == history {
		return nil
	}
	stored := pool.DeepCopy()
	delete(pool.Annotations, v1alpha1.AnnotationBackoff)
	if history != "" {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationBackoff, history)
	}
	return c.Kube.Patch(ctx, pool, client.MergeFrom(stored))
}

// setCondition shows the first pause in the NodePool's LaunchesHealthy condition. A NodePool that has never been paused
// does not get the condition.
func (c *Controller) setCondition(ctx context.Context, pool *karpv1.NodePool, pauses []availability.Block) error {
	const condition = v1alpha1.ConditionLaunchesHealthy
	stored := pool.DeepCopy()
	before := stored.StatusConditions(status.WithObservedOnly()).Get(condition)
	conditions := pool.StatusConditions(status.WithClock(c.Clock))
	var changed bool
	if len(pauses) > 0 {
		changed = conditions.SetFalse(condition, string(pauses[0].Kind), pauses[0].Message())
	} else if before != nil {
		changed = conditions.SetTrue(condition)
	}
	if !changed {
		return nil
	}
	if err := c.Kube.Status().Patch(ctx, pool, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	if after := conditions.Get(condition); after.IsFalse() {
		c.warn(ctx, pool, after.Reason, after.Message)
	}
	return nil
}

func (c *Controller) warn(ctx context.Context, pool *karpv1.NodePool, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	c.Recorder.Publish(events.Event{
		InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		DedupeValues: []string{string(pool.UID), message},
	})
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&karpv1.NodeClaim{}, c.onEvents(c.onNodeClaim)).
		Watches(&corev1.Pod{}, c.onEvents(c.onPod)).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter()}).
		Complete(c)
}
