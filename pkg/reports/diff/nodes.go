package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	claimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// leaver is a node of a changed NodePool. Its Action is empty until it is known to go.
type leaver struct {
	Node
	state *state.StateNode
	pool  *karpv1.NodePool
	// pods are all that run on it, and moving those that need another node.
	pods, moving []*corev1.Pod
	// buys are the servers that take its place.
	buys []packing.Server
	// stays is true if its pods have nowhere to go, and asleep if its NodePool would sleep.
	stays, asleep bool
}

func (l *leaver) goes(action Action, fields ...string) { l.Action, l.Fields = action, fields }

// findLeavers sets d.going.
func (d *differ) findLeavers(ctx context.Context) error {
	byPool := lo.GroupBy(d.world.Cluster.DeepCopyNodes().Active(), func(node *state.StateNode) string {
		return lo.FromPtr(node.NodeClaim).Labels[karpv1.NodePoolLabelKey]
	})
	d.sizes = lo.MapValues(byPool, func(nodes state.StateNodes, _ string) int { return len(nodes) })
	staying := map[string]*leaver{}
	for _, name := range slices.Sorted(maps.Keys(d.changed)) {
		nodes, err := d.judgePool(ctx, name, byPool[name])
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if node.Action == "" {
				staying[node.Name] = node
			} else {
				d.going = append(d.going, node)
			}
		}
	}
	return d.findMoves(ctx, staying)
}

func (d *differ) judgePool(ctx context.Context, name string, states []*state.StateNode) ([]*leaver, error) {
	pool, stored := &karpv1.NodePool{}, &karpv1.NodePool{}
	key := client.ObjectKey{Name: name}
	if err := cmp.Or(d.after.Get(ctx, key, pool), client.IgnoreNotFound(d.before.Get(ctx, key, stored))); err != nil {
		return nil, err
	}
	var nodes []*leaver
	for _, node := range states {
		pods, err := node.Pods(ctx, d.world.Kube)
		if err != nil {
			return nil, err
		}
		l := &leaver{state: node, pool: pool, pods: pods}
		l.moving = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
		l.Node = Node{
			Name: node.Name(), NodeClaim: node.NodeClaim.Name, NodePool: name, Plan: node.Labels()[corev1.LabelInstanceTypeStable],
			Pods: len(l.moving), Drifted: drift.Describe(stored, node.NodeClaim) != "", Buys: []string{},
		}
		if err := d.judgeDrift(ctx, l); err != nil {
			return nil, err
		}
		nodes = append(nodes, l)
	}
	slices.SortFunc(nodes, func(a, b *leaver) int { return cmp.Or(cmp.Compare(a.Pods, b.Pods), cmp.Compare(a.Name, b.Name)) })
	now := d.world.Clock.Now()
	switch surplus := len(nodes) - int(lo.FromPtr(pool.Spec.Replicas)); {
	case timetable.Of(pool).Asleep(now) && !timetable.Of(stored).Asleep(now):
		for _, node := range nodes {
			node.asleep = true
			node.goes(Remove, "NodePool "+annotationField(v1alpha1.AnnotationAwake))
		}
	case pool.Spec.Replicas != nil && surplus > 0:
		for _, node := range nodes[:surplus] {
			node.goes(Remove, "NodePool spec.replicas")
		}
		d.Notes = append(d.Notes, fmt.Sprintf("Karpenter chooses which nodes of NodePool %s to remove. The emptiest are shown.", name))
	}
	return nodes, nil
}

// judgeDrift runs core's own check of a NodeClaim, which asks this provider's, and then names the fields.
func (d *differ) judgeDrift(ctx context.Context, l *leaver) error {
	claim := l.state.NodeClaim.DeepCopy()
	if _, err := claimdisruption.NewController(d.world.Clock, d.after, d.world.Cloud).Reconcile(ctx, claim); err != nil {
		return fmt.Errorf("node %s: %w", l.Name, err)
	}
	class := &v1alpha1.UpCloudNodeClass{}
	if err := d.after.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); client.IgnoreNotFound(err) != nil {
		return err
	}
	differences, certain := drift.NodeOf(class, l.state.NodeClaim, d.InstanceTypes, d.Joins).Differences(d.Options.ClusterZone)
	drifted := claim.StatusConditions().Get(karpv1.ConditionTypeDrifted)
	switch {
	case drifted.IsTrue():
		fields := slices.Concat(
			lo.Map(drift.InPool(l.pool, claim), func(field string, _ int) string { return "NodePool " + field }),
			lo.UniqMap(differences, func(each drift.Difference, _ int) string { return "NodeClass " + each.Field }))
		l.goes(Replace, lo.CoalesceSliceOrEmpty(fields, []string{drifted.Reason})...)
	case !certain && claim.Status.ProviderID != "" && class.ResourceVersion == "":
		return fmt.Errorf("what NodeClass %s would give node %s is unknown; `controller render -f` shows if its user data is at fault, "+
			"and `controller check` if its zone or plan is", class.Name, l.Name)
	case l.Drifted:
		d.Notes = append(d.Notes, fmt.Sprintf("Node %s has drifted, and would be kept after all.", l.Name))
	}
	return nil
}

// findMoves adds the nodes of each NodePool's next move, if it would make none without the change.
func (d *differ) findMoves(ctx context.Context, staying map[string]*leaver) error {
	// A NodePool whose nodes are replaced anyway would be planned for nodes that are about to go.
	pools := lo.Without(lo.Keys(d.changed), lo.Map(d.going, func(l *leaver, _ int) string { return l.NodePool })...)
	after, err := nextMoves(ctx, d.world, pools)
	if err != nil || len(after) == 0 {
		return err
	}
	ctx, world, err := dryrun.New(ctx, d.before, d.DryRun())
	if err != nil {
		return err
	}
	before, err := nextMoves(ctx, world, pools)
	for _, move := range after {
		if slices.ContainsFunc(before, func(other *packing.Move) bool { return other.Pool == move.Pool }) {
			continue
		}
		nodes := lo.FilterMap(move.Nodes, func(node packing.Leaving, _ int) (*leaver, bool) {
			return staying[node.Name], staying[node.Name] != nil
		})
		for i, node := range nodes {
			node.goes(Consolidate, d.changesTo(node.pool)...)
			if i == 0 {
				node.buys = move.Plan.Servers()
			}
		}
		d.going = append(d.going, nodes...)
		d.Notes = append(d.Notes, fmt.Sprintf("The change lets NodePool %s move pods to cheaper nodes. Only its first move is shown, "+
			"which is due at %s.", move.Pool, move.Nodes[0].At.UTC().Format(time.RFC3339)))
	}
	return err
}

func nextMoves(ctx context.Context, world *dryrun.World, pools []string) ([]*packing.Move, error) {
	if len(pools) == 0 {
		return nil, nil
	}
	snapshot, err := world.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot.NextMoves(ctx, world.Budget(), pools...)
}

// changesTo lists every field that changes in a NodePool and its class.
func (d *differ) changesTo(pool *karpv1.NodePool) []string {
	return lo.FlatMap(d.Changes, func(change Change, _ int) []string {
		kind, own := "NodePool ", pool.Name
		if change.Kind == v1alpha1.Kind {
			kind, own = "NodeClass ", v1alpha1.ClassNameOf(pool)
		}
		return lo.FilterMap(change.Fields, func(field string, _ int) (string, bool) { return kind + field, change.Name == own })
	})
}

// findHolds finds what keeps core from beginning to replace a drifted node.
func (d *differ) findHolds(ctx context.Context) error {
	limits, err := pdb.NewLimits(ctx, d.world.Kube)
	if err != nil {
		return err
	}
	for _, l := range d.going {
		if l.Action != Replace {
			continue
		}
		if d.atOnce(l.pool) == 0 {
			d.hold(l, Obstacle{
				Message: fmt.Sprintf("the disruption budgets of NodePool %s let no drifted node go now", l.NodePool),
				Fix:     "wait for their schedule, or raise spec.disruption.budgets",
			})
		}
		if l.state.Node != nil && packing.Protected(l.state.Node) {
			d.hold(l, Obstacle{Message: "the Node has " + karpv1.DoNotDisruptAnnotationKey, Fix: "remove the annotation"})
		}
		// With a terminationGracePeriod, drift does not wait for pods.
		if l.state.NodeClaim.Spec.TerminationGracePeriod == nil {
			d.holdForPods(l, limits)
		}
	}
	return nil
}

func (d *differ) holdForPods(l *leaver, limits pdb.Limits) {
	for _, pod := range l.pods {
		if !podutils.IsDisruptable(pod, d.world.Clock, nil) {
			d.hold(l, Obstacle{
				Message: fmt.Sprintf("a pod of %s has %s", workload.Of(pod), karpv1.DoNotDisruptAnnotationKey),
				Fix:     "wait for it to finish, or remove the annotation",
			})
		} else if budgets, allowed := limits.CanEvictPods([]*corev1.Pod{pod}, d.world.Clock, nil); !allowed {
			names := lo.Map(budgets, func(key client.ObjectKey, _ int) string { return key.String() })
			d.hold(l, Obstacle{
				Message: fmt.Sprintf("PodDisruptionBudget %s allows no eviction", strings.Join(names, " with ")),
				Fix:     "run more ready replicas, loosen the budget, or give each pod one budget at most",
			})
		}
	}
}

// atOnce is how many drifted nodes a NodePool's budgets let go at a time.
func (d *differ) atOnce(pool *karpv1.NodePool) int {
	return pool.MustGetAllowedDisruptions(d.world.Clock, d.sizes[pool.Name], karpv1.DisruptionReasonDrifted)
}
