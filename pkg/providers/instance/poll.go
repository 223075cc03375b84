package instance

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

// poll calls done every searchInterval until it returns true or an error. Running out of time is not an error.
func poll(ctx context.Context, clk clock.Clock, timeout time.Duration, done func() (bool, error)) error {
	deadline := clk.Now().Add(timeout)
	for {
		if finished, err := done(); finished || err != nil || !clk.Now().Before(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-clk.After(searchInterval):
		}
	}
}
