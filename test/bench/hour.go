package main

import (
	"context"
	"flag"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const joinTime = 30 * time.Second

// billingPeriod is the real time that a trace's hour takes.
var billingPeriod = flag.Duration("hour", 6*time.Minute, "Length of the billed hour in the traces. A longer one is distorted less by core's fixed delays.")

// shortened turns a trace's time into real time, and lengthened turns it back.
func shortened(d time.Duration) time.Duration {
	return time.Duration(float64(d) * billingPeriod.Hours())
}

func lengthened(d time.Duration) time.Duration {
	return time.Duration(float64(d) / billingPeriod.Hours())
}

func minutes(n int) time.Duration { return shortened(time.Duration(n) * time.Minute) }

// withShortHour is withRig with the billed hour shortened, and every delay that can be.
func withShortHour[T any](ctx context.Context, options cluster.BedOptions, use func(rig) (T, error)) (T, error) {
	delays := simulator.RealDelays().Scaled(billingPeriod.Hours())
	// The controller's timeout for a soft stop is in real seconds, so the simulator has to cut the stop short.
	delays.SoftStop = shortened(upcloud.StopTimeout)
	options.Account = simulator.Config{Hour: *billingPeriod, Delays: delays}
	options.Env = lo.Assign(map[string]string{
		"BILLING_HOUR": billingPeriod.String(), "BATCH_IDLE_DURATION": shortened(time.Second).String(), "BATCH_MAX_DURATION": shortened(10 * time.Second).String(),
	}, options.Env)
	return withRig(ctx, options, func(r rig) (T, error) {
		r.Nodes.SetJoinDelay(shortened(joinTime))
		return use(r)
	})
}
