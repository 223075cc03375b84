package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const (
	// batchPace shortens the simulator's delays. Core's own stay as they are.
	batchPace = 0.2
	// joinSpread is how far apart the servers of a batch may join, and driverDelay how long each then has no CSI driver.
	joinSpread, driverDelay = 12 * time.Second, 8 * time.Second
	// quietTime is enough for two rounds of consolidation, with their validation.
	quietTime = time.Minute
)

var joinSeed = flag.Int64("seed", 1, "Seed for the order in which the servers of packing-bill join.")

// liveFleet is the account at one moment.
type liveFleet struct {
	// cents is for an hour of every server, disk and address.
	cents float64
	plans map[string]int
	// launched includes the servers that have gone.
	launched int
}

// buyFor returns the fleet when the workload's last pod has started, and each node's time from Ready until its pods were bound.
func (r rig) buyFor(ctx context.Context, workload workloads.Workload) (liveFleet, []time.Duration, error) {
	r.Nodes.SetJoinSpread(joinSpread, *joinSeed)
	r.Nodes.SetDriverDelay(driverDelay)
	// A real cluster has a node for the controller. With none at all, kube-scheduler tries a pod only every 10 s.
	if err := r.Apply(ctx, "{apiVersion: v1, kind: Node, metadata: {name: system}, spec: {unschedulable: true}}"); err != nil {
		return liveFleet{}, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opened, err := r.watchOpenings(ctx)
	if err != nil {
		return liveFleet{}, nil, err
	}
	for i, group := range workload.Groups {
		if err := r.Client.Create(ctx, groupSet(fmt.Sprintf("group-%d", i), packingPool, group)); err != nil {
			return liveFleet{}, nil, err
		}
	}
	err = await(ctx, "every pod to run", 10*time.Minute, func() (bool, error) { return r.allRunning(ctx, workload) })
	return r.liveFleet(), opened.waits(), err
}

// settle returns the fleet once it has stopped changing.
func (r rig) settle(ctx context.Context, workload workloads.Workload) (liveFleet, error) {
	changed := time.Now()
	err := await(ctx, "the fleet to settle", 20*time.Minute, func() (bool, error) {
		for _, server := range r.Simulator.Launched() {
			changed = lo.Latest(changed, server.Created, server.Deleted)
		}
		changing := lo.SomeBy(r.Simulator.Servers(), func(s simulator.Server) bool { return s.State != simulator.StateStarted })
		if changing || time.Since(changed) < quietTime {
			return false, nil
		}
		return r.allRunning(ctx, workload)
	})
	return r.liveFleet(), err
}

func (r rig) allRunning(ctx context.Context, workload workloads.Workload) (bool, error) {
	sets := &appsv1.ReplicaSetList{}
	err := r.Client.List(ctx, sets)
	return lo.SumBy(sets.Items, func(set appsv1.ReplicaSet) int { return int(set.Status.ReadyReplicas) }) == workload.Pods(), err
}

// liveFleet takes prices from the simulator's bill, so that a mistake in the controller's prices shows in the result.
func (r rig) liveFleet() liveFleet {
	fleet := liveFleet{
		plans:    lo.CountValuesBy(r.Simulator.Servers(), func(server simulator.Server) string { return server.Plan }),
		launched: len(r.Simulator.Launched()),
	}
	// A charge that is still running ends at the moment when the bill is read.
	before := time.Now()
	for _, charge := range r.Simulator.Bill() {
		if !charge.To.Before(before) {
			fleet.cents += charge.Cents / float64(charge.Hours)
		}
	}
	return fleet
}
