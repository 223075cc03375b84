// Package lookup keeps the answers of slow calls in memory. A Cache fetches when it is asked, and a Copy is reloaded in the
// background. Both can outlast an outage with their last good answer.
package lookup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patrickmn/go-cache"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// Callers that queued behind a failed fetch share its error rather than each waiting for their own.
	errorLifetime = time.Second
	idleLifetime  = 24 * time.Hour
)

// Cache holds the latest answer for each key.
type Cache[T any] struct {
	clock clock.PassiveClock
	fetch func(ctx context.Context, key string) (T, error)

	mu      sync.Mutex
	entries *cache.Cache
}

type entry[T any] struct {
	// lock is a channel, so that a caller's deadline also ends its wait behind a slow fetch.
	lock chan struct{}
	// latest is nil while no answer is known. It may be read without the lock.
	latest   atomic.Pointer[answer[T]]
	err      error
	failedAt time.Time
}

type answer[T any] struct {
	value T
	at    time.Time
}

// New returns a cache that gets its answers from fetch.
func New[T any](clk clock.PassiveClock, fetch func(ctx context.Context, key string) (T, error)) *Cache[T] {
	return &Cache[T]{clock: clk, fetch: fetch, entries: cache.New(idleLifetime, 0)}
}

// Get returns an answer that arrived at most maxAge ago. Concurrent callers share one fetch.
func (c *Cache[T]) Get(ctx context.Context, key string, maxAge time.Duration) (T, error) {
	value, _, err := c.get(ctx, key, maxAge)
	if err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

// LastGood is Get, but falls back to an older answer unless UpCloud says that the resource is gone.
func (c *Cache[T]) LastGood(ctx context.Context, key string, maxAge time.Duration) (T, error) {
	value, known, err := c.get(ctx, key, maxAge)
	if known {
		return value, nil
	}
	return value, err
}

// Recent is LastGood, but does not wait for another caller's fetch when the latest answer is young enough.
func (c *Cache[T]) Recent(ctx context.Context, key string, maxAge time.Duration) (T, error) {
	if value, ok := c.Peek(key, maxAge); ok {
		return value, nil
	}
	return c.LastGood(ctx, key, maxAge)
}

// Peek returns an answer that arrived at most maxAge ago, if there is one. It never fetches or waits.
func (c *Cache[T]) Peek(key string, maxAge time.Duration) (value T, ok bool) {
	if latest := c.entry(key).latest.Load(); latest != nil && c.clock.Since(latest.at) < maxAge {
		return latest.value, true
	}
	return value, false
}

func (c *Cache[T]) get(ctx context.Context, key string, maxAge time.Duration) (value T, known bool, err error) {
	asked := c.clock.Now()
	e := c.entry(key)
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return value, false, &upcloud.Error{
			Operation: "shared lookup", Kind: upcloud.KindUnavailable, Message: "gave up waiting for the answer", Unsent: true,
		}
	}
	if latest := e.latest.Load(); latest != nil && asked.Sub(latest.at) < maxAge {
		return latest.value, true, nil
	}
	justFailed := e.err != nil && asked.Sub(e.failedAt) < min(errorLifetime, maxAge)
	if !justFailed {
		c.refresh(ctx, key, e)
	}
	if latest := e.latest.Load(); latest != nil {
		return latest.value, true, e.err
	}
	return value, false, e.err
}

// refresh must be called with the entry's lock held.
func (c *Cache[T]) refresh(ctx context.Context, key string, e *entry[T]) {
	value, err := c.fetch(ctx, key)
	e.err = err
	if err == nil {
		e.latest.Store(&answer[T]{value: value, at: c.clock.Now()})
		return
	}
	e.failedAt = c.clock.Now()
	if upcloud.IsNotFound(err) {
		e.latest.Store(nil)
	}
}

func (c *Cache[T]) entry(key string) *entry[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, _ := c.entries.Get(key)
	e, ok := stored.(*entry[T])
	if !ok {
		c.entries.DeleteExpired()
		e = &entry[T]{lock: make(chan struct{}, 1)}
	}
	c.entries.SetDefault(key, e)
	return e
}
