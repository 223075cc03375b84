// Package network finds where a class's servers can be put: zones, private networks, server groups and UKS clusters.
package network

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// The most nodes that UpCloud's documentation gives for the development and production plans of UKS.
	developmentNodeLimit = 30
	productionNodeLimit  = 120

	clusterPlansMaxAge = 6 * time.Hour
)

// Provider caches these lookups, and keeps the last good answers through an outage.
type Provider struct {
	zones    *lookup.Cache[[]upcloud.Zone]
	networks *lookup.Cache[[]upcloud.Network]
	groups   *lookup.Cache[upcloud.ServerGroup]
	clusters *lookup.Cache[upcloud.ManagedCluster]
	plans    *lookup.Cache[[]upcloud.ClusterPlan]
}

func NewProvider(client *upcloud.Client, catalogue upcloud.Catalogue, clk clock.PassiveClock) *Provider {
	return &Provider{
		zones:    lookup.New(clk, func(ctx context.Context, _ string) ([]upcloud.Zone, error) { return catalogue.ListZones(ctx) }),
		networks: lookup.New(clk, client.ListPrivateNetworks),
		groups:   lookup.New(clk, client.GetServerGroup),
		clusters: lookup.New(clk, client.GetManagedCluster),
		plans: lookup.New(clk, func(ctx context.Context, _ string) ([]upcloud.ClusterPlan, error) {
			return client.ListClusterPlans(ctx)
		}),
	}
}

func (p *Provider) Zones(ctx context.Context, maxAge time.Duration) ([]upcloud.Zone, error) {
	return p.zones.LastGood(ctx, "", maxAge)
}

// Select returns the zone's private networks that match any term.
func (p *Provider) Select(
	ctx context.Context, zone string, terms []v1alpha1.NetworkSelectorTerm, maxAge time.Duration,
) ([]upcloud.Network, error) {
	all, err := p.networks.LastGood(ctx, zone, maxAge)
	return slices.DeleteFunc(slices.Clone(all), func(n upcloud.Network) bool {
		return !slices.ContainsFunc(terms, func(term v1alpha1.NetworkSelectorTerm) bool {
			return (term.UUID == "" || strings.EqualFold(term.UUID, n.UUID)) &&
				(term.Name == "" || term.Name == n.Name) && n.Labels.Contains(term.Labels)
		})
	}), err
}

func (p *Provider) ServerGroup(ctx context.Context, uuid string, maxAge time.Duration) (upcloud.ServerGroup, error) {
	return p.groups.LastGood(ctx, uuid, maxAge)
}

func (p *Provider) ManagedCluster(ctx context.Context, uuid string, maxAge time.Duration) (upcloud.ManagedCluster, error) {
	return p.clusters.LastGood(ctx, uuid, maxAge)
}

// NodeLimit returns the most nodes that a UKS plan allows, or 0 if that is unknown. If UpCloud does not list the plan, or
// the account may not read the list, it returns the documented limit for a plan of that kind.
func (p *Provider) NodeLimit(ctx context.Context, plan string) int32 {
	listed, _ := p.plans.LastGood(ctx, "", clusterPlansMaxAge)
	for _, entry := range listed {
		if entry.Name == plan && entry.MaxNodes > 0 {
			return entry.MaxNodes
		}
	}
	switch {
	case strings.HasPrefix(plan, "dev"):
		return developmentNodeLimit
	case strings.HasPrefix(plan, "prod"):
		return productionNodeLimit
	default:
		return 0
	}
}
