package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// This file finds the nodes that a change lets consolidation take. It looks past consolidateAfter and the schedules of budgets, so
// that the answer does not depend on the hour at which it is asked.

// findMoves takes the nodes that would otherwise stay, of all NodePools, since a changed one may draw the pods of another.
func (d *differ) findMoves(ctx context.Context, staying []*leaver) error {
	fields := d.bearingOnMoves()
	// A NodePool whose nodes go anyway would be planned for nodes that are about to go.
	staying = lo.Reject(staying, func(l *leaver, _ int) bool {
		return !l.state.Initialized() || slices.ContainsFunc(d.going, func(other *leaver) bool { return other.NodePool == l.NodePool })
	})
	if len(fields) == 0 || len(staying) == 0 {
		return nil
	}
	empty, busy := lo.FilterReject(staying, func(l *leaver, _ int) bool { return len(d.podsOf(l)) == 0 && removesEmpty(l.pool) })
	for _, l := range empty {
		if !removesEmpty(l.stored) && !packing.Protected(l.state.Node) {
			l.goes(Consolidate, fields...)
			d.going = append(d.going, l)
		}
	}
	pools := lo.UniqMap(busy, func(l *leaver, _ int) string { return l.NodePool })
	afterwards := lo.Async2(func() (packing.Foresight, error) { return d.foresee(ctx, d.after, empty, pools) })
	before, beforeErr := d.foresee(ctx, d.before, empty, pools)
	after, err := (<-afterwards).Unpack()
	if err := cmp.Or(err, beforeErr); err != nil {
		return err
	}
	byName := lo.KeyBy(busy, func(l *leaver) string { return l.Name })
	for _, move := range after.Moves {
		asGood := func(other *packing.Move) bool { return other.Pool == move.Pool && other.Saving >= 0.99*move.Saving }
		if !slices.ContainsFunc(before.Moves, asGood) {
			d.addMove(move, byName, fields)
		}
	}
	unknown := lo.FilterMap(busy, func(l *leaver, _ int) (string, bool) {
		moves := slices.ContainsFunc(after.Moves, func(move *packing.Move) bool { return move.Pool == l.NodePool })
		return l.NodePool, !moves && movesPods(l.pool) && (!l.planned || lo.HasKey(after.Unsearched, l.NodePool))
	})
	if len(unknown) > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("The change may also let consolidation move pods in NodePool %s, "+
			"which is not foretold in full.",
			strings.Join(lo.Uniq(unknown), ", ")))
	}
	return nil
}

func (d *differ) addMove(move *packing.Move, byName map[string]*leaver, fields []string) {
	buys := move.Plan.Servers()
	for _, node := range move.Nodes {
		if l := byName[node.Name]; l != nil {
			l.goes(Consolidate, fields...)
			l.buys, buys = buys, nil
			d.going = append(d.going, l)
		}
	}
	d.Notes = append(d.Notes, fmt.Sprintf("The change lets NodePool %s move pods to cheaper nodes, once its settings and the paid hour "+
		"allow. Only its first move is shown.", move.Pool))
}

// bearingOnMoves lists the changes that could make another fleet cheaper, or allow it.
func (d *differ) bearingOnMoves() []string {
	bears := func(field string) bool {
		return slices.ContainsFunc([]string{"packing", "zones", "storage", "kubelet", "gpu"}, func(name string) bool {
			return strings.HasPrefix(field, "spec."+name)
		})
	}
	return lo.Uniq(lo.FlatMap(d.Changes, func(change Change, _ int) []string {
		if change.Kind == v1alpha1.Kind {
			return lo.FilterMap(change.Fields, func(field string, _ int) (string, bool) { return "NodeClass " + field, bears(field) })
		}
		if change.New {
			return []string{"the new NodePool " + change.Name}
		}
		return lo.Map(change.Fields, func(field string, _ int) string { return "NodePool " + field })
	}))
}

// unhurried returns a copy of a NodePool without the settings that only put a disruption off.
func unhurried(pool *karpv1.NodePool) *karpv1.NodePool {
	pool = pool.DeepCopy()
	settings := &pool.Spec.Disruption
	settings.Budgets = slices.DeleteFunc(settings.Budgets, func(budget karpv1.Budget) bool { return budget.Schedule != nil })
	if settings.ConsolidateAfter.Duration != nil {
		settings.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
	}
	return pool
}

// everAllowed is how many of so many nodes a NodePool's budgets let go at once, outside their schedules.
func everAllowed(pool *karpv1.NodePool, nodes int, reason karpv1.DisruptionReason) int {
	return unhurried(pool).MustGetAllowedDisruptions(clock.RealClock{}, nodes, reason)
}

func consolidates(pool *karpv1.NodePool, reason karpv1.DisruptionReason) bool {
	return pool.Spec.Replicas == nil && pool.Spec.Disruption.ConsolidateAfter.Duration != nil && everAllowed(pool, 1, reason) > 0
}

func removesEmpty(pool *karpv1.NodePool) bool {
	return consolidates(pool, karpv1.DisruptionReasonEmpty)
}

func movesPods(pool *karpv1.NodePool) bool {
	return consolidates(pool, karpv1.DisruptionReasonUnderutilized) &&
		pool.Spec.Disruption.ConsolidationPolicy != karpv1.ConsolidationPolicyWhenEmpty
}

// foresee returns the next moves of some NodePools, once the empty nodes have gone.
func (d *differ) foresee(ctx context.Context, cluster *memclient.Client, empty []*leaver, names []string) (packing.Foresight, error) {
	objects := memclient.Of(cluster)
	pools, err := memclient.All[karpv1.NodePool](ctx, cluster)
	for _, pool := range pools {
		err = cmp.Or(err, objects.Put(ctx, unhurried(pool)))
	}
	for _, l := range empty {
		err = cmp.Or(err, objects.Remove(ctx, l.state.Node), objects.Remove(ctx, l.state.NodeClaim))
	}
	if err != nil || len(names) == 0 {
		return packing.Foresight{}, err
	}
	ctx, world, err := dryrun.New(ctx, objects, d.DryRun())
	if err != nil {
		return packing.Foresight{}, err
	}
	snapshot, err := world.Snapshot(ctx)
	if err != nil {
		return packing.Foresight{}, err
	}
	return snapshot.NextMoves(ctx, world.Budget(), names...)
}
