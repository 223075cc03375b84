// Package departure records each NodeClaim that goes, for `why`.
package departure

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
)

// batch lets one write serve the nodes that go together.
const batch = 2 * time.Second

// Controller holds no deletion up, so a node that goes just as the leader stops has no entry.
type Controller struct {
	Kube       client.Reader
	ConfigMaps typedcorev1.ConfigMapInterface
	Clock      clock.Clock

	mu      sync.Mutex
	unsaved []departure.Entry
}

func (c *Controller) onDelete(ctx context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	claim, isClaim := e.Object.(*karpv1.NodeClaim)
	// A launch that is refused again and again would crowd out the nodes.
	if !isClaim || !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) || claim.Status.ProviderID == "" {
		return
	}
	pool := &karpv1.NodePool{}
	if c.Kube.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool) != nil {
		pool = nil
	}
	c.keep(nil, departure.Of(claim, pool, c.Clock.Now()))
	queue.AddAfter(reconcile.Request{}, batch)
}

func (c *Controller) keep(older []departure.Entry, newer ...departure.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = lo.Subset(slices.Concat(older, c.unsaved, newer), -departure.Kept, departure.Kept)
}

func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	c.mu.Lock()
	entries := c.unsaved
	c.unsaved = nil
	c.mu.Unlock()
	switch err := departure.Add(ctx, c.ConfigMaps, entries); {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		log.FromContext(ctx).V(1).Info("not recording which nodes went; upgrade the chart", "error", err.Error())
	case err != nil:
		c.keep(entries)
		return reconcile.Result{}, fmt.Errorf("recording which nodes went, %w", err)
	}
	return reconcile.Result{}, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named("nodeclaim.departure").
		Watches(&karpv1.NodeClaim{}, handler.Funcs{DeleteFunc: c.onDelete}).
		Complete(c)
}
