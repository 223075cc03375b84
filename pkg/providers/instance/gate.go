package instance

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	initialCap = 10
	gatePoll   = 5 * time.Millisecond
	// The cap rises by one each step while launches are waiting. Steps are long after a refusal, and then shorten.
	shortestStep = 20 * time.Millisecond
	longestStep  = 500 * time.Millisecond
	// The pause after a refusal doubles up to these. While creations are in flight, each one's end frees a place, so
	// probing can only find a higher limit. With none, probing is the only way to learn that a place is free.
	longestBusyPause = 8 * time.Second
	longestIdlePause = 4 * time.Second
)

// gate caps the creations in flight. UpCloud has a limit but does not say what it is, nor whether a creation counts
// until its answer or until the server has started, so the cap falls to what was accepted at each refusal and then
// probes upwards again.
type gate struct {
	// queue makes launches pass in the order they came.
	queue  chan struct{}
	jitter func(base time.Duration, maxFactor float64) time.Duration

	mu       sync.Mutex
	inFlight int
	limit    int
	// step is the time between two rises of the limit, and pause the time from the last refusal to the first rise.
	step, pause time.Duration
	raiseAt     time.Time
	closedUntil time.Time
}

func newGate() *gate {
	return &gate{queue: make(chan struct{}, 1), jitter: wait.Jitter, limit: initialCap, step: shortestStep}
}

// enter waits for a place, which leave must give back.
func (g *gate) enter(ctx context.Context) error {
	select {
	case g.queue <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-g.queue }()
	return wait.PollUntilContextCancel(ctx, gatePoll, true, func(context.Context) (bool, error) { return g.admit(time.Now()), nil })
}

func (g *gate) admit(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now.Before(g.closedUntil) {
		return false
	}
	if g.inFlight >= g.limit {
		if now.Before(g.raiseAt) {
			return false
		}
		if g.step < longestStep {
			g.pause = 0
		}
		g.limit++
		g.raiseAt = now.Add(g.step)
		g.step = max(g.step*4/5, shortestStep)
	}
	g.inFlight++
	return true
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inFlight--
}

// throttled lowers the limit after a refusal. The caller must have called leave.
func (g *gate) throttled(now time.Time, retryAfter time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = g.inFlight
	g.step = longestStep
	longestPause := longestBusyPause
	if g.inFlight == 0 {
		longestPause = longestIdlePause
	}
	g.pause = min(max(2*g.pause, longestStep), longestPause)
	g.raiseAt = now.Add(g.jitter(g.pause, 0.25))
	if until := now.Add(retryAfter); until.After(g.closedUntil) {
		g.closedUntil = until
	}
}
