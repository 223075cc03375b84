package live

import (
	"context"
	"fmt"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// hourMargin is how long a server lives on each side of a full hour. It also allows for a clock that is a little off.
	hourMargin = 5 * time.Minute
	// spanLimit is the longest that spanHour waits.
	spanLimit = time.Hour + 2*hourMargin
)

// span is two servers that are gone. The first lived for some minutes over a full hour, so it is billed for one hour if
// hours count from creation, and for two by the clock. The billing summary may show the second of those late, so its
// count is final only once the witness, which was created afterwards, shows too.
type span struct {
	server, witness string
	began, ended    time.Time
}

// asksHour is false if the run would not wait long enough for a charge to show.
func (r *run) asksHour() bool { return r.BillWait >= time.Hour }

// spanHour buys and removes the servers of a span, one at a time. It returns nil if the question stays open.
func (r *run) spanHour(ctx context.Context, first *first) (*span, error) {
	if !r.asksHour() {
		r.unsettled(qHour, reason("it takes a wait of at least an hour for the bill"))
		return nil, nil
	}
	// Nothing is bought for a bill that the token cannot read.
	if _, err := r.charge(ctx, first.disk, r.Clock.Now()); err != nil && !upcloud.KindOf(err).Temporary() {
		r.unsettled(qHour, err)
		return nil, ctx.Err()
	}
	fullHour := r.Clock.Now().Add(hourMargin).Truncate(time.Hour).Add(time.Hour)
	r.say("Waiting to keep a server over %s UTC. Ctrl-C keeps the answers so far.", fullHour.UTC().Format("15:04"))
	r.sleepUntil(ctx, fullHour.Add(-hourMargin))

	s := &span{began: r.Clock.Now()}
	made, err := r.createPatiently(ctx, r.quote.overHour, "")
	if err == nil && fullHour.Sub(r.Clock.Now()) < hourMargin/2 {
		err = reason("the server was created too late for the full hour")
	}
	if err != nil {
		r.unsettled(qHour, err)
		return nil, r.remove(ctx, made)
	}
	r.sleepUntil(ctx, fullHour.Add(hourMargin))
	if err := r.remove(ctx, made); err != nil {
		return nil, err
	}
	s.server, s.ended = made.server, r.Clock.Now()

	witness, err := r.createPatiently(ctx, r.quote.afterHour, "")
	if err == nil {
		err = r.awaitState(ctx, witness, upcloud.ServerStarted)
	}
	if err != nil {
		r.unsettled(qHour, err)
		return nil, r.remove(ctx, witness)
	}
	s.witness = witness.server
	return s, r.remove(ctx, witness)
}

func (r *run) askHour(ctx context.Context, s *span) {
	if _, err := r.awaitCharge(ctx, "the later server", s.witness, s.ended); err != nil {
		r.unsettled(qHour, err)
		return
	}
	charge, err := r.charge(ctx, s.server, s.began)
	life := s.ended.Sub(s.began)
	seen := fmt.Sprintf("the hours billed for a server that lived for %.0f minutes over a full hour were %d", life.Minutes(), charge.Hours)
	switch {
	case err != nil:
		r.unsettled(qHour, err)
	case life >= time.Hour:
		r.unsettled(qHour, reason("the server took more than an hour to remove"))
	case charge.Hours == 1:
		r.settle(qHour, "from its creation: %s", seen)
	case charge.Hours == 2:
		r.settle(qHour, "by the clock: %s", seen)
	default:
		r.unsettled(qHour, reason(seen+", which fits neither rule"))
	}
}

func (r *run) sleepUntil(ctx context.Context, end time.Time) {
	select {
	case <-ctx.Done():
	case <-r.Clock.After(end.Sub(r.Clock.Now())):
	}
}
