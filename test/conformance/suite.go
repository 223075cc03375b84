package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"
)

// suite is one of core's test packages, compiled as it is in the pinned module.
type suite struct{ name, dir, binary string }

type spec struct {
	suite *suite
	// title is the suite's, which Ginkgo puts before text when it matches a focus.
	title, text string
}

func (s spec) String() string { return s.suite.name + ": " + s.text }

func (s spec) isBuffer() bool { return strings.HasPrefix(s.text, "CapacityBuffer ") }

// assertsCorePacking is true of the spec that wants four pods on one node, where two smaller nodes cost less.
func (s spec) assertsCorePacking() bool {
	return s.text == "DefaultTopologySpreadConstraints should pack pods the cluster's defaults don't apply to"
}

// racesNodes is true of the spec whose spread pods all fit on the first node, if that is ready before the others exist.
func (s spec) racesNodes() bool {
	return s.text == "DefaultTopologySpreadConstraints should default only the pods in a batch that declare no constraints of their own"
}

func goCommand(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(output)), nil
}

// specs builds the suite and lists what it holds.
func (s *suite) specs(ctx context.Context) ([]spec, error) {
	if _, err := goCommand(ctx, s.dir, "test", "-c", "-vet=off", "-o", s.binary, "."); err != nil {
		return nil, err
	}
	report, err := s.invoke(ctx, io.Discard, nil, "--ginkgo.dry-run")
	return lo.Map(leaves(report), func(leaf types.SpecReport, _ int) spec {
		return spec{suite: s, title: report.SuiteDescription, text: leaf.FullText()}
	}), err
}

// run fails unless this spec, and no other, ran and passed.
func (s spec) run(ctx context.Context, output io.Writer, kubeconfig, manifests string) error {
	pool := lo.Ternary(s.isBuffer(), "nodepool-buffers.yaml", "nodepool.yaml")
	class := lo.Ternary(s.assertsCorePacking(), "nodeclass-fewest.yaml", "nodeclass.yaml")
	report, err := s.suite.invoke(ctx, output, []string{"KUBECONFIG=" + kubeconfig},
		"--ginkgo.focus=^"+regexp.QuoteMeta(s.title+" "+s.text)+"$", "--ginkgo.timeout=45m", "--ginkgo.v", "--ginkgo.silence-skips",
		"--default-nodeclass="+filepath.Join(manifests, class), "--default-nodepool="+filepath.Join(manifests, pool),
		"--repair-condition=ReadonlyFilesystem=True", "--reboot-condition=KernelDeadlock=True")
	leaf, found := lo.Find(leaves(report), func(leaf types.SpecReport) bool { return leaf.FullText() == s.text })
	if found && leaf.State != types.SpecStatePassed {
		return fmt.Errorf("%s at %s: %s", leaf.State, filepath.Base(leaf.Failure.Location.String()), lo.Ellipsis(leaf.Failure.Message, 300))
	}
	if err == nil && (!found || report.PreRunStats.SpecsThatWillRun != 1) {
		return fmt.Errorf("the focus picked %d specs", report.PreRunStats.SpecsThatWillRun)
	}
	return err
}

// invoke gives the suite no variable but env, so that it cannot find the user's own cluster.
func (s *suite) invoke(ctx context.Context, output io.Writer, env []string, args ...string) (types.Report, error) {
	dir, err := os.MkdirTemp("", "karpenter-conformance-")
	if err != nil {
		return types.Report{}, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "report.json")
	cmd := exec.CommandContext(ctx, s.binary, append(args, "--ginkgo.no-color", "--ginkgo.json-report="+path)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, slices.Concat(env, []string{"HOME=" + dir}), output, output, time.Second
	runErr := cmd.Run()
	data, err := os.ReadFile(path)
	var reports [1]types.Report
	if err == nil {
		err = json.Unmarshal(data, &reports)
	}
	return reports[0], errors.Join(runErr, err)
}

func leaves(report types.Report) []types.SpecReport {
	return report.SpecReports.WithLeafNodeType(types.NodeTypeIt)
}
