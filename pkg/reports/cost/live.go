package cost

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// quotaMaxAge keeps a screen that is left open from using up the account's calls.
const quotaMaxAge = time.Minute

// Moment is one screen of cost --watch.
type Moment struct {
	At time.Time `json:"at"`
	bill.Cost
	Currency string        `json:"currency"`
	Nodes    []bill.Node   `json:"nodes"`
	Rolls    []why.Roll    `json:"rolls"`
	Waiting  []why.Waiting `json:"waiting"`
}

// Look reads the cluster anew. The session must have a cluster, and be loaded.
func Look(ctx context.Context, s *session.Session) (*Moment, error) {
	objects := memclient.Of(s.Kube.Client)
	b, err := bill.Read(ctx, bill.Source{Kube: objects, InstanceTypes: s.InstanceTypes, ListPrices: s.ListPrices})
	if err != nil {
		return nil, err
	}
	m := &Moment{
		At: s.Kube.Clock.Now().UTC().Truncate(time.Second), Cost: b.Total, Currency: b.Currency,
		Nodes: lo.CoalesceSliceOrEmpty(b.Nodes), Rolls: why.Rolls(b.Nodes), Waiting: []why.Waiting{},
	}
	// In order of price, the rows would jump about.
	slices.SortFunc(m.Nodes, func(a, b bill.Node) int { return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Claim, b.Claim)) })
	pods, err := memclient.All[corev1.Pod](ctx, objects)
	if err != nil || !slices.ContainsFunc(pods, why.Waits) {
		return m, err
	}
	config := why.Config{}
	if !s.ListPrices {
		config.Client = s.Client
		// Without the quotas, the reasons only leave them out.
		_ = s.InstanceTypes.Quota.RefreshIfOlder(ctx, quotaMaxAge)
	}
	// The explainer loads the blocks that the controller has now.
	s.InstanceTypes.Availability.Lift(func(availability.Block) bool { return true })
	if ctx, config.World, err = dryrun.New(ctx, objects, s.DryRun()); err != nil {
		return nil, err
	}
	m.Waiting, err = config.Waiting(ctx, pods)
	return m, err
}
