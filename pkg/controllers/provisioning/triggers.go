package provisioning

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
)

// retriggerInterval is how often a pod that still waits asks for another round. Other pods may have taken the room that
// was bought for it.
const retriggerInterval = 10 * time.Second

// Triggers start rounds, in batches. Pending pods and nodes that are being drained do so here, and core's
// CapacityBuffer controller through Trigger and TriggerReconcile.
type Triggers struct {
	*provisioning.Batcher[types.UID]
	cluster *state.Cluster
}

func NewTriggers(clk clock.Clock, cluster *state.Cluster) *Triggers {
	return &Triggers{Batcher: provisioning.NewBatcher[types.UID](clk), cluster: cluster}
}

// TriggerReconcile asks for a round that no object stands for.
func (t *Triggers) TriggerReconcile() { t.TriggerNow() }

// Pod asks for rounds while kube-scheduler finds no node for a pod.
func (t *Triggers) Pod(_ context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if podutils.IsProvisionable(pod) {
		// Core's metrics count a pod's wait from here.
		t.cluster.AckPods(pod)
	} else if daemons.WaitsOn(pod) == "" {
		return reconcile.Result{}, nil
	}
	t.Trigger(pod.UID)
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}

// Node asks for rounds while a node is tainted for disruption or deletion, so that its pods get a place in advance.
func (t *Triggers) Node(_ context.Context, node *corev1.Node) (reconcile.Result, error) {
	disrupted := func(taint corev1.Taint) bool { return karpv1.DisruptedNoScheduleTaint.MatchTaint(&taint) }
	if !slices.ContainsFunc(node.Spec.Taints, disrupted) {
		return reconcile.Result{}, nil
	}
	t.Trigger(node.UID)
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}

// Register adds a controller for pods and one for nodes to a manager, under the names that core gives its own.
func (t *Triggers) Register(_ context.Context, m manager.Manager) error {
	return errors.Join(
		controllerruntime.NewControllerManagedBy(m).
			Named("provisioner.trigger.pod").
			For(&corev1.Pod{}).
			Complete(reconcile.AsReconciler(m.GetClient(), reconcileFunc[corev1.Pod](t.Pod))),
		controllerruntime.NewControllerManagedBy(m).
			Named("provisioner.trigger.node").
			For(&corev1.Node{}).
			Complete(reconcile.AsReconciler(m.GetClient(), reconcileFunc[corev1.Node](t.Node))),
	)
}

type reconcileFunc[T any] func(context.Context, *T) (reconcile.Result, error)

func (f reconcileFunc[T]) Reconcile(ctx context.Context, object *T) (reconcile.Result, error) {
	return f(ctx, object)
}
