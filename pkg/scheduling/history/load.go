package history

import corev1 "k8s.io/api/core/v1"

// Load is what some pods request, or the room for that. Memory is in bytes.
type Load struct {
	CPUs   float64 `json:"cpus"`
	Memory float64 `json:"memory"`
	Pods   float64 `json:"pods"`
}

func LoadOf(list corev1.ResourceList) Load {
	return Load{list.Cpu().AsApproximateFloat64(), list.Memory().AsApproximateFloat64(), list.Pods().AsApproximateFloat64()}
}

func (l Load) Plus(o Load) Load { return Load{l.CPUs + o.CPUs, l.Memory + o.Memory, l.Pods + o.Pods} }

// Less is never below zero.
func (l Load) Less(o Load) Load { return l.Plus(o.Times(-1)).AtLeast(Load{}) }

func (l Load) Times(factor float64) Load {
	return Load{l.CPUs * factor, l.Memory * factor, l.Pods * factor}
}

func (l Load) AtLeast(o Load) Load {
	return Load{max(l.CPUs, o.CPUs), max(l.Memory, o.Memory), max(l.Pods, o.Pods)}
}

func (l Load) AtMost(o Load) Load {
	return Load{min(l.CPUs, o.CPUs), min(l.Memory, o.Memory), min(l.Pods, o.Pods)}
}

// ShareOf returns how many times the load fills a room, in the resource that runs out first.
func (l Load) ShareOf(room Load) float64 {
	const least = 1e-9
	return max(l.CPUs/max(room.CPUs, least), l.Memory/max(room.Memory, least), l.Pods/max(room.Pods, least))
}

func (l Load) Fits(room Load) bool {
	const rounding = 1e-6
	return l.ShareOf(room) <= 1+rounding
}
