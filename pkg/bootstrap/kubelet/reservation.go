package kubelet

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// band is one step of a sliding scale, like a tax band: of the next size units, share is reserved.
type band struct{ size, share float64 }

var (
	cpuBands    = []band{{1000, 0.06}, {1000, 0.01}, {2000, 0.005}, {math.Inf(1), 0.0025}}
	memoryBands = []band{{4096, 0.25}, {4096, 0.20}, {8192, 0.10}, {114688, 0.06}, {math.Inf(1), 0.02}}
)

// defaultReservation reserves memory for each pod slot, but at most a share of the plan, since a small server never
// fills its slots.
func defaultReservation(cores, memoryMiB int, pods int64) v1alpha1.Reservation {
	memory := min(255+11*pods, max(255, banded(memoryMiB, memoryBands)))
	return v1alpha1.Reservation{
		"cpu":               v1alpha1.Quantity(fmt.Sprintf("%dm", banded(cores*1000, cpuBands))),
		"memory":            v1alpha1.Quantity(fmt.Sprintf("%dMi", memory)),
		"ephemeral-storage": "1Gi",
	}
}

func banded(amount int, bands []band) int64 {
	left, total := float64(amount), 0.0
	for _, b := range bands {
		part := min(left, b.size)
		total += part * b.share
		left -= part
	}
	return int64(math.Round(total))
}

// resourcesOf leaves out process IDs, which are not scheduled.
func resourcesOf(reservation v1alpha1.Reservation) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if quantity, err := v1alpha1.ParseQuantity(string(reservation[string(name)])); err == nil {
			list[name] = quantity
		}
	}
	return list
}

// thresholdOf follows the kubelet: percentages are float32, and 100% turns a signal off.
func thresholdOf(threshold v1alpha1.Threshold, capacity int64) (resource.Quantity, error) {
	number, isPercentage := strings.CutSuffix(string(threshold), "%")
	if !isPercentage {
		return v1alpha1.ParseQuantity(number)
	}
	percent, err := strconv.ParseFloat(number, 32)
	if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
		return resource.Quantity{}, fmt.Errorf("%q is not a percentage from 0%% to 100%%", threshold)
	}
	if threshold == "100%" {
		percent = 0
	}
	return *resource.NewQuantity(int64(float64(capacity)*float64(float32(percent)/100)), resource.BinarySI), nil
}
