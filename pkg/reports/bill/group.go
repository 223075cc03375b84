package bill

import (
	"context"
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// noise is the share of a price below which a saving may be only the rounding of recorded prices.
	noise = 0.01
	// attempts bounds how often a group is planned again without the nodes whose pods found no place.
	attempts = 3
	// groupPods is about how many pods are planned at once, as the scheduler holds copies of them all.
	groupPods = 500
)

// group is some nodes of one NodePool that are replaced together.
type group struct {
	nodes []candidate
	// open holds the provider IDs of the nodes that stay, and whose free room the group's pods may use.
	open   sets.Set[string]
	ignore packing.Ignore
	// plain leaves the choice of servers to core's scheduler.
	plain bool
	// stuck counts the nodes that were taken out of the group, because a pod of theirs found no place.
	stuck int

	// servers would replace the nodes.
	servers []packing.Server
}

// groups divides nodes evenly by their pods, so that no small remainder has to be packed by itself.
func groups(nodes []candidate) [][]candidate {
	pods := max(lo.SumBy(nodes, func(c candidate) int { return len(c.pods) }), 1)
	count := (pods + groupPods - 1) / groupPods
	seen := 0
	return lo.PartitionBy(nodes, func(c candidate) int {
		index := min(seen*count/pods, count-1)
		seen += len(c.pods)
		return index
	})
}

// replace finds the servers for as many of the group's nodes as it can.
func (g *group) replace(ctx context.Context, snapshot *packing.Snapshot) error {
	for range attempts {
		placed, err := g.plan(ctx, snapshot)
		if errors.Is(err, context.DeadlineExceeded) {
			return errors.New("planning took too long")
		}
		if err != nil {
			return err
		}
		hasPlace := lo.KeyBy(placed, (*corev1.Pod).GetUID)
		movable, stuck := lo.FilterReject(g.nodes, func(c candidate, _ int) bool {
			return lo.EveryBy(c.pods, func(pod *corev1.Pod) bool { return hasPlace[pod.UID] != nil })
		})
		if len(stuck) == 0 {
			return nil
		}
		g.nodes = movable
		g.open = g.open.Union(providerIDs(stuck))
		g.stuck += len(stuck)
	}
	return errors.New("some of its pods fit no node that can be bought")
}

// plan sets the group's servers as if its nodes had never been bought, and every class packed for price. It returns the
// pods that have a place.
func (g *group) plan(ctx context.Context, snapshot *packing.Snapshot) ([]*corev1.Pod, error) {
	mode := packing.PackAll
	if g.plain {
		mode = packing.PackNone
	}
	plan, err := snapshot.Plan(ctx, packing.Request{
		Pods:    lo.FlatMap(g.nodes, func(c candidate, _ int) []*corev1.Pod { return c.pods }),
		Without: providerIDs(g.nodes), FreeQuota: true,
		Full:    func(node *state.StateNode) bool { return !g.open.Has(node.ProviderID()) },
		Packing: mode, Ignore: packing.Ignore{Limits: g.ignore.Limits, Quotas: g.ignore.Quotas, Caps: true},
		// As in estimate, the pods are taken to be pending while the new nodes come up.
		PodsWait: true,
		// One worker leaves the other cores to the provisioner.
		Workers: 1,
	})
	g.servers = nil
	placed := lo.FlatMap(plan.Chosen.ExistingNodes, func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods })
	for _, claim := range plan.Chosen.NewNodeClaims {
		if server, possible := snapshot.Market().Server(claim); possible {
			g.servers = append(g.servers, server)
			placed = append(placed, claim.Pods...)
		}
	}
	return placed, err
}

// saving is negative if the new nodes cost more. It prices the old and the new from the planner's price list,
// and applies the relative difference to the billed cost. That way a discount or another currency in the recorded
// prices is not mistaken for a saving.
func (g *group) saving() (_ Cost, worthwhile bool) {
	if len(g.nodes) == 0 {
		return Cost{}, false
	}
	billed := Sum(g.nodes, func(c candidate) Cost { return c.Cost })
	before := Sum(g.nodes, func(c candidate) Cost { return c.listed })
	after := Sum(g.servers, CostOfServer)
	hourly, monthly := 1-after.Hourly/before.Hourly, 1-after.Monthly/before.Monthly
	return Cost{Hourly: hourly * billed.Hourly, Monthly: monthly * billed.Monthly}, min(hourly, monthly) >= noise
}

// CostOfServer returns what a planned server would be billed.
func CostOfServer(server packing.Server) Cost {
	return Cost{Hourly: server.Price, Monthly: server.MonthlyPrice}
}
