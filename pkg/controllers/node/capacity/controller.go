// Package capacity learns from registered Nodes what each plan really offers to pods, and keeps that across restarts.
package capacity

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
)

const (
	storeTimeout = 5 * time.Second
	storeRetry   = time.Minute
	// interval is how often figures are checked for expiry.
	interval = 10 * time.Minute
	// settle delays a pass, so that one pass handles a burst of new Nodes. It is well below the second that Karpenter
	// core waits before it schedules again.
	settle = 100 * time.Millisecond
)

type Learner interface {
	// SetLearnedMemory must not keep the map.
	SetLearnedMemory(instancetype.LearnedMemory)
	SetFindings(learned.Findings)
}

type Controller struct {
	kube    client.Reader
	learner Learner
	store   learned.Store
	clock   clock.PassiveClock

	history learned.History
	// storeAt is when to try the ConfigMap again after a failure, which is logged once.
	storeAt time.Time
}

// NewController returns a Controller that keeps its figures among the given ConfigMaps.
func NewController(kube client.Reader, configMaps corev1client.ConfigMapInterface, learner Learner) *Controller {
	return &Controller{kube: kube, learner: learner, store: learned.Store{ConfigMaps: configMaps}, clock: clock.RealClock{}}
}

// Reconcile looks at all nodes. The figures take effect whether or not they can be stored.
func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	nodes, claims, classes := &corev1.NodeList{}, &karpv1.NodeClaimList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{nodes, claims, classes} {
		if err := c.kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return reconcile.Result{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	now := c.clock.Now()
	observe := func() {
		c.history.Observe(nodes.Items, claims.Items, classes.Items, now)
		c.learner.SetFindings(c.history.Findings(now))
		c.learner.SetLearnedMemory(c.history.Memory(now))
	}
	if wait := c.storeAt.Sub(now); wait > 0 {
		observe()
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	// Stored reports come first, as they say what a node showed when it was new.
	err := c.store.Load(ctx, &c.history, now)
	observe()
	if err == nil {
		err = c.store.Save(ctx, c.history, now)
	}
	switch {
	case err == nil:
		c.storeAt = time.Time{}
		return reconcile.Result{RequeueAfter: interval}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case c.storeAt.IsZero():
		log.FromContext(ctx).Info("keeping learned capacity in memory only, so a restart forgets it", "error", err.Error())
	}
	c.storeAt = now.Add(storeRetry)
	return reconcile.Result{RequeueAfter: storeRetry}, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	all := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(reconcile.Request{}, settle) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(reconcile.Request{}, settle) },
	}
	return controllerruntime.NewControllerManagedBy(m).
		Named("node.capacity").
		WatchesRawSource(singleton.Source()).
		Watches(&corev1.Node{}, all, changes(func(node *corev1.Node) any {
			return []any{node.Spec.ProviderID, node.Status.Capacity, node.Status.Allocatable}
		})).
		// An adopted server's Node can be there before its NodeClaim has a provider ID.
		Watches(&karpv1.NodeClaim{}, all, changes(func(claim *karpv1.NodeClaim) any {
			return [2]string{claim.Status.ProviderID, claim.Status.NodeName}
		})).
		Complete(c)
}

// changes lets through new objects, and updates that change the key.
func changes[T client.Object](key func(T) any) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(T)
		after, _ := e.ObjectNew.(T)
		return !equality.Semantic.DeepEqual(key(before), key(after))
	}})
}
