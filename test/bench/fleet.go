package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	podsPerNode   = 10
	restartWindow = 130 * time.Second
	// realGrace is the default of Kubernetes. It gives a Lease a kubelet's pace, on which noticing a dead server depends.
	realGrace = 50 * time.Second
	// largestFollowed is the largest fleet whose heartbeats two cores can carry beside the controller. A larger one gets
	// few heartbeats, and is only launched and restarted.
	largestFollowed = 300
)

// fleet follows a pool from pending pods, through a restart of the controller, to its removal.
type fleet struct {
	nodes int
	// lean turns off core's metrics of each pod, Node and NodePool, to show what they cost.
	lean bool
}

func (f fleet) measure(ctx context.Context) ([]row, error) {
	env := map[string]string{"ENABLE_PROFILING": "true", "DISABLE_CLUSTER_STATE_OBSERVABILITY": strconv.FormatBool(f.lean)}
	options := cluster.BedOptions{Account: simulator.Config{Delays: simulator.RealDelays()}, Env: env}
	steps := []func(context.Context, rig) ([]row, error){f.launch, f.restart}
	if f.nodes <= largestFollowed {
		options.NodeGracePeriod = realGrace
		steps = append(steps, f.interrupt, f.terminate)
	} else {
		options.SyncInterval = 2 * time.Second
		// The manual asks for a higher limit at this size.
		options.Set = []string{"resources.limits.memory=2Gi"}
	}
	return withRig(ctx, options, func(r rig) (rows []row, _ error) {
		if err := r.addClass(ctx, "fleet", fmt.Sprintf("%s, usePaidHour: true, kubelet: {maxPods: %d}", ubuntu, podsPerNode)); err != nil {
			return nil, err
		}
		if err := r.addPool(ctx, "fleet", onePlan, "consolidateAfter: 0s"); err != nil {
			return nil, err
		}
		for _, step := range steps {
			more, err := step(ctx, r)
			log.Printf("fleet of %d, load average %s: %v", f.nodes, loadAverage(), more)
			if rows = append(rows, more...); err != nil {
				return rows, err
			}
		}
		return rows, nil
	})
}

func (f fleet) launch(ctx context.Context, r rig) ([]row, error) {
	r.Simulator.ResetCalls()
	// Ten of these fill the plan's two cores, whatever the simulated kubelet makes of maxPods.
	if err := r.run(ctx, replicaSet("fleet", "fleet", "185m", f.nodes*podsPerNode), time.Hour); err != nil {
		return nil, err
	}
	calls := r.callsEach("API calls for each launch", len(r.Simulator.Launched()), lo.Ternary(f.nodes == 100, 1.2, 0))
	memory, err := f.memory(ctx, r, "launching")
	return append([]row{calls}, memory...), err
}

func (f fleet) restart(ctx context.Context, r rig) ([]row, error) {
	changes := len(r.Simulator.Changes())
	stopped := r.stop(ctx)
	count, calls, err := r.start(ctx)
	if err != nil {
		return []row{stopped}, err
	}
	paging := lo.CountBy(r.Simulator.Calls(), func(call simulator.Call) bool { return cmp.Or(call.Query.Get("offset"), "0") != "0" })
	called := row{
		what:   fmt.Sprintf("API calls in 130 s after a restart, %d nodes", len(r.Simulator.Servers())),
		result: fmt.Sprintf("%d, of which %d for further pages (%s)", count, paging, calls),
		target: "40 at most, but for further pages",
		met:    count-paging <= 40,
	}
	if f.nodes == 100 {
		called.target, called.met = "40 at most", count <= 40
	}
	// Memory has not peaked until the controller has read the whole fleet.
	if err := r.awaitSynced(ctx); err != nil {
		return []row{stopped, called}, err
	}
	changes = len(r.Simulator.Changes()) - changes
	changed := row{"changes to servers and disks in the restart", strconv.Itoa(changes), "none", changes == 0}
	memory, err := f.memory(ctx, r, "after a restart")
	return append([]row{stopped, called, changed}, memory...), err
}

// awaitSynced scrapes rarely, since a scrape has several series for each pod.
func (r rig) awaitSynced(ctx context.Context) error {
	return await(ctx, "core's view of the cluster to be complete", 15*time.Minute, func() (bool, error) {
		metrics, err := r.Controller.Metrics(ctx)
		if metrics.Sum("karpenter_cluster_state_synced", nil) == 1 {
			return true, nil
		}
		return false, errors.Join(err, sleep(ctx, 15*time.Second))
	})
}

// interrupt times a stopped server until its replacement is ordered.
func (f fleet) interrupt(ctx context.Context, r rig) ([]row, error) {
	launched, began := len(r.Simulator.Launched()), time.Now()
	victim := r.Simulator.Servers()[0]
	if err := r.Simulator.StopServer(victim.UUID); err != nil {
		return nil, err
	}
	var noticed time.Duration
	err := wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		claim := &karpv1.NodeClaim{}
		err := r.Client.Get(ctx, client.ObjectKey{Name: victim.Labels[v1alpha1.ServerLabelNodeClaim]}, claim)
		deleted := apierrors.IsNotFound(err) || !claim.DeletionTimestamp.IsZero()
		if noticed == 0 && deleted {
			noticed = time.Since(began).Round(time.Second)
		}
		return noticed > 0 && len(r.Simulator.Launched()) > launched, client.IgnoreNotFound(err)
	})
	result := fmt.Sprintf("%s, and its replacement ordered after %s", noticed, time.Since(began).Round(time.Second))
	if err == nil {
		err = r.awaitClaims(ctx, f.nodes, karpv1.ConditionTypeInitialized, 10*time.Minute)
	}
	return []row{{fmt.Sprintf("a stopped server's claim deleted, %d nodes", f.nodes), result, "30 s at most", noticed <= 30*time.Second}}, err
}

func (f fleet) terminate(ctx context.Context, r rig) ([]row, error) {
	servers := len(r.Simulator.Servers())
	r.Simulator.ResetCalls()
	if err := r.Client.DeleteAllOf(ctx, &karpv1.NodePool{}); err != nil {
		return nil, err
	}
	if err := r.awaitClaims(ctx, 0, karpv1.ConditionTypeLaunched, 15*time.Minute); err != nil {
		return nil, err
	}
	if len(r.Simulator.Servers())+len(r.Simulator.Disks()) > 0 {
		return nil, errors.New("a server or disk outlived its claim")
	}
	calls := r.callsEach("API calls for each termination", servers, 5)
	memory, err := f.memory(ctx, r, "terminating")
	return append([]row{calls}, memory...), err
}

// stop kills a controller that outlasts its grace period, as the kubelet would. That is a result, and ends no run.
func (r rig) stop(ctx context.Context) row {
	began := time.Now()
	err := r.Controller.Terminate(ctx)
	result := time.Since(began).Round(100 * time.Millisecond).String()
	if err != nil {
		log.Printf("stopping the controller: %v", err)
		r.Controller.Kill()
		result = "no clean exit"
	}
	return row{"time to stop on SIGTERM", result, "30 s at most", err == nil}
}

// start counts the calls of a new controller's first 130 s.
func (r rig) start(ctx context.Context) (int, string, error) {
	r.Simulator.ResetCalls()
	began := time.Now()
	if err := r.Controller.Restart(ctx); err != nil {
		return 0, "", err
	}
	err := sleep(ctx, restartWindow-time.Since(began))
	count, calls := r.calls()
	return count, calls, err
}

// callsEach has no target if most is zero.
func (r rig) callsEach(what string, servers int, most float64) row {
	count, calls := r.calls()
	each := float64(count) / float64(servers)
	return row{fmt.Sprintf("%s, %d at once", what, servers), fmt.Sprintf("%.2f (%s)", each, calls), lo.Ternary(most > 0, fmt.Sprint(most, " at most"), ""), each <= most}
}
