package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

// memory gives the kernel's high-water mark of the controller's resident set, so it needs Linux. It also says what is
// resident at the moment, and saves a profile of the heap in .cache/bench.
func (f fleet) memory(ctx context.Context, r rig, when string) ([]row, error) {
	process, err := procfs.NewProc(r.Controller.PID())
	if err != nil {
		return nil, err
	}
	status, err := process.NewStatus()
	if err != nil {
		return nil, err
	}
	if err := saveHeap(ctx, r, fmt.Sprintf("%s-%d-%s.pprof", lo.Ternary(f.lean, "lean", "fleet"), f.nodes, strings.ReplaceAll(when, " ", "-"))); err != nil {
		return nil, err
	}
	metrics, err := r.Controller.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	mib := func(name string) float64 { return metrics.Sum(name, nil) / (1 << 20) }
	peak, most := int(status.VmHWM>>20), 150*f.nodes/100
	return []row{{
		fmt.Sprintf("peak memory, %d pods, %s", f.nodes*podsPerNode, when),
		fmt.Sprintf("%d MiB, %d KiB for each node", peak, int(status.VmHWM>>10)/f.nodes), fmt.Sprintf("under %d MiB", most), peak < most,
	}, {
		what: "resident when that step ended",
		result: fmt.Sprintf("%d MiB of the binary and %d MiB else, with %.0f MiB of live heap and %.0f MiB for the stacks of %.0f goroutines",
			status.RssFile>>20, status.RssAnon>>20, mib("go_gc_heap_live_bytes"), mib("go_memstats_stack_inuse_bytes"), metrics.Sum("go_goroutines", nil)),
	}}, nil
}

func saveHeap(ctx context.Context, r rig, name string) error {
	profile, err := r.Controller.HeapProfile(ctx)
	if err != nil {
		return err
	}
	root, err := programs.Root()
	if err != nil {
		return err
	}
	dir := filepath.Join(root, ".cache", "bench")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), profile, 0o644)
}
