package diff

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// usualStart stands in for the time from a NodeClaim to its open node, where the cluster's own nodes do not tell.
	usualStart = 2 * time.Minute
	// removal is for a drain, and for stopping and deleting the server.
	removal = 90 * time.Second
)

// planRoll plans the replacement of each drifted node, and works out the time and the bill.
func (d *differ) planRoll(ctx context.Context) error {
	snapshot, err := d.world.Snapshot(ctx)
	if err != nil {
		return err
	}
	if err := d.planReplacements(ctx, snapshot); err != nil {
		return err
	}
	if err := d.planRemovals(ctx, snapshot); err != nil {
		return err
	}
	for _, l := range d.going {
		l.Buys = lo.Map(l.buys, func(server packing.Server, _ int) string { return server.InstanceType.Name })
	}
	added, err := d.growth(ctx, snapshot)
	if err != nil {
		return err
	}
	bought, spared, err := d.share(ctx, snapshot)
	if err != nil {
		return err
	}
	bought = append(bought, added...)
	if !slices.ContainsFunc(d.Obstacles, func(obstacle Obstacle) bool { return obstacle.Room }) {
		for _, limit := range snapshot.Exceeded(bought,
			providerIDs(lo.Reject(d.going, func(l *leaver, _ int) bool { return l.stays })...)) {
			d.hold(nil, Obstacle{Message: limit.Description + " stops the roll before its end", Fix: limit.Fix, Room: true})
		}
	}
	d.Minutes = int(math.Ceil(d.duration().Minutes()))
	err = d.price(ctx, bought)
	if spared.Hourly > 0 {
		d.AtMost = new(d.After.Plus(spared).Rounded())
	}
	return err
}

// share returns all that the roll buys, and how much less that costs than a replacement for each node. Nodes that get other plans
// are planned together, since each one's pods would use the room that the one before has left.
func (d *differ) share(ctx context.Context, snapshot *packing.Snapshot) (bought []packing.Server, spared bill.Cost, err error) {
	const nodesAtOnce = 20
	buys := func(l *leaver, _ int) []packing.Server { return l.buys }
	changing, others := lo.FilterReject(d.going, func(l *leaver, _ int) bool {
		return l.Action == Replace && l.pool.Spec.Replicas == nil && len(l.buys) > 0 && !slices.Equal(l.Buys, []string{l.Plan})
	})
	bought = lo.FlatMap(others, buys)
	for _, pool := range lo.PartitionBy(changing, func(l *leaver) string { return l.NodePool }) {
		for nodes := range slices.Chunk(pool, nodesAtOnce) {
			plan, err := snapshot.Plan(ctx, packing.Request{
				Pods:    lo.FlatMap(nodes, func(l *leaver, _ int) []*corev1.Pod { return d.podsOf(l) }),
				Without: providerIDs(nodes...), Ignore: unlimited, Full: func(*state.StateNode) bool { return true },
			})
			if err != nil {
				return nil, spared, err
			}
			servers, hours := lo.FlatMap(nodes, buys), timetable.Of(nodes[0].pool)
			less := bill.Sum(servers, bill.CostOfServer).During(hours).Minus(bill.Sum(plan.Servers(), bill.CostOfServer).During(hours))
			if len(plan.Chosen.PodErrors) == 0 && less.Rounded().Hourly > 0 {
				servers, spared = plan.Servers(), spared.Plus(less)
			}
			bought = append(bought, servers...)
		}
	}
	return bought, spared, nil
}

func providerIDs(nodes ...*leaver) sets.Set[string] {
	return sets.New(lo.Map(nodes, func(l *leaver, _ int) string { return l.state.ProviderID() })...)
}

// growth returns what the changed NodePools would buy besides replacements: static replicas, and nodes for the pods that wait.
func (d *differ) growth(ctx context.Context, snapshot *packing.Snapshot) ([]packing.Server, error) {
	pods, err := d.world.Provisioner.GetPendingPods(ctx)
	if err != nil {
		return nil, err
	}
	var servers []packing.Server
	if pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return snapshot.Market().WaitsFor(pod) == nil }); len(pods) > 0 {
		plan, err := snapshot.Plan(ctx, packing.Request{Pods: pods, PodsWait: true})
		if err != nil && !errors.Is(err, provisioning.ErrNodePoolsNotFound) {
			return nil, err
		}
		servers = lo.Filter(plan.Servers(), func(server packing.Server, _ int) bool { return d.changed[server.Pool] })
	}
	if len(servers) > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("The bill after has %s for pods that wait now.", advice.Count(len(servers), "new node")))
	}
	pools, err := memclient.All[karpv1.NodePool](ctx, d.after)
	for _, pool := range pools {
		server, possible := snapshot.Market().StaticServer(pool.Name)
		missing := lo.FromPtr(pool.Spec.Replicas) - int64(d.sizes[pool.Name])
		if d.changed[pool.Name] && possible && missing > 0 {
			// No account has room for more, and the number is the user's.
			const most = 10_000
			servers = append(servers, slices.Repeat([]packing.Server{server}, int(min(missing, most)))...)
			d.Notes = append(d.Notes, fmt.Sprintf("NodePool %s would add %s.", pool.Name, advice.Count(int(missing), "node")))
		}
	}
	return servers, err
}

// price sets the bill after the roll, and finds the caps that it would pass.
func (d *differ) price(ctx context.Context, bought []packing.Server) error {
	b, err := bill.Read(ctx, bill.Source{Kube: d.after, InstanceTypes: d.InstanceTypes})
	if err != nil {
		return err
	}
	gone := lo.SliceToMap(d.going, func(l *leaver) (string, bool) { return l.NodeClaim, !l.stays })
	pools, change := map[string]bill.Cost{}, map[string]bill.Cost{}
	for _, node := range b.Nodes {
		if gone[node.Claim] {
			change[node.Pool] = change[node.Pool].Minus(node.Cost)
		}
	}
	for _, server := range bought {
		pool := &karpv1.NodePool{}
		if err := d.after.Get(ctx, client.ObjectKey{Name: server.Pool}, pool); err != nil {
			return err
		}
		change[server.Pool] = change[server.Pool].Plus(bill.CostOfServer(server).During(timetable.Of(pool)).Rounded())
	}
	for _, pool := range b.Pools {
		pools[pool.Name] = pool.Plus(change[pool.Name])
		d.holdForCap("NodePool "+pool.Name, pool.Cap, pool.Cost, pools[pool.Name])
	}
	d.After = bill.Sum(slices.Collect(maps.Values(pools)), func(cost bill.Cost) bill.Cost { return cost }).Rounded()
	d.holdForCap("the cluster", bill.CapOf(d.world.ClusterCap), b.Total, d.After)
	return nil
}

// holdForCap goes by the rule that a replacement which costs no more is always allowed.
func (d *differ) holdForCap(owner string, limit bill.Cap, before, after bill.Cost) {
	named := slices.ContainsFunc(d.Obstacles, func(obstacle Obstacle) bool { return obstacle.Room })
	if !named && limit.MaxHourlyCost != nil && bill.RoundHourly(after.Hourly) > max(*limit.MaxHourlyCost, before.Hourly) {
		d.hold(nil, Obstacle{
			Message: fmt.Sprintf("the spend cap of %s, %.4f %s an hour, stops the roll before its end", owner, *limit.MaxHourlyCost,
				d.Currency),
			Fix: fmt.Sprintf("raise it to at least %.4f", math.Ceil(after.Hourly*1e4)/1e4), Room: true,
		})
	}
}

// duration has the NodePools roll side by side, each in waves of as many nodes as its budgets allow.
func (d *differ) duration() (longest time.Duration) {
	free := lo.Reject(d.going, func(l *leaver, _ int) bool { return l.Held })
	for _, nodes := range lo.GroupBy(free, func(l *leaver) string { return l.NodePool }) {
		waves := 1
		if drifted := lo.CountBy(nodes, func(l *leaver) bool { return l.Action == Replace }); drifted > 0 {
			waves = int(math.Ceil(float64(drifted) / float64(d.atOnce(nodes[0].pool))))
		}
		longest = max(longest, time.Duration(waves)*(medianStart(nodes)+removal))
	}
	return longest
}

// medianStart is how long the nodes took to open, and zero if none gets a replacement.
func medianStart(nodes []*leaver) time.Duration {
	if lo.EveryBy(nodes, func(l *leaver) bool { return len(l.buys) == 0 }) {
		return 0
	}
	starts := lo.FilterMap(nodes, func(l *leaver, _ int) (time.Duration, bool) {
		claim := l.state.NodeClaim
		opened := lo.FromPtr(claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeInitialized))
		took := opened.LastTransitionTime.Sub(claim.CreationTimestamp.Time)
		// A node that took longer than core waits for one has been rebooted or restored since.
		return took, opened.IsTrue() && took > 0 && took < 15*time.Minute
	})
	slices.Sort(starts)
	return lo.NthOr(starts, len(starts)/2, usualStart)
}
