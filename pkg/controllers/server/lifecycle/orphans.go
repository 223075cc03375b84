package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

// removeServer takes one step towards deleting an orphaned server. Once deletion has begun, every later pass continues
// it.
func (c *Controller) removeServer(ctx context.Context, v rules.Verdict) error {
	if v.Action == rules.Drain {
		progress, err := c.drain(ctx, v.Node, false)
		c.stalls.record(v, progress == drainBlocked)
		if progress != drainDone {
			return err
		}
	}
	gone, err := c.Deleter.Delete(ctx, v.UUID, nil)
	if gone {
		c.report.removed(ctx, v)
	} else if v.Action != rules.Drain {
		c.stalls.recordDeletion(v, c.Clock.Now())
	}
	if errors.Is(err, instance.ErrForeign) {
		return nil
	}
	return err
}

// removeNode deletes a Node that has neither a NodeClaim nor a server. Karpenter core never deletes one that did not
// finish registering.
func (c *Controller) removeNode(ctx context.Context, v rules.Verdict) error {
	err := c.delete(ctx, v.Node.DeepCopy())
	if err == nil {
		c.report.removed(ctx, v)
	}
	return err
}

// removeDisk deletes a disk that nothing uses. With checkOnly, or in a dry run, it only finds out whether it would.
func (c *Controller) removeDisk(ctx context.Context, v rules.Verdict, checkOnly bool) error {
	dryRun := v.Reason == rules.DryRun
	free, err := c.Deleter.DeleteOrphanedDisk(ctx, v.UUID, checkOnly || dryRun)
	if err != nil {
		return err
	}
	c.stalls.record(v, !free || dryRun)
	switch {
	case !free:
		c.report.found(ctx, v, rules.Kept)
	case dryRun:
		c.report.found(ctx, v, rules.DryRun)
	case !checkOnly:
		c.report.removed(ctx, v)
	}
	return nil
}

type drainProgress int

const (
	// drainBlocked means that pods are left, and none of them could be evicted.
	drainBlocked drainProgress = iota
	drainAdvanced
	drainDone
)

// drain cordons an orphan's Node and evicts its pods, within their disruption budgets. With checkOnly it only finds out
// how far it would get. Core drains only a Node that is being deleted, and this one must stay for as long as its server
// does.
func (c *Controller) drain(ctx context.Context, node *corev1.Node, checkOnly bool) (drainProgress, error) {
	if !node.Spec.Unschedulable {
		if checkOnly {
			return drainAdvanced, nil
		}
		cordoned := node.DeepCopy()
		cordoned.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&cordoned.ObjectMeta, v1alpha1.AnnotationCordoned, "true")
		// The next pass sees any pod that was bound just before.
		return drainAdvanced, client.IgnoreNotFound(c.Kube.Patch(ctx, cordoned, client.MergeFrom(node)))
	}
	pods, err := nodeutils.GetPods(ctx, c.Kube, node.Name)
	if err != nil {
		return drainBlocked, err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return podutils.IsOwnedByDaemonSet(pod) || !podutils.IsWaitingEviction(pod, c.Clock)
	})
	if len(pods) == 0 {
		return drainDone, nil
	}
	progress := drainBlocked
	var errs []error
	for _, pod := range pods {
		if !podutils.IsEvictable(pod, c.Clock, c.Recorder) {
			continue
		}
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		if checkOnly {
			options.DryRun = []string{metav1.DryRunAll}
		}
		switch err := c.Kube.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{DeleteOptions: options}); {
		case client.IgnoreNotFound(err) == nil:
			progress = drainAdvanced
		case !apierrors.IsTooManyRequests(err) && !apierrors.IsConflict(err):
			errs = append(errs, fmt.Errorf("evicting pod %s/%s, %w", pod.Namespace, pod.Name, err))
		}
	}
	return progress, errors.Join(errs...)
}
