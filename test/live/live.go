// Package live is a test for a real UpCloud account. It takes servers through their life with the product's own
// client, and on the way puts to UpCloud the questions that its documentation leaves open.
package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// probeLimit and cleanUpLimit bound a run, besides its waits for the bill, and so its cost.
	probeLimit   = 70 * time.Minute
	cleanUpLimit = 35 * time.Minute
	// callTimeout is longer than the controller's, as a creation that times out has to be searched for.
	callTimeout = time.Minute
	// runLabel is on every server that a run creates.
	runLabel = "karpenter_live_test"
)

// Config names the account. Nothing is taken from the environment.
type Config struct {
	Token string
	// BaseURL replaces the real API's address.
	BaseURL  string
	Zone     string
	Progress io.Writer
	// Approve is shown the quote before anything is created. An error ends the run.
	Approve func(context.Context, *Quote) error

	// Dial connects to a server's public address. If it is nil, the questions that need it stay open.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Guest sets up the script that Dial reaches.
	Guest Guest

	// BillWait is how long after its creation a server or a disk may take to show in the billing summary.
	BillWait time.Duration
	// Clock times the server's steps, and the waits for its script, the bill and a full hour. The default is the real one.
	Clock Clock
	// Patience bounds each other wait. The default is several times the longest known start or stop.
	Patience time.Duration
	// Poll is the pause between two looks at what is awaited, by default a second.
	Poll time.Duration
}

// Clock lets a test skip the long waits, and measure the same times on any machine.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

type run struct {
	Config
	client *upcloud.Client
	raw    *rawClient
	// name starts each hostname and title, and is the value of runLabel.
	name    string
	account account
	quote   *Quote
	// sshKeys is empty unless UpCloud wants a key.
	sshKeys     []string
	rateLimited atomic.Bool
	// ended is not nil after an interrupt, or once time is up.
	ended func() error

	mu       sync.Mutex
	findings map[*question]Finding
	// made holds each creation that was not refused.
	made []*creation
}

// Run returns a report, even if it fails, unless it ends before the quote is approved. However it ends, it first deletes
// what it created, and its error names anything that is left.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	r, err := newRun(config)
	if err != nil {
		return nil, err
	}
	r.ended = ctx.Err
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	if err := r.Approve(ctx, r.quote); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, r.timeLimit(), reason("its time was up"))
	defer cancel()
	r.ended = ctx.Err
	// Deferred, so that a panic leaves nothing behind either.
	defer func() {
		outcome := "The run reached its end."
		if err != nil {
			outcome = "The run ended early: " + publishable(err) + "."
		}
		if left := r.cleanUp(context.WithoutCancel(ctx)); left != nil {
			err, outcome = errors.Join(err, left), outcome+" It could not delete all that it made."
		}
		report = r.report(outcome)
	}()
	err = r.askAll(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, reason("it was interrupted")
	}
	return nil, cmp.Or(context.Cause(ctx), err)
}

// timeLimit bounds a run, apart from its clean-up.
func (r *run) timeLimit() time.Duration {
	switch {
	case !r.asksHour():
		return probeLimit + r.BillWait
	case r.account.trial():
		// With one server at a time, the two waits for the bill do not overlap.
		return probeLimit + spanLimit + 2*r.BillWait
	default:
		return probeLimit + spanLimit + r.BillWait
	}
}

func newRun(config Config) (*run, error) {
	if config.Clock == nil {
		config.Clock = clock.RealClock{}
	}
	config.Patience, config.Poll = cmp.Or(config.Patience, 10*time.Minute), cmp.Or(config.Poll, time.Second)
	r := &run{Config: config, name: "karpenter-live-" + strings.ToLower(rand.Text()[:10]), findings: map[*question]Finding{}, raw: newRawClient(config)}
	var err error
	r.client, err = upcloud.NewClient(upcloud.Config{
		Credentials: upcloud.Credentials{Token: config.Token}, BaseURL: config.BaseURL, Timeout: callTimeout, UserAgent: "karpenter-provider-upcloud-live-test",
		Observe: func(operation string, kind upcloud.Kind, _ time.Duration) {
			// Creations have a separate throttle, which is not a rate limit, so buy checks their HTTP status itself.
			if kind == upcloud.KindThrottled && operation != "create server" {
				r.rateLimited.Store(true)
			}
		},
	})
	return r, err
}

// prepare reads the catalogue and the account, and builds the quote. It creates nothing.
func (r *run) prepare(ctx context.Context) error {
	r.say("Reading the catalogue.")
	prices, err := r.readPrices(ctx)
	if err != nil {
		return err
	}
	r.askAccount(ctx)
	if r.quote, err = r.newQuote(prices); err != nil {
		return err
	}
	return r.askCatalogue(ctx)
}

func (r *run) askAll(ctx context.Context) error {
	defer r.askRateLimit()
	server, err := r.askServer(ctx)
	if err != nil {
		return err
	}
	var overHour *span
	others := func(ctx context.Context, server *first) (err error) {
		if err = r.askPlans(ctx, server); err == nil {
			overHour, err = r.spanHour(ctx, server)
		}
		return err
	}
	// The first server stays while the others are tried, which shortens the wait for its bill.
	steps := []func(context.Context, *first) error{others, r.finishServer}
	if r.account.trial() {
		// A trial account has one server at a time.
		steps[0], steps[1] = steps[1], steps[0]
	}
	for _, step := range steps {
		if err := step(ctx, server); err != nil {
			return err
		}
	}
	if overHour != nil {
		r.askHour(ctx, overHour)
	}
	return nil
}

func (r *run) askRateLimit() {
	if r.rateLimited.Load() {
		r.settle(qRateLimit, "yes: a call got 429")
	} else {
		r.unsettled(qRateLimit, reason("no call got 429, and the run does not flood the API to find a limit"))
	}
}

func (r *run) say(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.Progress, format+"\n", args...)
}

// await repeats a step until it is done, through any failure that may pass.
func (r *run) await(ctx context.Context, what string, step func(context.Context) (bool, error)) error {
	return repeat(ctx, r.Patience, r.Poll, what, step)
}

func repeat(ctx context.Context, limit, pause time.Duration, what string, step func(context.Context) (bool, error)) error {
	return repeatOn(ctx, clock.RealClock{}, limit, pause, what, step)
}

func repeatOn(ctx context.Context, clk Clock, limit, pause time.Duration, what string, step func(context.Context) (bool, error)) error {
	for deadline := clk.Now().Add(limit); ; {
		done, err := step(ctx)
		kind := upcloud.KindOf(err)
		switch {
		case err == nil && done:
			return nil
		case err != nil && !kind.Temporary() && kind != upcloud.KindWrongState:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case ctx.Err() != nil || !clk.Now().Before(deadline):
			return errors.Join(reason(fmt.Sprintf("gave up waiting for %s, with a limit of %s", what, limit)), err)
		}
		select {
		case <-ctx.Done():
		case <-clk.After(min(pause, deadline.Sub(clk.Now()))):
		}
	}
}

// together runs a function for each item at once. It turns a panic into an error, so that the clean-up still runs.
func together[T any](items []T, do func(T) error) []error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					errs[i] = fmt.Errorf("panic: %v", value)
				}
			}()
			errs[i] = do(item)
		})
	}
	group.Wait()
	return errs
}
