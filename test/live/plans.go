package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const errNoPlan reason = "no small plan of that sort has a price in the zone, so its cost is not known"

// askPlans asks for servers that may be refused, and deletes each that is not before it goes on.
func (r *run) askPlans(ctx context.Context, server *first) error {
	r.say("Trying plans and tiers.")
	if err := r.askUnknownPlan(ctx); err != nil {
		return err
	}
	if r.quote.discontinued == nil {
		r.unsettled(qDiscontinued, errNoPlan)
	} else if err := r.try(ctx, qDiscontinued, r.quote.discontinued, upcloud.KindInvalid); err != nil {
		return err
	}
	if r.quote.unguarded != nil {
		if err := r.try(ctx, qTrialFirewall, r.quote.unguarded, upcloud.KindForbidden); err != nil {
			return err
		}
	}
	if err := r.askMoreUserData(ctx, server.userDataKiB); err != nil {
		return err
	}
	return r.askTiers(ctx)
}

func (r *run) try(ctx context.Context, q *question, o *order, refusal upcloud.Kind) error {
	made, err := r.createPatiently(ctx, o, "")
	r.accepted(q, err, refusal)
	return r.remove(ctx, made)
}

// askUnknownPlan sends one request, so that no wait for a throttle is timed with the refusal.
func (r *run) askUnknownPlan(ctx context.Context) error {
	began := time.Now()
	made, err := r.create(ctx, r.quote.unknownPlan, "")
	if kind := upcloud.KindOf(err); kind == upcloud.KindInvalid || kind == upcloud.KindNotFound {
		r.settle(qRefusalTime, "%s", rounded(time.Since(began)))
		r.accepted(qUnknownPlan, err, kind)
	} else {
		r.unsettled(qRefusalTime, reason("the request was not refused for its plan"))
		r.observed(qUnknownPlan, true, err)
	}
	return r.remove(ctx, made)
}

// attempt is the request for one plan with one tier.
type attempt struct {
	question *question
	order    *order
	made     *creation
	err      error
	// tier is what the disk was made with.
	tier string
}

// askTiers tries one tier at a time, as the smallest plans have quotas of their own.
func (r *run) askTiers(ctx context.Context) error {
	var all []*attempt
	r.unsettled(qCreationLimit, reason("no two creations were accepted together"))
	most := 1
	for _, tier := range tiers {
		var batch []*attempt
		for _, f := range r.quote.families {
			if f.orders[tier] == nil {
				r.unsettled(f.questions[tier], errNoPlan)
			} else {
				batch = append(batch, &attempt{question: f.questions[tier], order: f.orders[tier]})
			}
		}
		all = append(all, batch...)
		alone := batch
		if !r.account.trial() {
			if err := r.attemptTogether(ctx, batch, &most); err != nil {
				return err
			}
			alone = lo.Filter(batch, func(a *attempt, _ int) bool {
				return upcloud.KindOf(a.err) == upcloud.KindThrottled || upcloud.KindOf(a.err) == upcloud.KindQuota
			})
		}
		for _, a := range alone {
			a.made, a.err = r.createPatiently(ctx, a.order, "")
			if err := r.conclude(ctx, a); err != nil {
				return err
			}
		}
		for _, a := range all {
			r.judgeTier(a, all)
		}
	}
	return ctx.Err()
}

// attemptTogether also learns what it can of the limit on simultaneous creations. Once that is met, most is negative.
func (r *run) attemptTogether(ctx context.Context, batch []*attempt, most *int) error {
	if err := errors.Join(together(batch, func(a *attempt) error {
		a.made, a.err = r.create(ctx, a.order, "")
		return nil
	})...); err != nil {
		return err
	}
	accepted := lo.CountBy(batch, func(a *attempt) bool { return a.err == nil })
	refused, limited := lo.Find(batch, func(a *attempt) bool { return upcloud.AsError(a.err).Code == "SERVER_CREATING_LIMIT_REACHED" })
	switch {
	case limited:
		*most = -1
		r.settle(qCreationLimit, "%d, if the account made no others meanwhile; the next got %s", accepted, upcloud.AsError(refused.err).Summary())
	case *most > 0 && accepted > *most:
		*most = accepted
		r.unsettled(qCreationLimit, reason(fmt.Sprintf("%d were accepted together, and finding the limit takes more servers", accepted)))
	}
	return errors.Join(together(batch, func(a *attempt) error { return r.conclude(ctx, a) })...)
}

// conclude reads the disk of a server that was accepted, once it has started, and deletes both.
func (r *run) conclude(ctx context.Context, a *attempt) error {
	if a.err == nil {
		a.err = r.awaitState(ctx, a.made, upcloud.ServerStarted)
	}
	if a.err == nil {
		var disk upcloud.Storage
		disk, a.err = r.awaitOnline(ctx, a.made.disk)
		a.tier = disk.Tier
	}
	return r.remove(ctx, a.made)
}

// judgeTier blames the tier for a refusal only if the error code names it, or the plan launched with another tier.
func (r *run) judgeTier(a *attempt, all []*attempt) {
	failure := upcloud.AsError(a.err)
	launches := slices.ContainsFunc(all, func(other *attempt) bool { return other.order.plan == a.order.plan && other.err == nil })
	switch {
	case a.err == nil && a.tier == a.order.tier:
		r.settle(a.question, "yes (%s)", a.order.plan)
	case a.err == nil:
		r.settle(a.question, "no: the request was accepted, but the disk has the tier %q (%s)", a.tier, a.order.plan)
	case failure.Kind != upcloud.KindInvalid:
		r.unsettled(a.question, a.err)
	case launches || strings.Contains(failure.Code, "TIER"):
		r.settle(a.question, "no: %s (%s)", failure.Summary(), a.order.plan)
	default:
		r.unsettled(a.question, reason(fmt.Sprintf("%s launched with no tier, so %s may not be about the disk", a.order.plan, failure.Summary())))
	}
}
