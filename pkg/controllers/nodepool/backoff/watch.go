package backoff

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// burstDelay lets one reconciliation handle a burst of changes. It must be short, as core replaces a deleted NodeClaim
// within about a second.
const burstDelay = 250 * time.Millisecond

// watchedNode is a Node whose pods are watched.
type watchedNode struct {
	claim *karpv1.NodeClaim
	// pastUse is what pods that may be gone by now have shown.
	pastUse Use
}

func (c *Controller) watch(claim *karpv1.NodeClaim) *watchedNode {
	if c.nodes[claim.Status.NodeName] == nil {
		c.nodes[claim.Status.NodeName] = &watchedNode{}
	}
	node := c.nodes[claim.Status.NodeName]
	node.claim = claim
	return node
}

// Observe notes a change to a NodeClaim. It must be called for each change, up to the first that shows the NodeClaim as
// deleted.
func (c *Controller) Observe(claim *karpv1.NodeClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchingSince.IsZero() {
		c.watchingSince = c.Clock.Now().Truncate(time.Second)
	}
	c.state(claim.Labels[karpv1.NodePoolLabelKey]).changed[claim.UID] = claim
	if claim.Status.NodeName != "" {
		c.watch(claim)
	}
}

// ObservePod notes a change to a pod, which may be gone before the next reconciliation. A pod that was removed must be
// passed with a deletion timestamp.
func (c *Controller) ObservePod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || !isWorkload(pod) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	node := c.nodes[pod.Spec.NodeName]
	if node == nil || node.pastUse == Used {
		return
	}
	now := c.Clock.Now()
	if use := useOf(pod, now, now); use != Starting {
		node.pastUse = max(node.pastUse, use)
	}
	c.state(node.claim.Labels[karpv1.NodePoolLabelKey]).changed[node.claim.UID] = node.claim
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// onEvents calls changed with an object's state before and after each event.
func (c *Controller) onEvents(changed func(before, after client.Object, q queue)) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { changed(e.Object, e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { changed(e.ObjectOld, e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			// An object without a finalizer may be removed without ever getting a deletion timestamp.
			if gone, ok := e.Object.DeepCopyObject().(client.Object); ok {
				gone.SetDeletionTimestamp(new(metav1.NewTime(c.Clock.Now())))
				changed(e.Object, gone, q)
			}
		},
	}
}

func (c *Controller) onNodeClaim(before, after client.Object, q queue) {
	claim, ok := after.(*karpv1.NodeClaim)
	pool := after.GetLabels()[karpv1.NodePoolLabelKey]
	if !ok || pool == "" || !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) || !before.GetDeletionTimestamp().IsZero() {
		return
	}
	c.Observe(claim)
	q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: pool}}, burstDelay)
}

func (c *Controller) onPod(_, after client.Object, _ queue) {
	if pod, ok := after.(*corev1.Pod); ok {
		c.ObservePod(pod)
	}
}
