package spend

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"
)

// Reasons of events.
const (
	ReasonReached    = "SpendCapReached"
	ReasonUnreadable = "SpendCapUnreadable"
)

// staticWait is how long a static pool counts as waiting after a refusal. It asks every second.
const staticWait = 10 * time.Second

// refusal is the latest time that a cap kept a static NodePool from getting a node.
type refusal struct {
	err *CapError
	at  time.Time
}

// Event returns a warning about the refusal, to publish on an object.
func (e *CapError) Event(object client.Object) events.Event {
	reason := ReasonReached
	if e.Budget.Cap.Err != nil {
		reason = ReasonUnreadable
	}
	return events.Event{
		InvolvedObject: object, Type: corev1.EventTypeWarning, Reason: reason, Message: e.Error(),
		DedupeValues: []string{string(object.GetUID()), e.Budget.Pool}, DedupeTimeout: 5 * time.Minute,
	}
}

// PodsWait records which pods the latest round of provisioning could not place because of a cap. It reports whether any
// of them was not waiting before.
func (l *Ledger) PodsWait(podErrors map[*corev1.Pod]error) (more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pods := map[types.UID]*CapError{}
	for pod, err := range podErrors {
		if refused, ok := errors.AsType[*CapError](err); ok {
			pods[pod.UID] = refused
			more = more || l.waitingPods[pod.UID] == nil
		}
	}
	l.waitingPods = pods
	return more
}

// StaticPoolWaits records that a cap has refused a static NodePool a node. It must be called on each refusal.
func (l *Ledger) StaticPoolWaits(refused *CapError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waitingPools[refused.Pool] = refusal{err: refused, at: l.config.Clock.Now()}
}

// WaitingPods returns the pods that the latest round of provisioning could not place because of a cap. The map must not
// be changed.
func (l *Ledger) WaitingPods() map[types.UID]*CapError {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waitingPods
}
