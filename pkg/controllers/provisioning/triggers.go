package provisioning

import (
	"context"
	"errors"
	"slices"
	"sync"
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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
)

// retriggerInterval is how often a pod that still waits asks for another round. Other pods may have taken the room that
// was bought for it.
const retriggerInterval = 10 * time.Second

// How often an evacuated node asks for a round while it is being drained, and while it is stopped, which may be for good.
const (
	drainInterval   = 3 * time.Second
	stoppedInterval = 30 * time.Second
)

// Triggers start rounds, in batches. Pending pods and nodes that are being drained do so here, and core's
// CapacityBuffer controller through Trigger and TriggerReconcile.
type Triggers struct {
	*provisioning.Batcher[types.UID]
	cluster *state.Cluster
	clock   clock.PassiveClock

	mu sync.Mutex
	// resting has the time at which the NodePool wakes, for each pod that waits for one. It holds until restingEnds.
	resting     map[types.UID]time.Time
	restingEnds time.Time
}

// longestRest is how often the pods of a sleeping NodePool are looked at, as an edit of a class may give them another.
const longestRest = 5 * time.Minute

func (t *Triggers) rest(pods map[types.UID]time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resting, t.restingEnds = pods, t.clock.Now().Add(longestRest)
}

func (t *Triggers) isResting(pod *corev1.Pod) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clock.Now().Before(t.resting[pod.UID]) && t.clock.Now().Before(t.restingEnds)
}

// Pool has the resting pods ask for a round again, since any change of a NodePool may let them run.
func (t *Triggers) Pool(context.Context, *karpv1.NodePool) (reconcile.Result, error) {
	t.rest(nil)
	return reconcile.Result{}, nil
}

func NewTriggers(clk clock.Clock, cluster *state.Cluster) *Triggers {
	return &Triggers{Batcher: provisioning.NewBatcher[types.UID](clk), cluster: cluster, clock: clk}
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
	if !t.isResting(pod) {
		t.Trigger(pod.UID)
	}
	return reconcile.Result{RequeueAfter: retriggerInterval}, nil
}

// Node asks for rounds while a node is tainted for disruption or deletion, so that its pods get a place in advance,
// and while it is being evacuated.
func (t *Triggers) Node(_ context.Context, node *corev1.Node) (reconcile.Result, error) {
	disrupted := func(taint corev1.Taint) bool { return karpv1.DisruptedNoScheduleTaint.MatchTaint(&taint) }
	if !slices.ContainsFunc(node.Spec.Taints, disrupted) && !evacuation.NeedsRounds(node) {
		return reconcile.Result{}, nil
	}
	t.Trigger(node.UID)
	switch progress := evacuation.StateOf(node); {
	case !progress.Since.Time.IsZero():
		return reconcile.Result{RequeueAfter: drainInterval}, nil
	case progress.Stage == evacuation.Stopped && !slices.ContainsFunc(node.Spec.Taints, disrupted):
		return reconcile.Result{RequeueAfter: stoppedInterval}, nil
	default:
		return reconcile.Result{RequeueAfter: retriggerInterval}, nil
	}
}

// Register adds a controller for each kind to a manager. Those for pods and nodes have the names that core gives its own.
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
		controllerruntime.NewControllerManagedBy(m).
			Named("provisioner.trigger.nodepool").
			For(&karpv1.NodePool{}).
			Complete(reconcile.AsReconciler(m.GetClient(), reconcileFunc[karpv1.NodePool](t.Pool))),
	)
}

type reconcileFunc[T any] func(context.Context, *T) (reconcile.Result, error)

func (f reconcileFunc[T]) Reconcile(ctx context.Context, object *T) (reconcile.Result, error) {
	return f(ctx, object)
}
