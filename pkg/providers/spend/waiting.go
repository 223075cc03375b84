package spend

import (
	"errors"
	"sync"
	"time"

	"github.com/samber/lo"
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

// waiting holds the pods and static NodePools that a spend cap keeps from getting a node.
type waiting struct {
	mu   sync.Mutex
	pods map[types.UID]*CapError
	// static has an entry for each static pool that lacks a node.
	static map[string]refusal
}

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
	l.waiting.mu.Lock()
	defer l.waiting.mu.Unlock()
	pods := map[types.UID]*CapError{}
	for pod, err := range podErrors {
		if refused, ok := errors.AsType[*CapError](err); ok {
			pods[pod.UID] = refused
			more = more || l.waiting.pods[pod.UID] == nil
		}
	}
	l.waiting.pods = pods
	return more
}

// StaticPoolWaits records that a cap has refused a static NodePool a node. It must be called on each refusal.
func (l *Ledger) StaticPoolWaits(refused *CapError) {
	l.waiting.mu.Lock()
	defer l.waiting.mu.Unlock()
	l.waiting.static = lo.Assign(l.waiting.static, map[string]refusal{refused.Pool: {err: refused, at: l.config.Clock.Now()}})
}

// waitingNow returns the pods and static NodePools that wait at a cap. The maps are never changed, so they can be read
// without the lock.
func (l *Ledger) waitingNow() (pods map[types.UID]*CapError, static map[string]refusal) {
	l.waiting.mu.Lock()
	defer l.waiting.mu.Unlock()
	isRecent := func(_ string, r refusal) bool { return l.config.Clock.Since(r.at) < staticWait }
	l.waiting.static = lo.PickBy(l.waiting.static, isRecent)
	return l.waiting.pods, l.waiting.static
}

// WaitingPods returns the pods that the latest round of provisioning could not place because of a cap. The map must not
// be changed.
func (l *Ledger) WaitingPods() map[types.UID]*CapError {
	pods, _ := l.waitingNow()
	return pods
}
