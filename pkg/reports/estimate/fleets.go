package estimate

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// batchPods is the most pods that are planned at once for a fleet that is only a bound. Core's scheduler takes time by the square
// of their number.
const batchPods = 1000

// fleets are the purchases that a report compares.
type fleets struct {
	// withJobs is ours if there is no Job.
	ours, plain, withJobs *buyer
	// unlimited is nil if no quota or limit applies, and least and most if there is no autoscaler, or too many pods.
	unlimited, least, most *buyer
	// before is the cluster before any purchase.
	before *packing.Snapshot
}

// buyFleets plans side by side, on no more than a few cores, as each plan holds copies of all pods.
func (e *estimator) buyFleets(ctx context.Context) (*fleets, error) {
	const mostWorkers = 4
	ctx, world, err := dryrun.New(ctx, memclient.Of(e.objects), e.Config.Config)
	if err != nil {
		return nil, err
	}
	f := &fleets{}
	if f.before, err = world.Snapshot(ctx); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostWorkers))
	buy := func(into **buyer, pods []*corev1.Pod, request packing.Request) {
		batches := 1
		if into == &f.least || into == &f.most || into == &f.unlimited {
			batches += len(pods) / batchPods
		}
		group.Go(func() (err error) {
			*into, err = e.buyPods(ctx, slices.Concat(pods, e.placeholders), request, batches)
			return err
		})
	}
	always, usual := e.always(), packing.Request{PodsWait: true}
	buy(&f.ours, always, usual)
	buy(&f.plain, always, packing.Request{Packing: packing.PackNone, Ignore: packing.Ignore{Caps: true}})
	if most, fits := e.scaled(func(s scale) int { return s.most }); fits && e.scaledWorkloads() > 0 {
		buy(&f.most, most, usual)
	}
	if f.before.Limited() {
		buy(&f.unlimited, always, packing.Request{PodsWait: true, Ignore: packing.Ignore{Limits: true, Quotas: true}})
	}
	if len(e.passing) > 0 {
		buy(&f.withJobs, e.pods, usual)
	}
	least, fits := e.scaled(func(s scale) int { return s.least })
	atMinimum := fits && lo.ElementsMatch(least, always)
	if fits && !atMinimum {
		buy(&f.least, least, usual)
	}
	err = group.Wait()
	if f.withJobs = cmp.Or(f.withJobs, f.ours); atMinimum {
		f.least = f.ours
	}
	return f, err
}
