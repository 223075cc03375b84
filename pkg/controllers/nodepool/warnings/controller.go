// Package warnings publishes the mistakes of each NodePool as events.
package warnings

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

const (
	interval = 5 * time.Minute
	// repeatAfter is how often a warning is published again, since the API server drops an event after an hour.
	repeatAfter = 45 * time.Minute
	// maxEvents leaves room for a pool's other events, as client-go sends only so many for one object.
	maxEvents = 8
)

// Controller puts the mistakes of each NodePool, and the ignored annotations of its class, in their events.
type Controller struct {
	kube          client.Client
	recorder      events.Recorder
	instanceTypes *instancetype.Provider
}

func NewController(kube client.Client, recorder events.Recorder, instanceTypes *instancetype.Provider) *Controller {
	return &Controller{kube: kube, recorder: recorder, instanceTypes: instanceTypes}
}

func (*Controller) Name() string { return "nodepool.mistakes" }

// Reconcile publishes a warning for each mistake, and changes nothing.
func (c *Controller) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	ref := pool.Spec.Template.Spec.NodeClassRef
	if !v1alpha1.IsNodeClassRef(ref) {
		c.publish(pool, mistakes.InClassRef(pool, c.kube.RESTMapper()))
		return reconcile.Result{RequeueAfter: interval}, nil
	}
	class := &v1alpha1.UpCloudNodeClass{}
	if err := c.kube.Get(ctx, client.ObjectKey{Name: ref.Name}, class); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	found, err := c.find(ctx, pool, class)
	if err != nil {
		return reconcile.Result{}, err
	}
	c.publish(pool, found)
	c.publish(class, mistakes.OnClass(class))
	return reconcile.Result{RequeueAfter: interval}, nil
}

func (c *Controller) publish(object client.Object, found []mistakes.Mistake) {
	for _, mistake := range lo.Slice(found, 0, maxEvents) {
		message := sizelimit.Message(mistake.Message())
		c.recorder.Publish(events.Event{
			InvolvedObject: object, Type: corev1.EventTypeWarning, Reason: string(mistake.Reason), Message: message,
			DedupeValues: []string{string(object.GetUID()), message}, DedupeTimeout: repeatAfter,
		})
	}
}

func (c *Controller) find(ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) ([]mistakes.Mistake, error) {
	// A wrong event cannot be retracted, so the rules that need the class wait until its image and plans are known.
	if class.Status.StorageTemplate == nil || !c.instanceTypes.PlansState().Loaded() || !c.instanceTypes.PricesState().Loaded() {
		return mistakes.InPoolAlone(pool), nil
	}
	plans, err := c.instanceTypes.List(ctx, class, nil)
	return mistakes.InPool(pool, class, plans), err
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	edited := predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodePool{}, builder.WithPredicates(edited)).
		Watches(&v1alpha1.UpCloudNodeClass{}, nodepool.NodeClassEventHandler(c.kube)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
