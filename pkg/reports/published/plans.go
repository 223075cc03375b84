package published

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

// These are the prices of an hour.
const (
	addressCents    = 0.4812
	standardGBCents = 0.0160
	maxIOPSGBCents  = 0.0306
)

type family struct {
	// tier is that of the bundled disk.
	name, tier string
	sizes      []size
}

type size struct{ cores, memoryGB, diskGB, monthlyEUR int }

var families = []family{
	{"STARTER", "standard", []size{
		{1, 1, 10, 3}, {1, 2, 20, 6}, {1, 4, 30, 10},
		{2, 2, 30, 8}, {2, 4, 30, 12}, {2, 8, 40, 18}, {2, 16, 50, 24},
		{4, 8, 40, 20}, {4, 16, 50, 28},
	}},
	{"PREMIUM", "maxiops", []size{
		{1, 1, 25, 5}, {1, 2, 25, 12},
		{2, 2, 50, 16}, {2, 4, 50, 26}, {2, 8, 100, 38}, {2, 16, 150, 72},
		{4, 8, 100, 52}, {4, 16, 150, 92}, {4, 32, 200, 142},
		{8, 16, 200, 148}, {8, 32, 300, 192}, {8, 64, 300, 268}, {8, 128, 400, 480},
		{16, 32, 300, 310}, {16, 64, 300, 384}, {24, 96, 400, 576},
		{32, 64, 400, 620}, {32, 128, 500, 768}, {38, 192, 500, 1024},
		{48, 96, 400, 1056}, {48, 256, 500, 1364},
		{64, 128, 500, 1248}, {64, 384, 500, 1992}, {80, 512, 500, 2552},
	}},
	{"CLOUDNATIVE", "", []size{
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
