package upcloud

import (
	"context"
	"encoding/json"
	"math"
	"strings"
)

// Prices are per hour, in whole units of the account's currency.
type Prices struct {
	// Currency is empty when UpCloud did not say.
	Currency string
	Zones    map[string]ZonePrices
}

// ZonePrices are the prices in one zone. Whatever has no usable price is absent.
type ZonePrices struct {
	Plans map[string]float64
	// DiskGB is by tier.
	DiskGB map[string]float64
	IPv4   *float64
	// Core and MemoryMiB price a server with the plan CustomPlan.
	Core, MemoryMiB *float64
}

func (c *Client) GetPrices(ctx context.Context) (Prices, error) {
	return read(ctx, c, "get prices", "/price", decodePrices)
}

func decodePrices(data []byte) (Prices, error) {
	wire, err := unwrap[struct {
		Currency string                       `json:"currency"`
		Zones    []map[string]json.RawMessage `json:"zone"`
	}](data, "prices")
	if err != nil {
		return Prices{}, err
	}
	prices := Prices{Currency: wire.Currency, Zones: map[string]ZonePrices{}}
	for _, items := range wire.Zones {
		var name string
		if json.Unmarshal(items["name"], &name) == nil {
			prices.Zones[name] = decodeZonePrices(items)
		}
	}
	if len(prices.Zones) == 0 {
		return Prices{}, errShape
	}
	return prices, nil
}

func decodeZonePrices(items map[string]json.RawMessage) ZonePrices {
	zone := ZonePrices{Plans: map[string]float64{}, DiskGB: map[string]float64{}}
	for key, raw := range items {
		var item struct {
			Amount float64  `json:"amount"`
			Cents  *float64 `json:"price"`
		}
		if json.Unmarshal(raw, &item) != nil || item.Cents == nil || *item.Cents < 0 || item.Amount <= 0 {
			continue
		}
		price := *item.Cents / item.Amount / 100
		plan, isPlan := strings.CutPrefix(key, "server_plan_")
		switch {
		case math.IsInf(price, 0):
		case isPlan && price > 0:
			zone.Plans[plan] = price
		case key == "ipv4_address":
			zone.IPv4 = &price
		case key == "server_core":
			zone.Core = &price
		case key == "server_memory":
			zone.MemoryMiB = &price
		case key == "storage_"+TierMaxIOPS, key == "storage_"+TierStandard, key == "storage_"+TierHDD:
			zone.DiskGB[strings.TrimPrefix(key, "storage_")] = price
		}
	}
	return zone
}
