// Package status resolves each NodeClass against UpCloud and the cluster, and says whether it can launch servers.
package status

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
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

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	interval = 15 * time.Second
	// loadingInterval applies until the plans and prices have loaded.
	loadingInterval = 2 * time.Second
	// A settled class is checked against UpCloud once a minute. An edited one gets answers that postdate the edit,
	// since its author may have just made the network or template.
	settledMaxAge = time.Minute
	editedMaxAge  = time.Second
)

// Config sets up a Controller.
type Config struct {
	Kube          client.Client
	Recorder      events.Recorder
	Clock         clock.Clock
	Client        *upcloud.Client
	Templates     *template.Provider
	Networks      *network.Provider
	Joins         *join.Provider
	InstanceTypes *instancetype.Provider
	ClusterZone   string
	// SkipServerGroupCheck is for an account that may use a server group but not read it.
	SkipServerGroupCheck   bool
	CloudControllerManager bool
}

// Controller writes the status of NodeClasses.
type Controller struct {
	Config

	own      *join.OwnCluster
	listings listings
}

// NewController returns a Controller.
func NewController(config Config) *Controller {
	c := &Controller{Config: config, listings: newListings(&config)}
	if config.Joins != nil {
		c.own = join.NewOwnCluster(config.Joins)
	}
	return c
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "nodeclass.status" }

// Reconcile resolves the class and writes its status if that changed.
func (c *Controller) Reconcile(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (reconcile.Result, error) {
	stored, next := class.DeepCopy(), lo.Ternary(c.catalogueLoaded(), interval, loadingInterval)
	if err := c.Resolve(ctx, class); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Info("could not check the NodeClass, and will try again", "error", err.Error())
	}
	if !equality.Semantic.DeepEqual(stored.Status, class.Status) {
		err := c.Kube.Status().Patch(ctx, class, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) {
			return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
		}
		if err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		c.announce(stored, class)
	}
	return reconcile.Result{RequeueAfter: wait.Jitter(next, 0.1)}, nil
}

// Resolve updates the class's status in memory. It returns the error of a lookup that failed, which leaves a class
// that was already resolved as it was.
func (c *Controller) Resolve(ctx context.Context, class *v1alpha1.UpCloudNodeClass) error {
	ready := class.StatusConditions(status.WithObservedOnly()).Root()
	r := &resolution{
		Config: &c.Config, own: c.own, listings: c.listings, class: class.DeepCopy(), previous: &class.Status, maxAge: editedMaxAge,
		problems: map[string]problem{}, warnings: map[string]problem{},
	}
	defer causesFirst(class)
	settled := ready != nil && ready.ObservedGeneration == class.Generation && !ready.IsUnknown()
	switch {
	case settled && ready.IsTrue():
		r.maxAge, r.wasReady = settledMaxAge, true
	case settled:
		r.maxAge = interval
	}
	conditions := func() status.ConditionSet { return class.StatusConditions(status.WithClock(c.Clock)) }
	if excess := limitProblem(class); excess.reason != "" {
		excess.set(conditions(), v1alpha1.ConditionValidationSucceeded)
		return nil
	}
	r.validateSpec()
	r.checkTrial()
	r.checkBlocks()
	failure := r.confirmPlacement(ctx)
	if failure == nil {
		failure = r.resolveCluster(ctx)
		unreachable := r.checkRoute(ctx)
		if missing := c.catalogueProblem(); missing.reason != "" && failure == nil {
			r.invalid(missing.reason, "%s", missing.message)
		}
		class.Status = r.class.Status
		class.Status.RefusedTiers = c.InstanceTypes.RefusedTiers(class)
		unreachable.set(conditions(), v1alpha1.ConditionControlPlaneReachable)
		for _, condition := range []string{v1alpha1.ConditionZonesReady, v1alpha1.ConditionStorageTemplateReady} {
			r.show(conditions(), condition)
		}
	}
	if failure != nil && !settled {
		conditions().SetUnknownWithReason(failure.condition, failure.reason, sizelimit.Message(failure.err.Error()))
	} else if failure != nil {
		c.showCatalogueProblem(conditions())
	}
	if failure == nil || r.problems[v1alpha1.ConditionValidationSucceeded].reason != "" {
		r.show(conditions(), v1alpha1.ConditionValidationSucceeded)
	}
	if failure != nil && r.zoneMistake.reason != "" {
		r.zoneMistake.set(conditions(), v1alpha1.ConditionZonesReady)
	}
	c.launchProblem(class).set(conditions(), v1alpha1.ConditionLaunchesHealthy)
	c.cloudControllerProblem(class).set(conditions(), v1alpha1.ConditionCloudControllerCompatible)
	c.firewallProblem(class).set(conditions(), v1alpha1.ConditionPublicInterfaceFiltered)
	if failure != nil {
		return failure.err
	}
	return nil
}

// resolveCluster finds what nodes need from the cluster. The join comes first, as it tells whether Talos has KubeSpan.
func (r *resolution) resolveCluster(ctx context.Context) *lookupFailure {
	if err := r.resolveJoin(ctx); err != nil {
		return &lookupFailure{condition: v1alpha1.ConditionValidationSucceeded, reason: "BootstrapResolutionFailed", err: err}
	}
	if err := r.resolvePodNetwork(ctx); err != nil {
		return &lookupFailure{condition: v1alpha1.ConditionValidationSucceeded, reason: "NetworkResolutionFailed", err: err}
	}
	return nil
}

// announce puts each new problem and warning in an event too.
func (c *Controller) announce(before, after *v1alpha1.UpCloudNodeClass) {
	for _, condition := range after.Status.Conditions {
		previous := before.StatusConditions(status.WithObservedOnly()).Get(condition.Type)
		isNew := previous == nil || previous.Reason != condition.Reason
		warns := condition.IsTrue() && condition.Reason != condition.Type && (isNew || previous.Message != condition.Message)
		if condition.Type != status.ConditionReady && (warns || condition.IsFalse() && (isNew || !previous.IsFalse())) {
			c.Recorder.Publish(events.Event{
				InvolvedObject: after, Type: corev1.EventTypeWarning, Reason: condition.Reason, Message: condition.Message,
				DedupeValues: []string{string(after.UID), lo.Ternary(warns, condition.Message, "")},
			})
		}
	}
}

// Register adds the controller to a manager.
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
			case <-c.InstanceTypes.Availability.Changed():
			}
			classes := &v1alpha1.UpCloudNodeClassList{}
			// After a failure the regular interval catches up.
			_ = c.Kube.List(ctx, classes, client.UnsafeDisableDeepCopy)
			for i := range classes.Items {
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&classes.Items[i])})
			}
		}
	}()
	return nil
}
