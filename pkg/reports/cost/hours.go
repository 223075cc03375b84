package cost

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Timetable is that of one NodePool, whose monthly costs count only its BilledHours in each week.
type Timetable struct {
	NodePool    string  `json:"nodePool"`
	Awake       string  `json:"awake"`
	BilledHours float64 `json:"billedHoursPerWeek"`
	// AsleepUntil is zero while it is awake. WhenAwake is then nil, and otherwise the cost of nodes for the pods that wait.
	AsleepUntil time.Time  `json:"asleepUntil,omitzero"`
	WhenAwake   *bill.Cost `json:"whenAwake,omitempty"`
}

func timetables(ctx context.Context, world *dryrun.World) ([]Timetable, error) {
	pools, err := memclient.All[karpv1.NodePool](ctx, world.Objects)
	if err != nil {
		return nil, err
	}
	var all []Timetable
	now := world.Clock.Now()
	for _, pool := range pools {
		hours := timetable.Of(pool)
		if hours.BilledHours() == 0 || !v1alpha1.UsesNodeClass(pool) {
			continue
		}
		entry := Timetable{NodePool: pool.Name, Awake: hours.Text, BilledHours: hours.BilledHours()}
		if hours.Asleep(now) {
			entry.AsleepUntil = hours.Next(now).Start.UTC()
			if entry.WhenAwake, err = whenAwake(ctx, world, pool); err != nil {
				return nil, err
			}
		}
		all = append(all, entry)
	}
	slices.SortFunc(all, func(a, b Timetable) int { return cmp.Compare(a.NodePool, b.NodePool) })
	return all, nil
}

// whenAwake plans the purchase that a sleeping NodePool will make. It is nil for a static one, which plans nothing.
func whenAwake(ctx context.Context, world *dryrun.World, pool *karpv1.NodePool) (*bill.Cost, error) {
	snapshot, err := world.Snapshot(ctx)
	if err != nil || pool.Spec.Replicas != nil || !packing.IsActive(pool) {
		return nil, err
	}
	pods, err := world.Provisioner.GetPendingPods(ctx)
	if err != nil {
		return nil, err
	}
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return lo.FromPtr(snapshot.Market().WaitsFor(pod)).Pool == pool.Name
	})
	awake := snapshot.Awake()
	plan, err := awake.Plan(ctx, packing.Request{Pods: pods, Pool: pool.Name, PodsWait: true, Budget: world.Budget()})
	return new(bill.Sum(plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim) bill.Cost {
		server, _ := awake.Market().Server(claim)
		return bill.CostOfServer(server).During(timetable.Of(pool))
	}).Rounded()), err
}

// Buffer is the part of the unrequested cost that one CapacityBuffer's room takes.
type Buffer struct {
	Name string `json:"name"`
	Pods int    `json:"pods"`
	bill.Cost
}

func buffers(ctx context.Context, world *dryrun.World, b *bill.Bill) ([]Buffer, error) {
	costs, err := b.ByBuffer(ctx, world.Kube, world.Headroom())
	return lo.Map(slices.Sorted(maps.Keys(costs)), func(name string, _ int) Buffer {
		return Buffer{Name: name, Pods: costs[name].Pods, Cost: costs[name].Cost.Rounded()}
	}), err
}
