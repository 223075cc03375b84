package diff

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// mostWorkers bounds the memory of the snapshots that are planned on side by side.
const mostWorkers = 4

// trial is the outcome of planning one node's replacement.
type trial struct {
	servers []packing.Server
	// refusal is set if the pod stuck has no place. Unless it is homeless, it has one without quotas, limits and caps.
	stuck    *corev1.Pod
	refusal  error
	homeless bool
}

// planReplacements gives each drifted node the servers that it buys, and holds back those that can have none.
func (d *differ) planReplacements(ctx context.Context, snapshot *packing.Snapshot) error {
	drifted := lo.Filter(d.going, func(l *leaver, _ int) bool { return l.Action == Replace })
	trials, workers := make([]trial, len(drifted)), min(runtime.GOMAXPROCS(0), mostWorkers, len(drifted))
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			own, err := d.world.Snapshot(ctx)
			for i := worker; i < len(drifted) && err == nil; i += workers {
				trials[i], err = d.try(ctx, own, drifted[i])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("planning the replacements: %w", err)
	}
	for i, l := range drifted {
		t := trials[i]
		l.buys = t.servers
		switch _, capped := errors.AsType[*spend.CapError](t.refusal); {
		case l.pool.Spec.Replicas != nil:
			d.replaceStatic(snapshot, l)
		case t.refusal == nil:
		case capped && !t.homeless:
			cause, fix := advice.Of(t.refusal, "")
			d.hold(l, Obstacle{Message: cause, Fix: fix, Room: true})
		case t.homeless || !d.holdForLimits(snapshot, l):
			if err := d.holdForPlace(ctx, l, t.stuck); err != nil {
				return err
			}
		}
	}
	return nil
}

// planRemovals finds what other NodePools would buy for the pods of the nodes that are removed now.
func (d *differ) planRemovals(ctx context.Context, snapshot *packing.Snapshot) error {
	removed := lo.Filter(d.going, func(l *leaver, _ int) bool { return l.Action == Remove && !l.stays })
	pods := lo.FlatMap(removed, func(l *leaver, _ int) []*corev1.Pod { return l.moving })
	if len(pods) == 0 {
		return nil
	}
	plan, err := snapshot.Plan(ctx, packing.Request{Pods: pods, Without: providerIDs(removed...), PodsWait: true})
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		err = nil
	} else {
		pods = lo.Keys(plan.Chosen.PodErrors)
	}
	d.homeless = lo.SliceToMap(pods, func(pod *corev1.Pod) (types.UID, bool) { return pod.UID, true })
	removed[0].buys = plan.Servers()
	return err
}

// try plans a node's replacement as if it were the first, which is when there is least room. The free room of other nodes is used
// only if there is no other way, since every node would count on the same.
func (d *differ) try(ctx context.Context, snapshot *packing.Snapshot, l *leaver) (t trial, err error) {
	pods := d.podsOf(l)
	if len(pods) == 0 || l.pool.Spec.Replicas != nil {
		return t, nil
	}
	plan := func(ownNodes bool, ignore packing.Ignore) (trial, error) {
		planned, err := snapshot.Plan(ctx, packing.Request{
			Pods: pods, Without: providerIDs(l), Replaces: []string{l.NodeClaim}, Workers: 1,
			Ignore: ignore, Full: func(*state.StateNode) bool { return ownNodes },
		})
		if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
			return trial{stuck: pods[0], refusal: err}, nil
		}
		stuck := lo.MinBy(lo.Keys(planned.Chosen.PodErrors), func(a, b *corev1.Pod) bool { return a.Name < b.Name })
		return trial{servers: planned.Servers(), stuck: stuck, refusal: planned.Chosen.PodErrors[stuck]}, err
	}
	for _, ownNodes := range []bool{true, false} {
		if t, err = plan(ownNodes, packing.Ignore{}); err != nil || t.refusal == nil {
			return t, err
		}
	}
	free, err := plan(false, unlimited)
	if free.refusal != nil {
		free.homeless = true
		return free, err
	}
	t.servers = free.servers
	return t, err
}

var unlimited = packing.Ignore{Limits: true, Quotas: true, Caps: true}

func (d *differ) podsOf(l *leaver) []*corev1.Pod {
	return slices.Concat(l.moving, d.world.Headroom()[l.state.ProviderID()])
}

func (d *differ) replaceStatic(snapshot *packing.Snapshot, l *leaver) {
	server, possible := snapshot.Market().StaticServer(l.NodePool)
	if !possible {
		d.hold(l, Obstacle{
			Message: fmt.Sprintf("NodePool %s would have no plan that it can buy", l.NodePool), Room: true,
			Fix: "loosen its requirements, or raise the account's quotas; `controller plans` lists what there is",
		})
		return
	}
	l.buys = []packing.Server{server}
	d.holdForLimits(snapshot, l)
}

// holdForLimits reports whether a quota or a limit has no room for a node's replacement.
func (d *differ) holdForLimits(snapshot *packing.Snapshot, l *leaver) bool {
	// The old server counts against the quotas while the new one starts. It counts against the limits of a static NodePool only.
	limits := lo.Filter(snapshot.Exceeded(l.buys, nil), func(limit packing.Limit, _ int) bool {
		return limit.Kind == packing.AccountQuota || l.pool.Spec.Replicas != nil
	})
	for _, limit := range lo.Union(limits, snapshot.Exceeded(l.buys, providerIDs(l))) {
		d.hold(l, Obstacle{Message: limit.Description + " leaves no room for a replacement", Fix: limit.Fix, Room: true})
		limits = append(limits, limit)
	}
	return len(limits) > 0
}

// holdForPlace explains a pod that no NodePool would take. Its node stays, and is still billed.
func (d *differ) holdForPlace(ctx context.Context, l *leaver, pod *corev1.Pod) error {
	l.stays, l.buys = true, nil
	lead := fmt.Sprintf("%s would have nowhere to run", workload.Of(pod))
	if known, found := lo.Find(d.Obstacles, func(obstacle Obstacle) bool { return obstacle.lead == lead }); found {
		d.hold(l, known)
		return nil
	}
	obstacle := Obstacle{lead: lead, Message: lead, Fix: "change the pods, or a NodePool"}
	answers, err := why.Config{World: d.world, Client: d.Client}.Pools(ctx, pod.DeepCopy())
	if first := lo.FirstOrEmpty(answers); first.Verdict == why.No {
		obstacle.Message, obstacle.Fix = fmt.Sprintf("%s; NodePool %s: %s", lead, first.NodePool, first.Message), first.Fix
	}
	d.hold(l, obstacle)
	return err
}
