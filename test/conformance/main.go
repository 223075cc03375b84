// Command conformance runs Karpenter core's regression and disruption suites, unmodified, against the controller on
// local clusters. See docs/reference/conformance.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"
	lop "github.com/samber/lo/parallel"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

var (
	focus    = flag.String("focus", "", "Regular expression that picks specs.")
	shard    = flag.String("shard", "1/1", "Which part of the picked specs to run.")
	clusters = flag.Int("clusters", 6, "How many clusters run side by side.")
	list     = flag.Bool("list", false, "Print the picked specs instead of running them.")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// runner holds what all clusters share.
type runner struct {
	root, core, binary string
	results            results
	// port8080 is held by each chaos spec, which starts a manager with the default metrics address.
	port8080 sync.Mutex
}

func run(ctx context.Context) (err error) {
	if *clusters < 1 {
		return errors.New("CLUSTERS must be at least 1")
	}
	r := &runner{}
	if r.root, err = programs.Root(); err != nil {
		return err
	}
	if r.core, err = goCommand(ctx, r.root, "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter"); err != nil {
		return err
	}
	all, err := r.specs(ctx)
	if err != nil {
		return err
	}
	picked, err := pick(all, *focus, *shard)
	if err != nil {
		return err
	}
	if *list {
		lo.ForEach(picked, func(s spec, _ int) { fmt.Println(s) })
		return nil
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	pending := lo.Reject(picked, func(s spec, _ int) bool { return s.skipReason() != "" || r.results.passed(s) })
	log.Printf("%d of %d specs to run; their output goes to %s", len(pending), len(picked), r.results.dir)
	queue := lo.SliceToChannel(len(pending), pending)
	errs := lop.Times(*clusters, func(int) error { return r.work(ctx, queue) })
	return errors.Join(append(errs, r.summarise(picked))...)
}

func (r *runner) cache(name string) string { return filepath.Join(r.root, ".cache/conformance", name) }

func (r *runner) specs(ctx context.Context) (all []spec, _ error) {
	for _, name := range []string{"regression", "disruption"} {
		specs, err := (&suite{name: name, dir: filepath.Join(r.core, "test/suites", name), binary: r.cache(name + ".test")}).specs(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the %s suite: %w", name, err)
		}
		all = append(all, specs...)
	}
	if stale := staleSkips(all); len(stale) > 0 {
		return nil, fmt.Errorf("the skip list names specs that core does not have: %q", stale)
	}
	return all, nil
}

// prepare keeps the binary with its results, so that no later build can take its place during the run.
func (r *runner) prepare(ctx context.Context) error {
	built := r.cache(fmt.Sprint("controller-", os.Getpid()))
	defer os.Remove(built)
	if _, err := goCommand(ctx, r.root, "build", "-buildvcs=false", "-o", built, "./cmd/controller"); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if r.results, err = openResults(r.cache("results"), built, self, filepath.Join(r.root, "charts"), filepath.Join(r.root, "test/conformance")); err != nil {
		return err
	}
	r.binary = filepath.Join(r.results.dir, "controller")
	return os.Rename(built, r.binary)
}

// work runs specs on one cluster, and takes a new one after a failure, which may have left objects behind.
func (r *runner) work(ctx context.Context, queue <-chan spec) (err error) {
	var current *site
	for s := range queue {
		if ctx.Err() != nil {
			break
		}
		if current == nil {
			if current, err = startSite(ctx, r.core, r.binary); err != nil {
				return fmt.Errorf("starting a cluster: %w", err)
			}
		}
		began := time.Now()
		if err := r.try(current, s); err == nil {
			log.Printf("passed in %s: %s", time.Since(began).Round(time.Second), s)
		} else if ctx.Err() == nil {
			log.Printf("FAILED: %s\n%v\nThe cluster's logs are in %s", s, err, current.Dir)
			_ = current.stop(true) // Only removing the logs can fail.
			current = nil
		}
	}
	if current == nil {
		return nil
	}
	return current.stop(false)
}

func (r *runner) try(on *site, s spec) error {
	if strings.HasPrefix(s.text, "Chaos ") {
		r.port8080.Lock()
		defer r.port8080.Unlock()
	}
	on.pace(s)
	output, err := os.Create(r.results.logPath(s))
	if err != nil {
		return err
	}
	defer output.Close()
	if err := s.run(on.alive, output, on.Kubeconfig, filepath.Join(r.root, "test/conformance")); err != nil {
		return cmp.Or(context.Cause(on.alive), err)
	}
	if err := on.check(on.alive); err != nil {
		return cmp.Or(context.Cause(on.alive), err)
	}
	return r.results.markPassed(s)
}

func (r *runner) summarise(picked []spec) error {
	var passed, skipped, failed int
	for _, s := range picked {
		switch reason := s.skipReason(); {
		case reason != "":
			skipped++
			fmt.Printf("skipped: %s (%s)\n", s, reason)
		case r.results.passed(s):
			passed++
		default:
			failed++
			fmt.Printf("NOT PASSED: %s\n", s)
		}
	}
	fmt.Printf("%d specs: %d passed, %d skipped, %d not passed\n", len(picked), passed, skipped, failed)
	if failed > 0 {
		return errors.New("run the same command again to retry those that did not pass")
	}
	return nil
}
