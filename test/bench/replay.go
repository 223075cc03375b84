package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// outcome is the cost, the evictions and the pod waits of one trace under one policy.
type outcome struct {
	cents                     float64
	servers, hours, evictions int
	// waits are from a pod's arrival until it first runs or is removed, in the trace's time.
	waits []time.Duration
}

func (o *outcome) wait(p float64) time.Duration {
	if len(o.waits) == 0 {
		return 0
	}
	return percentile(o.waits, p).Round(time.Second)
}

// playback plays one trace to several pools at once.
type playback struct {
	rig
	trace *namedTrace
	began time.Time
	// poolOf is by the UUID of a server or disk.
	poolOf map[string]string

	// mu guards the replicas, pods and waits of the apps, which are by name.
	mu   sync.Mutex
	apps map[string]*app
}

func (r rig) replay(ctx context.Context, t *namedTrace, pools ...string) (map[string]*outcome, error) {
	apps := lo.FlatMap(pools, func(pool string, _ int) []*app { return appsOf(t.Trace, pool) })
	p := &playback{rig: r, trace: t, poolOf: map[string]string{}, apps: lo.KeyBy(apps, func(a *app) string { return a.name })}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := p.watchPods(ctx); err != nil {
		return nil, err
	}
	p.began = time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	for _, a := range apps {
		group.Go(func() error { return p.play(groupCtx, a) })
	}
	var outcomes map[string]*outcome
	group.Go(func() (err error) {
		if err := p.awaitEnd(groupCtx); err != nil {
			return err
		}
		outcomes, err = p.outcomes(pools)
		return err
	})
	err := group.Wait()
	return outcomes, err
}

func (p *playback) at(offset time.Duration) time.Time { return p.began.Add(shortened(offset)) }

func (p *playback) watchPods(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(p.Clientset, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { p.notePod(object, false) },
		UpdateFunc: func(_, object any) { p.notePod(object, false) },
		DeleteFunc: func(object any) { p.notePod(object, true) },
	})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return err
}

func (p *playback) notePod(object any, gone bool) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok || p.apps[pod.Labels["app"]] == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.apps[pod.Labels["app"]]
	// An eviction or a preemption sets this condition. Scaling down and rolling out do not.
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }) {
		a.evicted.Insert(pod.UID)
	}
	a.running.Delete(pod.UID)
	if !gone && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
		a.running.Insert(pod.UID)
	}
	a.serve(time.Now())
}

// play leaves out whatever would happen once the bill has been read.
func (p *playback) play(ctx context.Context, a *app) error {
	objects := a.objects(p.trace.Budgets)
	take := func(s step, first bool) error {
		if s.at >= p.trace.end {
			return nil
		}
		if err := sleep(ctx, time.Until(p.at(s.at))); err != nil {
			return err
		}
		p.mu.Lock()
		a.scale(s.replicas, p.at(s.at))
		p.mu.Unlock()
		if !first {
			return p.Client.Patch(ctx, objects[0], s.patch())
		}
		for _, object := range objects {
			if err := p.Client.Create(ctx, object); err != nil {
				return err
			}
		}
		return nil
	}
	for i, s := range a.steps {
		if err := take(s, i == 0); err != nil {
			return err
		}
	}
	if !a.pod.Job {
		return nil
	}
	for time.Now().Before(p.at(p.trace.end)) {
		p.mu.Lock()
		waits := slices.Clone(a.waits)
		p.mu.Unlock()
		if len(waits) > 0 {
			return take(step{at: a.pod.Start + lengthened(waits[0]) + a.pod.Length}, false)
		}
		if err := sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// awaitEnd fails if a pod waits for an hour, since a pod that never runs would make the bill look low.
func (p *playback) awaitEnd(ctx context.Context) error {
	for end := p.at(p.trace.end); time.Now().Before(end); {
		if err := sleep(ctx, min(250*time.Millisecond, time.Until(end))); err != nil {
			return err
		}
		p.noteServers()
		p.mu.Lock()
		name, stuck := lo.FindKeyBy(p.apps, func(_ string, a *app) bool {
			return len(a.arrivals) > 0 && time.Since(a.arrivals[0]) > *billingPeriod
		})
		p.mu.Unlock()
		if stuck {
			return fmt.Errorf("a pod of %s has waited for an hour of the trace", name)
		}
	}
	return nil
}

func (p *playback) outcomes(pools []string) (map[string]*outcome, error) {
	bill := p.Simulator.Bill()
	p.noteServers()
	outcomes := lo.SliceToMap(pools, func(pool string) (string, *outcome) { return pool, &outcome{} })
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.apps {
		a.scale(0, time.Now())
		o := outcomes[a.pool]
		o.evictions += len(a.evicted)
		for _, wait := range a.waits {
			o.waits = append(o.waits, lengthened(wait))
		}
	}
	return outcomes, p.divide(bill, outcomes)
}

func (p *playback) noteServers() {
	for _, server := range p.Simulator.Servers() {
		pool := server.Labels[v1alpha1.ServerLabelNodePool]
		p.poolOf[server.UUID] = pool
		for _, disk := range server.Disks {
			p.poolOf[disk.UUID] = pool
		}
	}
}

func (p *playback) divide(bill simulator.Bill, outcomes map[string]*outcome) error {
	for _, charge := range bill {
		o, ok := outcomes[p.poolOf[charge.UUID]]
		if !ok {
			return fmt.Errorf("%s %s was billed and belongs to no pool", charge.Kind, charge.UUID)
		}
		o.cents += charge.Cents
		if charge.Kind == simulator.KindServer {
			o.servers++
			o.hours += charge.Hours
		}
	}
	return nil
}
