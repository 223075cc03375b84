package instance

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
)

// warn logs a message and, if there is a NodeClaim, publishes it as an event.
func warn(ctx context.Context, recorder events.Recorder, claim *karpv1.NodeClaim, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	if claim != nil {
		recorder.Publish(events.Event{
			InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
			DedupeValues: []string{string(claim.UID), message},
		})
	}
}
