package live

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// steadyTries is how many connections in a row must agree, so that a lost packet is not taken for a rule.
const steadyTries = 3

var admitAll = []upcloud.FirewallRule{{Direction: "in", Action: "accept"}, {Direction: "out", Action: "accept"}}

// askFirewall times how long firewall rules take to close a port and to open it again. The reopening confirms that the
// rule was what closed it.
func (r *run) askFirewall(ctx context.Context, uuid, address string) {
	r.say("Timing its firewall.")
	port := strconv.Itoa(int(r.Guest.Listen.Port()))
	closed := slices.Insert(slices.Clone(admitAll), 0, upcloud.FirewallRule{
		Direction: "in", Action: "drop", Family: "IPv4", Protocol: "tcp", DestinationPortStart: port, DestinationPortEnd: port,
	})
	// until returns the time from the rules' acceptance to the first connection that shows them.
	until := func(what string, rules []upcloud.FirewallRule, open bool) (took time.Duration, err error) {
		if err := r.setRules(ctx, uuid, rules); err != nil {
			return 0, err
		}
		began, streak := r.Clock.Now(), 0
		err = repeatOn(ctx, r.Clock, r.Patience, r.Poll, what, func(ctx context.Context) (bool, error) {
			if streak == 0 {
				took = rounded(r.Clock.Now().Sub(began))
			}
			if _, answered := r.greet(ctx, address); answered == open {
				streak++
			} else {
				streak = 0
			}
			return streak == steadyTries, nil
		})
		return took, err
	}
	var opening time.Duration
	closing, err := until("the port to close", closed, false)
	if err == nil {
		opening, err = until("the port to open again", admitAll, true)
	}
	if err != nil {
		r.unsettled(qFirewall, err)
	} else {
		r.settle(qFirewall, "%s to close a port, and %s to open it", closing, opening)
	}
}

func (r *run) setRules(ctx context.Context, uuid string, rules []upcloud.FirewallRule) error {
	return r.await(ctx, "the rules to be accepted", func(ctx context.Context) (bool, error) {
		return true, r.client.SetFirewallRules(ctx, uuid, rules)
	})
}
