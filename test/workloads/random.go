package workloads

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Random draws 10 to 500 pods of 1 to 8 shapes. In about one mix of five, one shape is a few pods of 4 to 12 CPUs,
// which no Starter plan holds.
func Random(seed int64) Workload {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	// The logarithm is uniform, so that small batches, where one server matters most, are as common as large ones.
	pods := int(math.Round(10 * math.Pow(50, random.Float64())))
	shapes := 1 + random.IntN(8)
	var large []Group
	if shapes > 1 && random.IntN(4) == 0 {
		cores, gibPerCore := int64(4+2*random.IntN(5)), int64(1)<<random.IntN(4)
		large = []Group{{Count: 1 + random.IntN(3), MilliCPU: cores * 1000, MemoryMiB: cores * gibPerCore * 1024}}
		pods, shapes = pods-large[0].Count, shapes-1
	}
	return Workload{Name: fmt.Sprintf("random-%d", seed), Groups: append(draw(random, pods, shapes), large...)}
}

// Wide draws exactly so many pods of so many different shapes. It needs at least one shape, and a pod for each.
func Wide(seed int64, pods, shapes int) Workload {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	return Workload{Name: fmt.Sprintf("wide-%d-%dx%d", seed, pods, shapes), Groups: draw(random, pods, shapes)}
}

// draw gives each shape one pod, and shares out the rest so that small shapes tend to have more replicas.
func draw(random *rand.Rand, pods, shapes int) []Group {
	menu := commonShapes()
	random.Shuffle(len(menu), func(i, j int) { menu[i], menu[j] = menu[j], menu[i] })
	groups, limits, total := make([]Group, shapes), make([]float64, shapes), 0.0
	for i := range groups {
		groups[i] = menu[i%len(menu)]
		// Shapes stay different once the menu has run out.
		groups[i].MilliCPU += int64(i / len(menu))
		total += (0.1 + random.Float64()) / math.Sqrt(float64(groups[i].MilliCPU))
		limits[i] = total
	}
	for range pods - shapes {
		i, _ := slices.BinarySearch(limits, random.Float64()*total)
		groups[i].Count++
	}
	return groups
}

// commonShapes has one pod of each round CPU request with 0.5 to 8 GiB a CPU, rounded up to 32 MiB.
func commonShapes() []Group {
	var shapes []Group
	for _, milliCPU := range []int64{50, 100, 200, 250, 500, 750, 1000, 1500, 2000} {
		for _, mibPerCPU := range []int64{512, 1024, 2048, 4096, 8192} {
			shapes = append(shapes, Group{Count: 1, MilliCPU: milliCPU, MemoryMiB: (milliCPU*mibPerCPU + 31999) / 32000 * 32})
		}
	}
	return shapes
}

// CPULimit draws a limit of 1.05 to 1.5 times the CPUs that a workload requests, rounded up to whole cores.
func CPULimit(seed int64, workload Workload) int64 {
	var milliCPU int64
	for _, group := range workload.Groups {
		milliCPU += int64(group.Count) * group.MilliCPU
	}
	factor := 1.05 + 0.45*rand.New(rand.NewPCG(uint64(seed), 2)).Float64()
	return int64(math.Ceil(factor * float64(milliCPU) / 1000))
}
