package published

import (
	"fmt"
	"math"
	"strings"
)

// Date is that of the latest price in the list, which is for Standard storage and was reported by a third party. The
// others are from https://upcloud.com/pricing/ and UpCloud's documentation of 2026-11-13.
const Date = "2026-11-16"

// Currency is the unit of the prices.
const Currency = "EUR"

// Zones are UpCloud's public zones. The list gives each the same prices.
var Zones = []string{
	"au-syd1", "de-fra1", "dk-cph1", "es-mad1", "fi-hel1", "fi-hel2", "nl-ams1", "no-svg1", "pl-waw1", "se-sto1",
	"sg-sin1", "uk-lon1", "us-chi1", "us-nyc1", "us-sjo1",
}

const (
	// DefaultZone is for a NodeClass that names none, where no account or cluster says which it would be in.
	DefaultZone = "fi-hel1"
	// GPUZone is the only zone for which GPU plans are listed.
	GPUZone = "fi-hel2"
)

// extras are in cents an hour, for an address or a GB.
var extras = map[string]float64{"ipv4_address": 0.4812, "storage_standard": 0.0160, "storage_maxiops": 0.0306}

// plan has the fields of the API's plan list.
type plan struct {
	Name      string `json:"name"`
	Cores     int    `json:"core_number"`
	MemoryMiB int    `json:"memory_amount"`
	DiskGB    int    `json:"storage_size"`
	DiskTier  string `json:"storage_tier,omitempty"`
	GPUs      int    `json:"gpu_amount,omitempty"`
	GPUModel  string `json:"gpu_model,omitempty"`
	// cents is the price of an hour.
	cents float64
}

// family lists sizes as cores, GB of memory, GB of bundled disk and EUR a month.
type family struct {
	name, tier string
	sizes      [][4]int
}

var families = []family{
	{"STARTER", "standard", [][4]int{
		{1, 1, 10, 3}, {1, 2, 20, 6}, {1, 4, 30, 10},
		{2, 2, 30, 8}, {2, 4, 30, 12}, {2, 8, 40, 18}, {2, 16, 50, 24},
		{4, 8, 40, 20}, {4, 16, 50, 28},
	}},
	{"PREMIUM", "maxiops", [][4]int{
		{1, 1, 25, 5}, {1, 2, 25, 12},
		{2, 2, 50, 16}, {2, 4, 50, 26}, {2, 8, 100, 38}, {2, 16, 150, 72},
		{4, 8, 100, 52}, {4, 16, 150, 92}, {4, 32, 200, 142},
		{8, 16, 200, 148}, {8, 32, 300, 192}, {8, 64, 300, 268}, {8, 128, 400, 480},
		{16, 32, 300, 310}, {16, 64, 300, 384}, {24, 96, 400, 576},
		{32, 64, 400, 620}, {32, 128, 500, 768}, {38, 192, 500, 1024},
		{48, 96, 400, 1056}, {48, 256, 500, 1364},
		{64, 128, 500, 1248}, {64, 384, 500, 1992}, {80, 512, 500, 2552},
	}},
	{"CLOUDNATIVE", "", [][4]int{
		{1, 4, 0, 12}, {1, 8, 0, 20},
		{2, 4, 0, 15}, {2, 8, 0, 24}, {2, 16, 0, 34},
		{4, 8, 0, 32}, {4, 16, 0, 68}, {4, 24, 0, 72}, {4, 32, 0, 90}, {4, 48, 0, 160},
		{6, 16, 0, 74}, {6, 24, 0, 78},
		{8, 16, 0, 80}, {8, 24, 0, 84}, {8, 32, 0, 130}, {8, 48, 0, 190}, {8, 64, 0, 220}, {8, 96, 0, 240}, {8, 128, 0, 340},
		{12, 24, 0, 90}, {12, 32, 0, 145},
		{16, 32, 0, 160}, {16, 48, 0, 230}, {16, 64, 0, 270}, {16, 96, 0, 340}, {16, 128, 0, 370}, {16, 192, 0, 560},
		{20, 64, 0, 285}, {20, 96, 0, 380}, {24, 256, 0, 720},
		{32, 64, 0, 300}, {32, 128, 0, 460}, {32, 192, 0, 670}, {32, 256, 0, 740}, {32, 384, 0, 880},
		{48, 384, 0, 920}, {48, 512, 0, 1200},
		{64, 192, 0, 700}, {64, 256, 0, 820}, {64, 384, 0, 980}, {64, 512, 0, 1400}, {80, 512, 0, 1800},
	}},
}

// gpuPlans have one GPU each, and their prices are published by the hour, in cents.
var gpuPlans = []struct {
	model           string
	cores, memoryGB int
	cents, spot     float64
}{{"L4", 8, 64, 58, 57}, {"L40S", 8, 64, 111, 83}, {"H100", 12, 240, 217, 179}}

func plans() []plan {
	var all []plan
	for _, f := range families {
		for _, size := range f.sizes {
			cores, memoryGB, diskGB, monthly := size[0], size[1], size[2], size[3]
			all = append(all, plan{
				Name: fmt.Sprintf("%s-%dxCPU-%dGB", f.name, cores, memoryGB), Cores: cores, MemoryMiB: memoryGB << 10, DiskGB: diskGB, DiskTier: f.tier,
				// The API gives a 672nd of the month's price, cut to four decimals.
				cents: math.Floor(float64(monthly)*1e6/672) / 1e4,
			})
		}
	}
	for _, g := range gpuPlans {
		onDemand := plan{
			Name: fmt.Sprintf("GPU-%dxCPU-%dGB-1x%s", g.cores, g.memoryGB, g.model), Cores: g.cores, MemoryMiB: g.memoryGB << 10,
			GPUs: 1, GPUModel: "NVIDIA " + g.model, cents: g.cents,
		}
		spot := onDemand
		spot.Name, spot.cents = strings.Replace(spot.Name, "GPU-", "GPU-SPOT-", 1), g.spot
		all = append(all, onDemand, spot)
	}
	return all
}
