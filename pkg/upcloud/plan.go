package upcloud

import (
	"context"
	"encoding/json"
	"strings"
	"unicode"
)

const (
	TierMaxIOPS  = "maxiops"
	TierStandard = "standard"
	TierHDD      = "hdd"
)

// Catalogue says what UpCloud sells, where, and at what price. A Client asks the API.
type Catalogue interface {
	ListPlans(context.Context) ([]Plan, error)
	ListZones(context.Context) ([]Zone, error)
	GetPrices(context.Context) (Prices, error)
}

// Plan is a server size.
type Plan struct {
	Name      string
	Cores     int
	MemoryMiB int
	// DiskGB and DiskTier are the bundled disk. A plan without one bundles no address either.
	DiskGB           int
	DiskTier         string
	PublicTrafficOut int
	GPUs             int
	GPUModel         string
	Discontinued     bool
}

func (p *Plan) UnmarshalJSON(data []byte) error {
	var wire struct {
		Name     string `json:"name"`
		Cores    number `json:"core_number"`
		Memory   number `json:"memory_amount"`
		DiskGB   number `json:"storage_size"`
		DiskTier string `json:"storage_tier"`
		Traffic  number `json:"public_traffic_out"`
		GPUs     number `json:"gpu_amount"`
		GPUModel string `json:"gpu_model"`
		Current  string `json:"current_offering"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*p = Plan{
		Name: wire.Name, Cores: int(wire.Cores), MemoryMiB: int(wire.Memory), DiskGB: int(wire.DiskGB), DiskTier: wire.DiskTier,
		PublicTrafficOut: int(wire.Traffic), GPUs: int(wire.GPUs), GPUModel: wire.GPUModel, Discontinued: wire.Current == "no",
	}
	return nil
}

// Family is the lower-case first part of the name, or "general" when the name starts with the size.
func (p *Plan) Family() string {
	prefix, _, _ := strings.Cut(p.Name, "-")
	if prefix == "" || unicode.IsDigit(rune(prefix[0])) {
		return "general"
	}
	return strings.ToLower(prefix)
}

// Spot reports whether UpCloud may reclaim the server. The API shows this only in the plan's name.
func (p *Plan) Spot() bool { return strings.Contains(p.Name, "-SPOT-") }

// RefusesTier reports whether UpCloud documents that the plan cannot have a disk of this tier. Other such limits are
// learned from failed launches.
func (p *Plan) RefusesTier(tier string) bool { return p.Family() == "dev" && tier == TierMaxIOPS }

// ListPlans returns the catalogue, in no fixed order.
func (c *Client) ListPlans(ctx context.Context) ([]Plan, error) {
	return read(ctx, c, "list plans", "/plan", at[[]Plan]("plans", "plan"))
}

// GPUStock is how many servers of each GPU plan each zone has room for. A plan that is absent has none.
type GPUStock map[string]map[string]int

func (c *Client) GetGPUStock(ctx context.Context) (GPUStock, error) {
	return readOptional(ctx, c, "get GPU stock", "/device/availability?type=gpu", decodeGPUStock)
}

func decodeGPUStock(data []byte) (GPUStock, error) {
	wire, err := unwrap[map[string]struct {
		Plans map[string]struct {
			Amount number `json:"amount"`
		} `json:"gpu_plans"`
	}](data)
	if err != nil {
		return nil, err
	}
	stock := GPUStock{}
	understood := len(wire) == 0
	for zone, entry := range wire {
		if entry.Plans != nil {
			understood = true
		}
		stock[zone] = map[string]int{}
		for plan, count := range entry.Plans {
			stock[zone][plan] = int(count.Amount)
		}
	}
	// No recording of this answer exists, and another shape must not read as "sold out everywhere".
	if !understood {
		return nil, errShape
	}
	return stock, nil
}
