// Package pricing gives the price of a whole node, from the last good copy of the account's price list.
package pricing

import (
	"context"
	"errors"
	"maps"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// List is one immutable copy of the price list.
type List struct {
	prices upcloud.Prices
}

// Provider keeps the current List.
type Provider struct {
	catalogue upcloud.Catalogue
	list      lookup.Copy[List]
}

// NewProvider returns a provider with no prices yet.
func NewProvider(catalogue upcloud.Catalogue) *Provider {
	return &Provider{catalogue: catalogue}
}

// Refresh loads the price list. On failure the previous one stays in use.
func (p *Provider) Refresh(ctx context.Context) error { return p.list.Refresh(ctx, p.fetch) }

// fetch keeps the previous prices of a zone for which the answer has none.
func (p *Provider) fetch(ctx context.Context) (*List, error) {
	prices, err := p.catalogue.GetPrices(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(prices.Zones, func(_ string, zone upcloud.ZonePrices) bool { return len(zone.Plans) == 0 })
	if len(prices.Zones) == 0 {
		return nil, errors.New("UpCloud listed no price for any plan")
	}
	if previous := p.List(); previous != nil && previous.Currency() == prices.Currency {
		prices.Zones = lo.Assign(previous.prices.Zones, prices.Zones)
	}
	return &List{prices: prices}, nil
}

// List returns the current prices, or nil before the first load. The pointer changes only when a price does.
func (p *Provider) List() *List { return p.list.Get() }

// State reports whether the prices have loaded, and why a load failed.
func (p *Provider) State() *lookup.State { return &p.list.State }

// Currency is the account's currency, or "" if UpCloud did not say.
func (l *List) Currency() string { return l.prices.Currency }
