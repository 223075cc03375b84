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
)

// witness finds out what became of one pool's claims.
type witness struct {
	*Config
	pool  *karpv1.NodePool
	class *v1alpha1.UpCloudNodeClass
	now   time.Time
	// waitingSince caches oldestWaitingPod.
	waitingSince *time.Time
}

// lifeOf works out what became of a NodeClaim. It returns false if the NodeClaim says nothing about the NodePool's
// health: it was deleted without getting a server, or a reboot has reset its conditions.
func (w *witness) lifeOf(ctx context.Context, claim *karpv1.NodeClaim) (Life, bool, error) {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	registered, initialized := conditions.Get(karpv1.ConditionTypeRegistered), conditions.Get(karpv1.ConditionTypeInitialized)
	static := w.pool.Spec.Replicas != nil
	life := Life{
		Created: claim.CreationTimestamp.Time, Ended: lo.FromPtr(claim.DeletionTimestamp).Time, Registered: registered.IsTrue(),
		Spot: claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot,
		Used: static || w.Buffers.HasBufferPods(claim.Status.ProviderID),
	}
	if (claim.Status.ProviderID == "" && !life.Ended.IsZero()) || conditions.Get(karpv1.ConditionTypeRebooting) != nil {
		return life, false, nil
	}
	if initialized.IsTrue() {
		life.Ready = initialized.LastTransitionTime.Time
	}
	if life.Registered && claim.Status.NodeName != "" {
		pods, err := w.podsOn(ctx, claim.Status.NodeName)
		if err != nil {
			return life, false, err
		}
		if slices.ContainsFunc(pods, isWorkload) {
			// A node that runs such a pod works, even if it is never initialised.
			life.Used, life.Ready = true, lo.CoalesceOrEmpty(life.Ready, registered.LastTransitionTime.Time)
		}
		life.Used = life.Used || ranAPod(claim, pods)
	}
	if life.Undecided(w.now) || (life.Used && !life.Ready.IsZero()) {
		return life, true, nil
	}
	life.Overdue = life.Ready.IsZero() && hadItsTime(claim, registered, life.Ended)
	life.AwaitsSlices = w.awaitsSlices(claim, initialized)
	// The claim of an interrupted server is deleted with no time to drain.
	deadline, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
	life.Interrupted = err == nil && !life.Ended.IsZero() && !deadline.After(w.now)
	waiting, err := w.oldestWaitingPod(ctx)
	// A static pool buys again whether or not a pod waits.
	life.PodsWait = static || (!waiting.IsZero() && !waiting.After(life.Created))
	return life, true, err
}

// ranAPod uses the NodeClaim's LastPodEventTime, which also covers a pod that has finished and gone. Static pods such
// as RKE2's kube-proxy set that time too, so it is ignored on a node that has one. It misses a pod that was bound while
// no controller was running.
func ranAPod(claim *karpv1.NodeClaim, pods []corev1.Pod) bool {
	return !claim.Status.LastPodEventTime.IsZero() && !slices.ContainsFunc(pods, isStatic)
}

// hadItsTime reports whether a NodeClaim was deleted late enough for that to be a timeout rather than an early
// deletion. Timeouts run from the last change of the Registered condition. Reaching expireAfter counts as a timeout
// too.
func hadItsTime(claim *karpv1.NodeClaim, registered *status.Condition, ended time.Time) bool {
	ample := min(overdue, lo.FromPtrOr(claim.Spec.ExpireAfter.Duration, overdue))
	return ended.Sub(claim.CreationTimestamp.Time) >= ample || (registered != nil && ended.Sub(registered.LastTransitionTime.Time) >= ample)
}

func isStatic(pod corev1.Pod) bool { return podutils.IsOwnedByNode(&pod) }

func isWorkload(pod corev1.Pod) bool { return !podutils.IsOwnedByDaemonSet(&pod) && !isStatic(pod) }

// oldestWaitingPod returns the creation time of the oldest pod that needs a node, or zero.
func (w *witness) oldestWaitingPod(ctx context.Context) (time.Time, error) {
	if w.waitingSince == nil {
		pods, err := w.podsOn(ctx, "")
		if err != nil {
			return time.Time{}, err
		}
		w.waitingSince = new(lo.Earliest(lo.FilterMap(pods, func(pod corev1.Pod, _ int) (time.Time, bool) {
			return pod.CreationTimestamp.Time, podutils.IsProvisionable(&pod)
		})...))
	}
	return *w.waitingSince, nil
}

func (w *witness) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods := &corev1.PodList{}
	if err := w.Kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pods, %w", err)
	}
	return pods.Items, nil
}
