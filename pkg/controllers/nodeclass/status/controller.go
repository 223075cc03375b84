// Package status keeps the status of each NodeClass current, and announces its problems in events.
package status

import (
	"context"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
)

// loadingInterval replaces the usual interval until the plans and prices have loaded.
const loadingInterval = 2 * time.Second

// Controller writes the status of NodeClasses.
type Controller struct {
	kube     client.Client
	recorder events.Recorder
	resolver *nodeclass.Resolver
	// dropped holds, by class name, a digest of the blocks that the API server last dropped because the CRD is an older
	// one. They are not sent again.
	dropped sync.Map
}

func NewController(kube client.Client, recorder events.Recorder, resolver *nodeclass.Resolver) *Controller {
	return &Controller{kube: kube, recorder: recorder, resolver: resolver}
}

func (*Controller) Name() string { return "nodeclass.status" }

// Reconcile resolves the class and writes its status if that changed.
func (c *Controller) Reconcile(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (reconcile.Result, error) {
	next := nodeclass.Interval
	if !c.resolver.CatalogueLoaded() {
		next = loadingInterval
	}
	stored := class.DeepCopy()
	record := c.resolver.InstanceTypes.Availability
	record.Restore(class)
	if err := c.resolver.Resolve(ctx, class); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Info("could not check the NodeClass, and will try again", "error", err.Error())
	}
	blocks := record.Stored(class)
	if dropped, _ := c.dropped.Load(class.Name); dropped != v1alpha1.Digest(blocks) || len(class.Status.Blocks) > 0 {
		class.Status.Blocks = blocks
	}
	if !equality.Semantic.DeepEqual(stored.Status, class.Status) {
		err := c.kube.Status().Patch(ctx, class, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) {
			return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
		}
		if err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if len(class.Status.Blocks) < len(blocks) {
			c.dropped.Store(class.Name, v1alpha1.Digest(blocks))
		}
		c.announce(stored, class)
	}
	return reconcile.Result{RequeueAfter: wait.Jitter(next, 0.1)}, nil
}

// announce publishes an event for each problem and warning that is new.
func (c *Controller) announce(before, after *v1alpha1.UpCloudNodeClass) {
	for _, condition := range after.Status.Conditions {
		previous := lo.FromPtr(nodeclass.Condition(before, condition.Type))
		sameReason := previous.Reason == condition.Reason
		newProblem := condition.IsFalse() && (!sameReason || !previous.IsFalse())
		newWarning := nodeclass.IsWarning(condition) && (!sameReason || previous.Message != condition.Message)
		if condition.Type == status.ConditionReady || (!newProblem && !newWarning) {
			continue
		}
		dedupe := []string{string(after.UID)}
		if newWarning {
			dedupe = append(dedupe, condition.Message)
		}
		c.recorder.Publish(events.Event{
			InvolvedObject: after, Type: corev1.EventTypeWarning, Reason: condition.Reason, Message: condition.Message,
			DedupeValues: dedupe,
		})
	}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&v1alpha1.UpCloudNodeClass{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Func(c.onAvailabilityChange)).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter(), MaxConcurrentReconciles: 10}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// onAvailabilityChange reconciles every NodeClass when a block is added or lifted, so that its status shows it at once.
func (c *Controller) onAvailabilityChange(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-c.resolver.InstanceTypes.Availability.Changed():
			}
			classes := &v1alpha1.UpCloudNodeClassList{}
			// After a failure the regular interval catches up.
			_ = c.kube.List(ctx, classes, client.UnsafeDisableDeepCopy)
			for i := range classes.Items {
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&classes.Items[i])})
			}
		}
	}()
	return nil
}
