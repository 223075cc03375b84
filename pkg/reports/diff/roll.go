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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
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
	for _, l := range d.going {
		if l.Action == Replace {
			if err := d.replace(ctx, snapshot, l); err != nil {
				return fmt.Errorf("planning the replacement of node %s: %w", l.Name, err)
			}
		}
		l.Buys = lo.Map(l.buys, func(server packing.Server, _ int) string { return server.InstanceType.Name })
	}
	added, err := d.growth(ctx, snapshot)
	if err != nil {
		return err
	}
	bought := append(lo.FlatMap(d.going, func(l *leaver, _ int) []packing.Server { return l.buys }), added...)
	if !slices.ContainsFunc(d.Obstacles, func(obstacle Obstacle) bool { return obstacle.Room }) {
		for _, limit := range snapshot.Exceeded(bought, providerIDs(d.going...)) {
			d.hold(nil, Obstacle{Message: limit.Description + " stops the roll before its end", Fix: limit.Fix, Room: true})
		}
	}
	d.Minutes = int(math.Ceil(d.duration().Minutes()))
	return d.price(ctx, bought)
}

func providerIDs(nodes ...*leaver) sets.Set[string] {
	return sets.New(lo.Map(nodes, func(l *leaver, _ int) string { return l.state.ProviderID() })...)
}

// replace plans one node's replacement as if it were the first, which is when there is least room. The free room of other nodes
// is used only if there is no other way, since every node would count on the same.
func (d *differ) replace(ctx context.Context, snapshot *packing.Snapshot, l *leaver) error {
	if l.pool.Spec.Replicas != nil {
		return d.replaceStatic(snapshot, l)
	}
	pods := slices.Concat(l.moving, d.world.Headroom()[l.state.ProviderID()])
	if len(pods) == 0 {
		return nil
	}
	request := packing.Request{Pods: pods, Without: providerIDs(l), Replaces: []string{l.NodeClaim}, Workers: 1}
	var stuck map[*corev1.Pod]error
	var servers []packing.Server
	try := func(ownNodes bool, ignore packing.Ignore) error {
		request.Ignore, request.Full = ignore, func(*state.StateNode) bool { return ownNodes }
		plan, err := snapshot.Plan(ctx, request)
		stuck, servers = plan.Chosen.PodErrors, plan.Servers()
		if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
			stuck, err = map[*corev1.Pod]error{pods[0]: err}, nil
		}
		return err
	}
	for _, ownNodes := range []bool{true, false} {
		if err := try(ownNodes, packing.Ignore{}); err != nil || len(stuck) == 0 {
			l.buys = servers
			return err
		}
	}
	pod := lo.MinBy(lo.Keys(stuck), func(a, b *corev1.Pod) bool { return a.Name < b.Name })
	refusal := stuck[pod]
	if err := try(false, packing.Ignore{Limits: true, Quotas: true, Caps: true}); err != nil {
		return err
	}
	if len(stuck) > 0 {
		return d.holdForPlace(ctx, l, lo.MinBy(lo.Keys(stuck), func(a, b *corev1.Pod) bool { return a.Name < b.Name }))
	}
	l.buys = servers
	if _, capped := errors.AsType[*spend.CapError](refusal); capped {
		cause, fix := advice.Of(refusal, "")
		d.hold(l, Obstacle{Message: cause, Fix: fix, Room: true})
	} else if !d.holdForLimits(snapshot, l) {
		return d.holdForPlace(ctx, l, pod)
	}
	return nil
}

func (d *differ) replaceStatic(snapshot *packing.Snapshot, l *leaver) error {
	server, possible := snapshot.Market().StaticServer(l.NodePool)
	if !possible {
		d.hold(l, Obstacle{
			Message: fmt.Sprintf("NodePool %s would have no plan that it can buy", l.NodePool), Room: true,
			Fix: "loosen its requirements, or raise the account's quotas; `controller plans` lists what there is",
		})
		return nil
	}
	l.buys = []packing.Server{server}
	d.holdForLimits(snapshot, l)
	return nil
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
			Message: fmt.Sprintf("the spend cap of %s, %.4f %s an hour, stops the roll before its end", owner, *limit.MaxHourlyCost, d.Currency),
			Fix:     fmt.Sprintf("raise it to at least %.4f", math.Ceil(after.Hourly*1e4)/1e4), Room: true,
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
