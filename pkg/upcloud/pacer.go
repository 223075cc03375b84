package upcloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// UpCloud documents no rate limit. These let a hundred launches start at once.
	requestsPerSecond = 25
	requestBurst      = 100

	failuresBeforeBackoff = 4
	firstBackoff          = 500 * time.Millisecond
	maxBackoff            = 5 * time.Second
	// maxOutagePause caps the Retry-After of a 5xx on an endpoint that nodes depend on, as the outage may end sooner.
	maxOutagePause = time.Minute
	// maxAccountPause caps the pause of all calls that follows a 429 from two endpoints. After it, only the endpoints
	// that got a 429 stay paused.
	maxAccountPause = 30 * time.Second
	// An optional endpoint that hangs is left alone for hangPause, so that its callers do not each wait for it.
	hangPause = 30 * time.Second
)

// scope is the calls that a pause holds back. With no path it is a whole endpoint, and with no operation the account.
type scope struct{ operation, path string }

func (c call) scope() scope {
	path, _, _ := strings.Cut(c.path, "?")
	return scope{operation: c.operation, path: path}
}

// streak is an endpoint's failures in a row.
type streak struct {
	failures int
	// scope is the one resource that failed, or the endpoint once a second has.
	scope scope
}

// pacer spaces out all calls of one client, and holds back those that are likely to fail.
type pacer struct {
	limiter *rate.Limiter

	mu      sync.Mutex
	pauses  map[scope]time.Time
	streaks map[string]streak
	// limited is the operation that last got a 429, if no call has had a real answer since.
	limited string
	// failing is the latest of an unbroken run of failures that began at failingSince.
	failing      *Error
	failingSince time.Time
}

func newPacer() *pacer {
	return &pacer{limiter: rate.NewLimiter(requestsPerSecond, requestBurst), pauses: map[scope]time.Time{}, streaks: map[string]streak{}}
}

// wait returns when the call may be sent. An optional call does not wait out a pause.
func (p *pacer) wait(ctx context.Context, request call, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, max(timeout, 2*maxBackoff))
	defer cancel()
	deadline, _ := ctx.Deadline()
	for reserved := false; ; reserved = true {
		for pause := p.remaining(request); pause > 0; pause = p.remaining(request) {
			mayWait := !request.optional && pause <= time.Until(deadline)
			if !mayWait || sleep(ctx, pause+jitter(min(pause/4, time.Second))) != nil {
				return fmt.Errorf("backing off for another %s", pause.Round(time.Second))
			}
		}
		// A pause may have begun during the wait for the limiter, hence the second round.
		if reserved {
			return nil
		}
		if p.limiter.Wait(ctx) != nil {
			return errors.New("gave up waiting for the client's rate limit")
		}
	}
}

func (p *pacer) remaining(request call) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	var longest time.Duration
	for _, s := range []scope{{}, {operation: request.operation}, request.scope()} {
		longest = max(longest, time.Until(p.pauses[s]))
	}
	return longest
}

// outcome is how a call that was sent ended.
type outcome struct {
	err error
	// timedOut means that the client's own timeout ended the call, and callerGaveUp that the caller's context did.
	timedOut, callerGaveUp bool
}

// record updates the pauses and the failure streaks with the outcome of a call that was sent.
func (p *pacer) record(request call, result outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	failure := AsError(result.err)
	overloaded := failure.Kind.Temporary() && (failure.Status == 0 || isRetryable(failure.Status))
	if overloaded && !result.callerGaveUp {
		p.backOff(request, failure, result.timedOut)
	}
	if !overloaded {
		p.limited = ""
		delete(p.streaks, request.operation)
	}
	switch {
	case !overloaded && failure.Kind != KindUnauthorized:
		p.failing = nil
	case !request.optional:
		if p.failing == nil {
			p.failingSince = time.Now()
		}
		p.failing = &Error{
			Operation: failure.Operation, Kind: failure.Kind, Status: failure.Status, Code: failure.Code, Message: failure.Message,
		}
	}
}

// backOff pauses the narrowest scope that explains the failures so far: one resource, its endpoint, or the account.
func (p *pacer) backOff(request call, failure *Error, timedOut bool) {
	limited := failure.Status == http.StatusTooManyRequests
	s := p.streaks[request.operation]
	if limited || (s.failures > 0 && s.scope != request.scope()) {
		s.scope = scope{operation: request.operation}
	} else {
		s.scope = request.scope()
	}
	s.failures++
	if limited {
		s.failures = max(s.failures, failuresBeforeBackoff)
	}
	p.streaks[request.operation] = s

	pause := failure.RetryAfter
	if s.failures >= failuresBeforeBackoff {
		doublings := min(s.failures-failuresBeforeBackoff, 8)
		pause = max(pause, jitter(min(firstBackoff<<doublings, maxBackoff)))
	}
	switch {
	case request.optional && timedOut:
		pause = hangPause
	case request.optional:
	case !limited:
		pause = min(pause, maxOutagePause)
		if s.scope != request.scope() {
			// Two servers that keep failing must not hold back the calls about all others for long.
			p.pause(request.scope(), pause)
			pause = min(pause, maxBackoff)
		}
	default:
		if p.limited != "" && p.limited != request.operation {
			p.pause(scope{}, min(pause, maxAccountPause))
		}
		p.limited = request.operation
	}
	p.pause(s.scope, pause)
}

func (p *pacer) pause(s scope, d time.Duration) {
	now := time.Now()
	maps.DeleteFunc(p.pauses, func(_ scope, until time.Time) bool { return until.Before(now) })
	if until := now.Add(d); until.After(p.pauses[s]) {
		p.pauses[s] = until
	}
}

func (p *pacer) trouble() (*Error, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failing, time.Since(p.failingSince)
}

// jitter returns between half of d and all of it.
func jitter(d time.Duration) time.Duration {
	return d/2 + rand.N(d/2+1) //nolint:gosec // spreads load, guards nothing
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
