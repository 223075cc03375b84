package cost

import (
	"context"
	"time"

	"github.com/samber/lo"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Move is the next one that a NodePool makes if its load stays as it is.
type Move struct {
	NodePool string    `json:"nodePool"`
	At       time.Time `json:"at"`
	// Nodes are in the order in which they go, and Buys counts the new ones by plan.
	Nodes        []Leaving      `json:"nodes"`
	Buys         map[string]int `json:"buys"`
	HourlySaving float64        `json:"hourlySaving"`
}

type Leaving struct {
	Name string    `json:"name"`
	Plan string    `json:"plan"`
	Pods int       `json:"pods"`
	At   time.Time `json:"at"`
}

func (r *Report) addMoves(ctx context.Context, planner *packing.Planner) error {
	snapshot, err := planner.Snapshot(ctx)
	if err != nil {
		return err
	}
	found, err := snapshot.NextMoves(ctx, planner.Budget())
	r.MovesKnownUntil = lo.Earliest(lo.Values(found.Unsearched)...).UTC().Truncate(time.Second)
	r.Moves = lo.Map(found.Moves, func(move *packing.Move, _ int) Move {
		nodes := lo.Map(move.Nodes, func(node packing.Leaving, _ int) Leaving {
			return Leaving{Name: node.Name, Plan: node.Plan, Pods: node.Pods, At: node.At.UTC().Truncate(time.Second)}
		})
		buys := lo.CountValuesBy(move.Plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim) string {
			server, _ := snapshot.Market().Server(claim)
			return server.InstanceType.Name
		})
		return Move{NodePool: move.Pool, At: nodes[0].At, Nodes: nodes, Buys: buys, HourlySaving: bill.RoundHourly(move.Saving)}
	})
	return err
}
