package diff

import (
	"cmp"
	"context"
	"fmt"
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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// leaver is a node of one of our NodePools. Its Action is empty until it is known to go.
type leaver struct {
	Node
	state *state.StateNode
	// pool has the change, and stored does not.
	pool, stored *karpv1.NodePool
	// pods are all that run on it, and moving those that need another node.
	pods, moving []*corev1.Pod
	// buys are the servers that take its place.
	buys []packing.Server
	// stays is true if it is still billed afterwards: its pods have nowhere to go, or it goes only for the hours of sleep.
	stays, asleep bool
	// planned is true if the planner's moves apply to it, and not core's consolidation.
	planned bool
}

func (l *leaver) goes(action Action, fields ...string) { l.Action, l.Fields = action, fields }

// findLeavers sets d.going.
func (d *differ) findLeavers(ctx context.Context) error {
	byPool := lo.GroupBy(d.world.Cluster.DeepCopyNodes().Active(), func(node *state.StateNode) string {
		return lo.FromPtr(node.NodeClaim).Labels[karpv1.NodePoolLabelKey]
	})
	d.sizes = lo.MapValues(byPool, func(nodes state.StateNodes, _ string) int { return len(nodes) })
	pools, err := memclient.All[karpv1.NodePool](ctx, d.after)
	if err != nil {
		return err
	}
	var staying []*leaver
	for _, pool := range lo.Filter(pools, func(pool *karpv1.NodePool, _ int) bool { return v1alpha1.UsesNodeClass(pool) }) {
		nodes, err := d.judgePool(ctx, pool, byPool[pool.Name])
		if err != nil {
			return err
		}
		stay, going := lo.FilterReject(nodes, func(l *leaver, _ int) bool { return l.Action == "" })
		staying, d.going = append(staying, stay...), append(d.going, going...)
	}
	return d.findMoves(ctx, staying)
}

func (d *differ) judgePool(ctx context.Context, pool *karpv1.NodePool, states []*state.StateNode) ([]*leaver, error) {
	name, stored, class := pool.Name, &karpv1.NodePool{}, &v1alpha1.UpCloudNodeClass{}
	if err := cmp.Or(client.IgnoreNotFound(d.before.Get(ctx, client.ObjectKey{Name: name}, stored)),
		client.IgnoreNotFound(d.after.Get(ctx, client.ObjectKey{Name: v1alpha1.ClassNameOf(pool)}, class))); err != nil {
		return nil, err
	}
	var nodes []*leaver
	for _, node := range states {
		pods, err := node.Pods(ctx, d.world.Kube)
		if err != nil {
			return nil, err
		}
		l := &leaver{state: node, pool: pool, stored: stored, pods: pods, planned: packing.MovesApply(class, node.NodeClaim)}
		l.moving = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
		l.Node = Node{
			Name: node.Name(), NodeClaim: node.NodeClaim.Name, NodePool: name, Plan: node.Labels()[corev1.LabelInstanceTypeStable],
			Pods: len(l.moving), Drifted: drift.Describe(stored, node.NodeClaim) != "", Buys: []string{},
		}
		nodes = append(nodes, l)
		if !d.changed[name] {
			continue
		}
		if err := d.judgeDrift(ctx, l); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(nodes, func(a, b *leaver) int { return cmp.Or(cmp.Compare(a.Pods, b.Pods), cmp.Compare(a.Name, b.Name)) })
	if d.changed[name] && len(nodes) > 0 {
		d.judgeRemovals(nodes, pool, stored)
	}
	return nodes, nil
}

// judgeRemovals finds the nodes that go with no replacement. It takes them with the emptiest first.
func (d *differ) judgeRemovals(nodes []*leaver, pool, stored *karpv1.NodePool) {
	if surplus := len(nodes) - int(lo.FromPtr(pool.Spec.Replicas)); pool.Spec.Replicas != nil && surplus > 0 {
		for _, node := range nodes[:surplus] {
			node.goes(Remove, "NodePool spec.replicas")
		}
		d.Notes = append(d.Notes, fmt.Sprintf("Karpenter chooses which nodes of NodePool %s to remove. The emptiest are shown.", pool.Name))
	}
	now, hours, earlier := d.world.Clock.Now(), timetable.Of(pool), timetable.Of(stored)
	const step, week = 5 * time.Minute, 7 * 24 * time.Hour
	for wait := time.Duration(0); wait < week && len(changedSettings(stored, pool)) > 0; wait += step {
		if !hours.Asleep(now.Add(wait)) || earlier.Asleep(now.Add(wait)) {
			continue
		}
		for _, node := range nodes {
			if node.asleep = true; wait == 0 || node.Action == "" {
				node.stays = wait > 0
				node.goes(Remove, "NodePool "+annotationField(v1alpha1.AnnotationAwake))
			}
		}
		if wait > 0 {
			d.Notes = append(d.Notes, fmt.Sprintf("NodePool %s would first lose its nodes to the new timetable at about %s.",
				pool.Name, now.Add(wait).UTC().Truncate(step).Format(time.RFC3339)))
		}
		return
	}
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
