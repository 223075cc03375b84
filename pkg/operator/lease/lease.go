// Package lease keeps a replica that may no longer lead from changing anything.
//
// Leader election alone does not. A leader that was paused past its lease works on for ten seconds after it resumes,
// from what it had cached, while the new leader works too.
package lease

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/clock"
)

const awaitPoll = 100 * time.Millisecond

var errInterrupted = errors.New("another replica may have led since this one did, so this one must restart")

// Tenure knows until when no other replica can lead. It learns that from the renewals that leader election makes
// anyway, so asking it costs no call.
type Tenure struct {
	clock clock.PassiveClock

	mu sync.Mutex
	// acquired is when this replica became the leader, as the Lease records it.
	acquired time.Time
	until    time.Time
}

// NewTenure returns a Tenure that is not held until Observe has seen the Lease written.
func NewTenure(clk clock.PassiveClock) *Tenure { return &Tenure{clock: clk} }

// Held reports whether this replica is certain to be the leader.
func (t *Tenure) Held() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back, so both count.
	return now.Before(t.until) && now.Round(0).Before(t.until.Round(0))
}

// Await returns once the lease is held. The wait is short, as a leader that cannot renew its lease exits.
func (t *Tenure) Await(ctx context.Context) error {
	for !t.Held() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(awaitPoll):
		}
	}
	return nil
}

// Guard wraps a transport to Kubernetes, so that each write waits until the lease is held.
func (t *Tenure) Guard(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method != http.MethodGet {
			if err := t.Await(request.Context()); err != nil {
				return refuse(request, err)
			}
		}
		return next.RoundTrip(request)
	})
}

// Observe wraps the transport of leader election, which no other client may share.
func (t *Tenure) Observe(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method != http.MethodPost && request.Method != http.MethodPut {
			return next.RoundTrip(request)
		}
		spec, err := leaseIn(request)
		if err == nil {
			err = t.admit(spec)
		}
		if err != nil {
			return refuse(request, err)
		}
		// The answer may be read after a pause, so the time counts from before the request.
		sent := t.clock.Now()
		response, err := next.RoundTrip(request)
		if err == nil && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusCreated) {
			t.extend(spec, sent)
		}
		return response, err
	})
}

// admit checks a write of the Lease before it is sent, and refuses to acquire the lease a second time. Leader election
// would do that without a restart, and this replica would not know what another leader had bought in between.
func (t *Tenure) admit(spec coordinationv1.LeaseSpec) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case released(spec):
		t.until = time.Time{}
	case !t.acquired.IsZero() && !t.acquired.Equal(lo.FromPtr(spec.AcquireTime).Time):
		t.until = time.Time{}
		return errInterrupted
	}
	return nil
}

// extend records a renewal. The last third of the lease is left for the requests that are on their way.
func (t *Tenure) extend(spec coordinationv1.LeaseSpec, sent time.Time) {
	if released(spec) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	duration := time.Duration(lo.FromPtr(spec.LeaseDurationSeconds)) * time.Second
	t.acquired = lo.FromPtr(spec.AcquireTime).Time
	t.until = sent.Add(duration * 2 / 3)
}

func released(spec coordinationv1.LeaseSpec) bool { return lo.FromPtr(spec.HolderIdentity) == "" }

func leaseIn(request *http.Request) (coordinationv1.LeaseSpec, error) {
	if request.GetBody == nil {
		return coordinationv1.LeaseSpec{}, errors.New("the Lease cannot be read from the request that writes it")
	}
	body, err := request.GetBody()
	if err != nil {
		return coordinationv1.LeaseSpec{}, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return coordinationv1.LeaseSpec{}, err
	}
	lease := &coordinationv1.Lease{}
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, lease); err != nil {
		return coordinationv1.LeaseSpec{}, fmt.Errorf("decoding the Lease, %w", err)
	}
	return lease.Spec, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// refuse closes the body, as every transport must.
func refuse(request *http.Request, err error) (*http.Response, error) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, err
}
