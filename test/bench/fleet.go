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
	"k8s.io/apimachinery/pkg/util/wait"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	podsPerNode   = 10
	restartWindow = 130 * time.Second
	// realGrace is the default of Kubernetes. It gives a Lease a kubelet's pace, on which noticing a dead server depends.
	realGrace = 50 * time.Second
)

// fleet follows a pool from pending pods, through a restart of the controller, to its removal.
type fleet struct {
	nodes int
	// lean turns off core's metrics of each pod, Node and NodePool, to show what they cost.
	lean bool
}

func (f fleet) measure(ctx context.Context) ([]row, error) {
	env := map[string]string{"ENABLE_PROFILING": "true", "DISABLE_CLUSTER_STATE_OBSERVABILITY": strconv.FormatBool(f.lean)}
	options := cluster.BedOptions{Account: simulator.Config{Delays: simulator.RealDelays()}, NodeGracePeriod: realGrace, Env: env}
	return withRig(ctx, options, func(r rig) (rows []row, _ error) {
		if err := r.addClass(ctx, "fleet", fmt.Sprintf("%s, usePaidHour: true, kubelet: {maxPods: %d}", ubuntu, podsPerNode)); err != nil {
			return nil, err
		}
		if err := r.addPool(ctx, "fleet", onePlan, "consolidateAfter: 0s"); err != nil {
			return nil, err
		}
		steps := []func(context.Context, rig) ([]row, error){f.launch, f.restart, f.interrupt}
		if f.nodes <= 300 {
			steps = append(steps, f.terminate)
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
	if err := r.run(ctx, replicaSet("fleet", "fleet", "185m", f.nodes*podsPerNode), 30*time.Minute); err != nil {
		return nil, err
	}
	calls := r.callsEach("API calls for each launch", len(r.Simulator.Launched()), lo.Ternary(f.nodes == 100, 1.2, 0))
	memory, err := f.memory(ctx, r, "launching")
	return append([]row{calls}, memory...), err
}

func (f fleet) restart(ctx context.Context, r rig) ([]row, error) {
	count, calls, err := r.restart(ctx, func() error { return nil })
	if err != nil {
		return nil, err
	}
	memory, err := f.memory(ctx, r, "after a restart")
	paging := lo.CountBy(r.Simulator.Calls(), func(call simulator.Call) bool { return cmp.Or(call.Query.Get("offset"), "0") != "0" })
	return append([]row{{
		fmt.Sprintf("API calls in 130 s after a restart, %d nodes", len(r.Simulator.Servers())), fmt.Sprintf("%d, of which %d for further pages (%s)", count, paging, calls),
		lo.Ternary(f.nodes == 100, "40 at most", "40 at most, but for further pages"), count-lo.Ternary(f.nodes == 100, 0, paging) <= 40,
	}}, memory...), err
}

// interrupt times a stopped server until its replacement is ordered.
func (f fleet) interrupt(ctx context.Context, r rig) ([]row, error) {
	launched, began := len(r.Simulator.Launched()), time.Now()
	victim := r.Simulator.Servers()[0].UUID
	if err := r.Simulator.StopServer(victim); err != nil {
		return nil, err
	}
	var noticed time.Duration
	err := wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		metrics, err := r.Controller.Metrics(ctx)
		if noticed == 0 && metrics.Sum("karpenter_upcloud_interruptions_total", nil) > 0 {
			noticed = time.Since(began).Round(time.Second)
		}
		return noticed > 0 && len(r.Simulator.Launched()) > launched, err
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

// restart counts the calls of a new controller's first 130 s.
func (r rig) restart(ctx context.Context, whileDown func() error) (int, string, error) {
	if err := errors.Join(r.Controller.Terminate(ctx), whileDown()); err != nil {
		return 0, "", err
	}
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
