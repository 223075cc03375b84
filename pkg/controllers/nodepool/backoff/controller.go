package backoff

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// interval can be short because a review reads only from memory, and looks only at NodeClaims that are new, changed or
// undecided.
const interval = 2 * time.Second

// Config sets up a Controller.
type Config struct {
	// Kube reads from the manager's cache.
	Kube         client.Client
	Recorder     events.Recorder
	Clock        clock.Clock
	Availability *instancetype.Availability
	// Buffers tells which nodes stand empty for a CapacityBuffer.
	Buffers interface{ HasBufferPods(providerID string) bool }
}

// Controller keeps each NodePool's Record, and its LaunchesHealthy condition.
type Controller struct {
	Config

	mu    sync.Mutex
	pools map[string]*poolState
}

// NewController returns a Controller.
func NewController(config Config) *Controller {
	return &Controller{Config: config, pools: map[string]*poolState{}}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "nodepool.backoff" }

// Reconcile reviews one NodePool.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool, class := &karpv1.NodePool{}, &v1alpha1.UpCloudNodeClass{}
	err := c.Kube.Get(ctx, request.NamespacedName, pool)
	if apierrors.IsNotFound(err) || (err == nil && !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)) {
		c.forget(request.Name)
		return reconcile.Result{}, nil
	}
	if err == nil {
		err = c.Kube.Get(ctx, client.ObjectKey{Name: pool.Spec.Template.Spec.NodeClassRef.Name}, class)
	}
	if err == nil {
		err = c.reconcile(ctx, pool, class)
	}
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: interval}, nil
}

func (c *Controller) reconcile(ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) error {
	record, blocks, err := c.review(ctx, pool, class)
	if err != nil {
		return err
	}
	if err := c.store(ctx, pool, record); err != nil {
		return err
	}
	return c.report(ctx, pool, append(blocks, c.Availability.PoolBlocks(class, pool)...))
}

func (c *Controller) forget(pool string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lift(c.state(pool).uid, nil)
	delete(c.pools, pool)
}

// store saves a Record that has failures in an annotation of the NodePool, so that the next leader can read it.
func (c *Controller) store(ctx context.Context, pool *karpv1.NodePool, record Record) error {
	var text string
	if record.Joining.Rounds+record.Unused.Rounds+record.Slices.Rounds > 0 {
		text = string(lo.Must(json.Marshal(record)))
	}
	if pool.Annotations[v1alpha1.AnnotationBackoff] == text {
		return nil
	}
	stored := pool.DeepCopy()
	delete(pool.Annotations, v1alpha1.AnnotationBackoff)
	if text != "" {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationBackoff, text)
	}
	return c.Kube.Patch(ctx, pool, client.MergeFrom(stored))
}

// report shows the first block in the NodePool's LaunchesHealthy condition. A NodePool that has never been paused does
// not get the condition.
func (c *Controller) report(ctx context.Context, pool *karpv1.NodePool, blocks []instancetype.Block) error {
	const condition = v1alpha1.ConditionLaunchesHealthy
	stored := pool.DeepCopy()
	before := stored.StatusConditions(status.WithObservedOnly()).Get(condition)
	conditions := pool.StatusConditions(status.WithClock(c.Clock))
	var changed bool
	if len(blocks) > 0 {
		changed = conditions.SetFalse(condition, string(blocks[0].Kind), blocks[0].Message())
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
		log.FromContext(ctx).Info(after.Message, "reason", after.Reason)
		c.Recorder.Publish(events.Event{
			InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: after.Reason, Message: after.Message, DedupeValues: []string{string(pool.UID)},
		})
	}
	return nil
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&karpv1.NodeClaim{}, handler.TypedFuncs[client.Object, reconcile.Request]{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { c.onChange(e.Object, e.Object, q) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { c.onChange(e.ObjectOld, e.ObjectNew, q) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
				// A NodeClaim without a finalizer is removed without ever getting a deletion timestamp.
				if gone, ok := e.Object.DeepCopyObject().(client.Object); ok {
					gone.SetDeletionTimestamp(new(metav1.NewTime(c.Clock.Now())))
					c.onChange(e.Object, gone, q)
				}
			},
		}).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter()}).
		Complete(c)
}

func (c *Controller) onChange(before, after client.Object, q queue) {
	claim, ok := after.(*karpv1.NodeClaim)
	pool := after.GetLabels()[karpv1.NodePoolLabelKey]
	if !ok || pool == "" || !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) || !before.GetDeletionTimestamp().IsZero() {
		return
	}
	c.Observe(claim)
	// Karpenter core replaces a deleted NodeClaim within about a second, so the review must come soon. The short delay
	// lets one review handle a burst of changes.
	q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: pool}}, 250*time.Millisecond)
}
