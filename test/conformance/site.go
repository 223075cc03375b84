package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	// collectionTime is what the garbage collector is allowed for an orphan.
	collectionTime = 5 * time.Minute
	// Core notes which nodes hold a buffer every 30 s, and removes as empty one that is ready before that. No real
	// server boots so fast.
	bufferJoinDelay = 30 * time.Second
)

var errExited = errors.New("the controller exited; if it lost its lease, the machine is too busy for this many CLUSTERS")

// site is a cluster set up as core's suites expect. It runs one spec at a time.
type site struct {
	*cluster.Bed
	stopRollouts func()
	// alive ends with the controller, which spares the spec its own long timeouts.
	alive context.Context
}

func startSite(ctx context.Context, core, binary string) (*site, error) {
	data, err := os.ReadFile(filepath.Join(core, "test/suites/regression/testdata/kube-scheduler-config.yaml"))
	if err != nil {
		return nil, err
	}
	var scheduler struct{ Profiles json.RawMessage }
	if err := yaml.Unmarshal(data, &scheduler); err != nil {
		return nil, err
	}
	bed, err := cluster.StartBed(ctx, cluster.BedOptions{
		Account:           simulator.Config{Delays: simulator.RealDelays().Scaled(0.1)},
		Binary:            binary,
		SchedulerProfiles: scheduler.Profiles,
		// The heartbeats of a hundred nodes would slow the clusters that run beside this one.
		NodeGracePeriod: 2 * time.Minute,
		Set: []string{
			"bootstrap.kubeadm.enabled=true",
			// The specs backdate their faults, but core counts none as older than its node.
			"settings.repairToleration=1m",
			"settings.featureGates.nodeRepair=true", "settings.featureGates.staticCapacity=true", "settings.featureGates.capacityBuffer=true",
		},
	})
	if err != nil {
		return nil, err
	}
	alive, end := context.WithCancelCause(ctx)
	s := &site{Bed: bed, alive: alive}
	if s.stopRollouts, err = followRollouts(ctx, bed, func() { end(errExited) }); err != nil {
		return nil, errors.Join(err, bed.Stop())
	}
	return s, nil
}

// check looks for what the suites cannot see: the state of the account and of the controller's process.
func (s *site) check(ctx context.Context) error {
	if err := wait.PollUntilContextTimeout(ctx, time.Second, collectionTime, true, func(context.Context) (bool, error) {
		return len(s.Simulator.Servers())+len(s.Simulator.Disks()) == 0, nil
	}); err != nil {
		return fmt.Errorf("%d servers and %d disks were left in the account: %w", len(s.Simulator.Servers()), len(s.Simulator.Disks()), err)
	}
	if _, err := s.Leader(ctx); err != nil {
		return err
	}
	output, err := s.Controller.Output()
	for line := range strings.Lines(output) {
		if strings.Contains(line, "is forbidden: User") || strings.Contains(line, "panic") {
			return fmt.Errorf("the controller logged %s", line)
		}
	}
	return err
}

func (s *site) stop(keepLogs bool) error {
	s.stopRollouts()
	if keepLogs {
		s.StopKeepingLogs()
		return nil
	}
	return s.Stop()
}

// pace gives the nodes the speed that a spec assumes.
func (s *site) pace(next spec) {
	s.Nodes.SetJoinDelay(lo.Ternary(next.isBuffer(), bufferJoinDelay, 0))
	s.Nodes.JoinTogether(next.racesNodes())
}
