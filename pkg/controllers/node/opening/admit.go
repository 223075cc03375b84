package opening

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// admitTimeout keeps a slow admission webhook from holding up a pass. The next pass carries on.
const admitTimeout = 5 * time.Second

var errRefused = errors.New("the API server refuses to add a toleration to its pods")

// mayAdmit is false for the pods that must not be changed.
func mayAdmit(pod *corev1.Pod) bool {
	ordinary := pod.Spec.SchedulerName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName
	// A toleration can never be removed, so applying such a pod's own list again would fail.
	appliedWithTolerations := metav1.GetControllerOfNoCopy(pod) == nil && slices.ContainsFunc(pod.Spec.Tolerations, isUsers)
	return ordinary && !podutils.IsPreempting(pod) && !appliedWithTolerations
}

// isUsers is false for the tolerations that Kubernetes gives every pod, and for ours.
func isUsers(toleration corev1.Toleration) bool {
	return !slices.Contains([]string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, v1alpha1.TaintReserved}, toleration.Key)
}

// admit gives pods the toleration of a NodeClaim's node. It returns errRefused if that was refused for all of them, as
// by an admission policy, since no other try would succeed.
func (c *Controller) admit(ctx context.Context, claim *karpv1.NodeClaim, pods []*corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, admitTimeout)
	defer cancel()
	errs := make([]error, len(pods))
	workqueue.ParallelizeUntil(ctx, workers, len(pods), func(i int) {
		if reservation.Admitted(pods[i], claim) {
			return
		}
		edited := pods[i].DeepCopy()
		edited.Spec.Tolerations = append(edited.Spec.Tolerations, reservation.Toleration(claim))
		// The lock keeps a pod that the cache shows late from being given to a second node.
		errs[i] = c.Kube.Patch(ctx, edited, client.MergeFromWithOptions(pods[i], client.MergeFromWithOptimisticLock{}))
	})
	if len(errs) > 0 && lo.EveryBy(errs, isRefusal) {
		return fmt.Errorf("%w: %w", errRefused, errs[0])
	}
	failure, _ := lo.Find(errs, func(err error) bool {
		return client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) && !isRefusal(err) && ctx.Err() == nil
	})
	return failure
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
