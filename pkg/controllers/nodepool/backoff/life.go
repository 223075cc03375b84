package backoff

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// overdue is over twice the longest known time from a server's creation until its user data runs.
	overdue = 5 * time.Minute
	// idleTime is how long kube-scheduler has to put a waiting pod on a new node.
	idleTime = 30 * time.Second
	// settleTime is how long a pod must keep running to count. It is longer than kube-scheduler's longest back-off, so
	// a DaemonSet's pod that lacks room has preempted it by then.
	settleTime = 15 * time.Second
	// startTime is how long a node waits for its verdict while a pod is starting on it.
	startTime = 5 * time.Minute
)

// Life is what became of one NodeClaim that got a server.
type Life struct {
	Place   Place
	Created time.Time
	// Ready is when its node was initialised, and Ended when it was deleted. Each is zero until then.
	Ready, Ended time.Time
	// Registered means that it got a Node.
	Registered bool
	// Overdue means that it was deleted without becoming ready, though it had ample time.
	Overdue bool
	// AwaitsSlices means that its class has time slices, and that its node has not reported any GPU.
	AwaitsSlices bool
	Use          Use
	// Interrupted means that its server stopped or vanished.
	Interrupted bool
	Spot        bool
	// PodsWait means that a pod that is older than the NodeClaim still has no node.
	PodsWait bool
}

// Undecided reports whether it is too early to say if the NodeClaim was worth buying.
func (l *Life) Undecided(now time.Time) bool {
	switch {
	case !l.Ended.IsZero():
		return false
	case l.Ready.IsZero():
		return true
	case l.Use == Starting:
		return now.Sub(l.Ready) < startTime
	default:
		return l.Use == Empty && now.Sub(l.Ready) < idleTime
	}
}

// review is one look at a NodePool's NodeClaims. The controller's lock is held while it lasts.
type review struct {
	*Controller
	*poolState
	pool  *karpv1.NodePool
	class *v1alpha1.UpCloudNodeClass
	now   time.Time
	// waitingSince caches oldestWaitingPod.
	waitingSince *time.Time
}

// isEvidence is false for a NodeClaim that says nothing about its NodePool: it was deleted without getting a server, or
// a reboot has reset its conditions.
func isEvidence(claim *karpv1.NodeClaim) bool {
	neverLaunched := claim.Status.ProviderID == "" && !claim.DeletionTimestamp.IsZero()
	return !neverLaunched && claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeRebooting) == nil
}

// lifeOf works out what became of a NodeClaim.
func (r *review) lifeOf(ctx context.Context, claim *karpv1.NodeClaim) (*Life, error) {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	registered := conditions.Get(karpv1.ConditionTypeRegistered)
	initialized := conditions.Get(karpv1.ConditionTypeInitialized)
	life := &Life{
		Place:      placeOf(r.class, r.pool, claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone]),
		Created:    claim.CreationTimestamp.Time,
		Ended:      lo.FromPtr(claim.DeletionTimestamp).Time,
		Registered: registered.IsTrue(),
		Spot:       claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot,
	}
	if initialized.IsTrue() {
		life.Ready = initialized.LastTransitionTime.Time
	}
	if life.Registered && claim.Status.NodeName != "" {
		if err := r.addUse(ctx, life, claim, registered.LastTransitionTime.Time); err != nil {
			return nil, err
		}
	}
	static := r.pool.Spec.Replicas != nil
	room, _ := packing.RoomOf(claim)
	if static || r.HasBufferPods(claim.Status.ProviderID) || room.For == packing.ForEvacuation {
		life.Use = Used
	}
	if life.Undecided(r.now) || (life.Use == Used && !life.Ready.IsZero()) {
		return life, nil
	}
	life.Overdue = life.Ready.IsZero() && hadItsTime(claim, registered, life.Ended)
	life.AwaitsSlices = r.awaitsSlices(claim, initialized)
	// The NodeClaim of an interrupted server is deleted with no time to drain.
	deadline, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
	life.Interrupted = err == nil && !life.Ended.IsZero() && !deadline.After(r.now)
	waiting, err := r.oldestWaitingPod(ctx)
	// A static pool buys again whether or not a pod waits.
	life.PodsWait = static || (!waiting.IsZero() && !waiting.After(life.Created))
	return life, err
}

// addUse judges a node by the pods that it has, and by those that it had.
func (r *review) addUse(ctx context.Context, life *Life, claim *karpv1.NodeClaim, registered time.Time) error {
	pods, err := r.podsOn(ctx, claim.Status.NodeName)
	if err != nil {
		return err
	}
	node := r.watch(claim)
	life.Use = node.pastUse
	hasRunningPod := false
	for i := range pods {
		if pod := &pods[i]; isWorkload(pod) {
			life.Use = max(life.Use, useOf(pod, lo.Latest(life.Ready, registered), r.now))
			hasRunningPod = hasRunningPod || hasRun(pod)
		}
	}
	if life.Use == Used {
		node.pastUse = Used
	}
	if life.Ready.IsZero() && hasRunningPod {
		// A node that runs a workload has joined, even if it is never initialised.
		life.Ready = registered
	}
	// Its pods may have run and gone. It may also be a CapacityBuffer's, which a new leader learns only in its first round.
	if registered.Before(r.watchingSince) {
		life.Use = max(life.Use, Unknown)
	}
	return nil
}

// hadItsTime reports whether a NodeClaim was deleted late enough for that to be a timeout rather than an early
// deletion. Timeouts run from the last change of the Registered condition. Reaching expireAfter counts as a timeout
// too.
func hadItsTime(claim *karpv1.NodeClaim, registered *status.Condition, ended time.Time) bool {
	ample := min(overdue, lo.FromPtrOr(claim.Spec.ExpireAfter.Duration, overdue))
	if registered != nil && ended.Sub(registered.LastTransitionTime.Time) >= ample {
		return true
	}
	return ended.Sub(claim.CreationTimestamp.Time) >= ample
}

// oldestWaitingPod returns the creation time of the oldest pod that needs a node, or zero.
func (r *review) oldestWaitingPod(ctx context.Context) (time.Time, error) {
	if r.waitingSince == nil {
		pods, err := r.podsOn(ctx, "")
		if err != nil {
			return time.Time{}, err
		}
		market := &packing.Market{}
		if r.Market != nil {
			if market, err = r.Market(ctx); err != nil {
				return time.Time{}, err
			}
		}
		r.waitingSince = new(lo.Earliest(lo.FilterMap(pods, func(pod corev1.Pod, _ int) (time.Time, bool) {
			return pod.CreationTimestamp.Time, podutils.IsProvisionable(&pod) && market.WaitsFor(&pod) == nil
		})...))
	}
	return *r.waitingSince, nil
}

func (r *review) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods := &corev1.PodList{}
	if err := r.Kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pods, %w", err)
	}
	return pods.Items, nil
}

// Use is what the workload pods of a node show about it. Of several pods, the greatest value counts.
type Use int

const (
	// Empty means that no pod was seen.
	Empty Use = iota
	// Displaced means that a pod was preempted, or that the kubelet rejected it.
	Displaced
	// Unknown means that the node registered before this process began to watch.
	Unknown
	// Starting means that a pod is bound, but has not run yet, or so briefly that a DaemonSet's pod may still preempt it.
	Starting
	// Used means that a pod really ran, or that the node was meant to stand empty.
	Used
)

// useOf judges one workload pod of a node that became ready at the given time.
func useOf(pod *corev1.Pod, nodeReady, now time.Time) Use {
	over := podutils.IsTerminal(pod) || podutils.IsTerminating(pod)
	started := lo.Latest(lo.FromPtr(pod.Status.StartTime).Time, nodeReady)
	switch {
	case displaced(pod):
		return Displaced
	case hasRun(pod) && (over || now.Sub(started) >= settleTime):
		return Used
	case pod.Status.Phase == corev1.PodFailed:
		// The kubelet fails a pod that it does not admit, without starting a container.
		return Displaced
	case over:
		return Empty
	default:
		return Starting
	}
}

// displaced reports whether the scheduler or the kubelet ended a pod to make room.
func displaced(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		forRoom := c.Reason == corev1.PodReasonPreemptionByScheduler || c.Reason == corev1.PodReasonTerminationByKubelet
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && forRoom
	})
}

// hasRun reports whether any of a pod's containers was ever started.
func hasRun(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodSucceeded {
		return true
	}
	// The kubelet also gives a terminated state, with no start time, to containers that never ran.
	finished := func(state corev1.ContainerState) bool {
		return state.Terminated != nil && !state.Terminated.StartedAt.IsZero()
	}
	started := func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil || finished(c.State) || finished(c.LastTerminationState)
	}
	return slices.ContainsFunc(pod.Status.InitContainerStatuses, started) || slices.ContainsFunc(pod.Status.ContainerStatuses, started)
}

func isWorkload(pod *corev1.Pod) bool {
	return !podutils.IsOwnedByDaemonSet(pod) && !podutils.IsOwnedByNode(pod)
}
