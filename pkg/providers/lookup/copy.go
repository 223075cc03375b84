package lookup

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Copy keeps a list that is reloaded in the background, such as the plans, so that no single failed or wrong answer
// changes it. Its zero value has loaded nothing.
type Copy[T any] struct {
	State
	current atomic.Pointer[T]
}

// State is the loading status of a Copy.
type State struct {
	changedAt atomic.Pointer[time.Time]
	failure   atomic.Pointer[error]
	stale     atomic.Bool
}

// Get returns nil before the first load. The pointer changes only when the content does.
func (c *Copy[T]) Get() *T { return c.current.Load() }

// Refresh calls fetch, and accepts a changed answer only if a second call repeats it. If those two differ, the third
// answer is used. An unchanged answer takes one call.
func (c *Copy[T]) Refresh(ctx context.Context, fetch func(context.Context) (*T, error)) error {
	c.stale.Store(false)
	var previous *T
	for answers := 1; ; answers++ {
		answer, err := fetch(ctx)
		switch {
		case err != nil:
			c.fail(err)
			return err
		case reflect.DeepEqual(answer, c.Get()):
			return nil
		case answers == 3 || reflect.DeepEqual(answer, previous):
			c.current.Store(answer)
			c.changedAt.Store(new(time.Now()))
			return nil
		}
		previous = answer
	}
}

// fail records a failure. A call that the client throttled without sending it does not overwrite an earlier failure,
// because UpCloud's own error explains more.
func (s *State) fail(err error) {
	failure := upcloud.AsError(err)
	heldBack := failure.Kind == upcloud.KindThrottled && failure.Unsent
	if s.failure.Load() == nil || !heldBack {
		s.failure.Store(&err)
	}
}

// Loaded reports whether there is an answer.
func (s *State) Loaded() bool { return s.changedAt.Load() != nil }

// Failure says why there is no answer. It is nil once there is one, and until a load has failed.
func (s *State) Failure() error {
	if s.Loaded() {
		return nil
	}
	return lo.FromPtr(s.failure.Load())
}

// Age is how long the answer has been the same.
func (s *State) Age() time.Duration { return time.Since(lo.FromPtr(s.changedAt.Load())) }

// MarkStale notes that the answer lacks something that a caller needs, and so may be out of date.
func (s *State) MarkStale() { s.stale.Store(true) }

// Stale reports whether MarkStale was called since the last Refresh.
func (s *State) Stale() bool { return s.stale.Load() }
