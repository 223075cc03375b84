package lifecycle

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/protection"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// execute carries a verdict out. One that must be confirmed, and was not, changes nothing.
func (c *Controller) execute(ctx context.Context, v rules.Verdict, confirmed bool) error {
	switch {
	case v.Reason == rules.KubeletAlive:
		c.warn(v.Claim, string(v.Reason), "UpCloud says that the server is gone or not running, but its kubelet still renews its Lease, "+
			"so the node is kept. If this lasts, check the server and that the token is for the right account")
		return nil
	case v.MustBeConfirmed() && !confirmed:
		return c.retryStalled(ctx, v)
	case v.Subject == rules.Server && v.Action == rules.Quarantine:
		if instance.IsQuarantined(v.Server) {
			return nil
		}
		return c.Labeler.Quarantine(ctx, v.UUID)
	case v.Subject == rules.Server:
		return c.removeServer(ctx, v)
	case v.Subject == rules.Node:
		return c.removeNode(ctx, v)
	case v.Subject == rules.Disk:
		return c.removeDisk(ctx, v, false)
	}
	switch v.Action {
	case rules.Replace:
		return c.replace(ctx, v)
	case rules.Remove:
		return c.removeClaim(ctx, v)
	case rules.Park, rules.Unpark:
		return c.park(ctx, v)
	case rules.Readmit:
		return c.readmit(ctx, v)
	case rules.Quarantine:
		return c.annotate(ctx, v.Claim, v1alpha1.AnnotationQuarantined, "true")
	default:
		return fmt.Errorf("cannot %s a NodeClaim", v.Action)
	}
}

// ignoreStale drops the error for an object that has changed or gone, since the next pass classifies it again.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// replace deletes the NodeClaim last, so that a failure on the way is retried by the next pass.
func (c *Controller) replace(ctx context.Context, v rules.Verdict) error {
	if v.Node != nil {
		if err := c.Deleter.MarkOutOfService(ctx, v.Node.DeepCopy()); err != nil {
			return err
		}
	}
	// The pods are dead already, so no disruption budget or volume is worth waiting for.
	if err := retry.RetryOnConflict(instance.UntilCached, func() error {
		claim := &karpv1.NodeClaim{}
		if err := c.Live.Get(ctx, client.ObjectKeyFromObject(v.Claim), claim); err != nil {
			return err
		}
		return nodeclaimutils.TightenTerminationTimestampAnnotation(ctx, c.Kube, claim, c.Clock.Now())
	}); err != nil {
		return err
	}
	if v.Spot() && v.Reason == rules.ServerStopped {
		scope := availability.Scope{
			Source: availability.SourceRefusal,
			Plan:   v.Claim.Labels[corev1.LabelInstanceTypeStable],
			Zone:   v.Claim.Labels[corev1.LabelTopologyZone],
		}
		// A scope without a plan would block every server.
		if scope.Plan != "" {
			c.Availability.Strike(availability.Block{Scope: scope, Kind: upcloud.KindSoldOut, Cause: "UpCloud reclaimed a spot server"})
		}
	}
	if err := departure.Delete(ctx, c.Kube, v.Claim, "its server was no longer running ("+string(v.Reason)+")"); err != nil {
		return err
	}
	metrics.Interruptions.WithLabelValues(string(v.Reason), v.Claim.Labels[karpv1.CapacityTypeLabelKey]).Inc()
	log.FromContext(ctx).Info("replacing interrupted node", "NodeClaim", v.Claim.Name, "provider-id", v.Claim.Status.ProviderID,
		"plan", v.Claim.Labels[corev1.LabelInstanceTypeStable], "zone", v.Claim.Labels[corev1.LabelTopologyZone], "reason", v.Reason)
	c.warn(v.Claim, string(v.Reason), "The server is no longer running, so the NodeClaim is deleted and its pods are placed elsewhere")
	return nil
}

// removeClaim deletes a NodeClaim whose server runs but is of no use.
func (c *Controller) removeClaim(ctx context.Context, v rules.Verdict) error {
	if err := departure.Delete(ctx, c.Kube, v.Claim, "its server ran, but gave no usable Node ("+string(v.Reason)+")"); err != nil {
		return err
	}
	if v.Reason == rules.NodeLost {
		c.report.removed(ctx, v)
		c.warn(v.Claim, string(v.Reason), "The Node is gone and has not registered again, so the NodeClaim and its server are deleted")
		return nil
	}
	initialized := lo.FromPtr(v.Claim.DeepCopy().StatusConditions().Get(karpv1.ConditionTypeInitialized))
	message := fmt.Sprintf("The node has not initialised in time and runs no workload, so it is deleted: %s. "+
		"If it needs longer, raise settings.initializationTimeout", initialized.Message)
	log.FromContext(ctx).Info(message, "NodeClaim", v.Claim.Name)
	c.warn(v.Claim, string(v.Reason), message)
	return nil
}

// park parks or unparks a NodeClaim, and records the reason on it. The Node is annotated first, because Karpenter core
// reads the protection from the Node.
func (c *Controller) park(ctx context.Context, v rules.Verdict) error {
	if v.Node != nil {
		if err := retry.RetryOnConflict(instance.UntilCached, func() error {
			node := &corev1.Node{}
			if err := c.Kube.Get(ctx, client.ObjectKeyFromObject(v.Node), node); err != nil {
				return err
			}
			return protection.Park(ctx, c.Kube, node, v.Action == rules.Park)
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if v.Action == rules.Park && v.Claim.Annotations[v1alpha1.AnnotationInterruptionHeld] != string(v.Reason) {
		message := fmt.Sprintf("The server is not running, and is kept because %s. Start it, or delete the NodeClaim to replace it",
			v.Reason)
		log.FromContext(ctx).Info(message, "NodeClaim", v.Claim.Name, "provider-id", v.Claim.Status.ProviderID)
		c.warn(v.Claim, "InterruptionHeld", message)
	}
	return c.annotate(ctx, v.Claim, v1alpha1.AnnotationInterruptionHeld, string(v.Reason))
}

// readmit has core register a new Node as it did the first, which gives it its labels, taints and finalizer.
func (c *Controller) readmit(ctx context.Context, v rules.Verdict) error {
	if v.Rejoined() {
		claim := v.Claim.DeepCopy()
		for _, condition := range []string{karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
			claim.StatusConditions().SetUnknownWithReason(condition, "NodeRejoined", "The kubelet has registered a new Node")
		}
		log.FromContext(ctx).Info("registering a node again", "NodeClaim", claim.Name, "Node", v.Node.Name)
		// The next pass removes the quarantine annotation. Doing it here would conflict with Karpenter core's update of
		// the NodeClaim.
		return c.Kube.Status().Patch(ctx, claim, client.MergeFromWithOptions(v.Claim, client.MergeFromWithOptimisticLock{}))
	}
	return c.annotate(ctx, v.Claim, v1alpha1.AnnotationQuarantined, "")
}

// annotate sets an annotation on a NodeClaim, or removes it if the value is "".
func (c *Controller) annotate(ctx context.Context, stored *karpv1.NodeClaim, key, value string) error {
	if value == "" {
		return nodeclaim.Annotate(ctx, c.Kube, stored.DeepCopy(), nil, key)
	}
	return nodeclaim.Annotate(ctx, c.Kube, stored.DeepCopy(), map[string]string{key: value})
}

func (c *Controller) delete(ctx context.Context, object client.Object) error {
	return c.Kube.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
}

func (c *Controller) warn(claim *karpv1.NodeClaim, reason, message string) {
	c.Recorder.Publish(events.Event{
		InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		DedupeValues: []string{string(claim.UID), message},
	})
}
