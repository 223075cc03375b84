package packing

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

// wholeNode is the room in a dimension that stands for anti-affinity. A pod takes either all of it or 1.
const wholeNode = 1 << 20

// dimensions numbers all that a node has a limited amount of: resources, volume attachments, host ports, and places for
// pods that must be spread or kept apart.
type dimensions struct {
	index map[string]int
	rooms []roomOf
	// owners and selected count, for each term, the pods that have that role and not the other.
	owners, selected map[*term]int
	// active holds the terms that some pod owns and that select some pod.
	active map[*term]bool
}

// roomOf returns what a plan has of one dimension, given the resources that its DaemonSets leave.
type roomOf func(instanceType *cloudprovider.InstanceType, free corev1.ResourceList) int64

func newDimensions(pods []*podInfo) *dimensions {
	d := &dimensions{index: map[string]int{}, owners: map[*term]int{}, selected: map[*term]int{}, active: map[*term]bool{}}
	// binpack expects these two first.
	d.resource(corev1.ResourceCPU)
	d.resource(corev1.ResourceMemory)
	for _, pod := range pods {
		for _, t := range pod.owns {
			if slices.Contains(pod.selectedBy, t) {
				d.active[t] = true
			} else {
				d.owners[t]++
			}
		}
		for _, t := range lo.Without(pod.selectedBy, pod.owns...) {
			d.selected[t]++
		}
	}
	for t := range d.owners {
		d.active[t] = d.active[t] || d.selected[t] > 0
	}
	return d
}

func (d *dimensions) add(name string, room roomOf) int {
	if _, known := d.index[name]; !known {
		d.index[name] = len(d.rooms)
		d.rooms = append(d.rooms, room)
	}
	return d.index[name]
}

func (d *dimensions) resource(name corev1.ResourceName) int {
	return d.add(string(name), func(_ *cloudprovider.InstanceType, free corev1.ResourceList) int64 { return amount(free[name], name) })
}

func (d *dimensions) volumes(driver string) int {
	return d.add("volumes "+driver, func(instanceType *cloudprovider.InstanceType, _ corev1.ResourceList) int64 {
		return int64(lo.ValueOr(instanceType.VolumeAttachmentLimits, driver, wholeNode))
	})
}

func (d *dimensions) fixed(name string, room int64) int {
	return d.add(name, func(*cloudprovider.InstanceType, corev1.ResourceList) int64 { return room })
}

func amount(quantity resource.Quantity, name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// needs returns what pods that share a node take of it.
func (d *dimensions) needs(unit []*podInfo) []binpack.Need {
	sum := map[int]int64{}
	// Core has accepted these pods together, even where the cautious counting here would not.
	upTo := func(name string, room, need int64) {
		dimension := d.fixed(name, room)
		sum[dimension] = min(sum[dimension]+need, room)
	}
	for _, pod := range unit {
		for _, name := range slices.Sorted(maps.Keys(pod.data.Requests)) {
			if need := amount(pod.data.Requests[name], name); need > 0 {
				sum[d.resource(name)] += need
			}
		}
		for _, driver := range slices.Sorted(maps.Keys(pod.volumes)) {
			sum[d.volumes(driver)] += int64(len(pod.volumes[driver]))
		}
		for _, port := range scheduling.GetHostPorts(pod.Pod) {
			upTo(fmt.Sprint("port ", port.Port, port.Protocol), 1, 1)
		}
		for _, t := range pod.terms() {
			switch {
			case !t.perNode() || !d.active[t]:
			case t.kind == antiAffinity:
				upTo(t.id, wholeNode, d.antiAffinityNeed(pod, t))
			case t.kind == spread && slices.Contains(pod.selectedBy, t):
				upTo(t.id, t.maxSkew, 1)
			}
		}
	}
	return lo.FilterMap(slices.Sorted(maps.Keys(sum)), func(dimension, _ int) (binpack.Need, bool) {
		return binpack.Need{Dimension: dimension, Amount: sum[dimension]}, sum[dimension] > 0
	})
}

// antiAffinityNeed returns how much of an anti-affinity term's dimension a pod takes. To keep the pods that own the term
// apart from those that it selects, each pod of the smaller group takes the whole dimension. The pods of the larger
// group take 1, so that they can still share nodes.
func (d *dimensions) antiAffinityNeed(pod *podInfo, t *term) int64 {
	owns, selected := slices.Contains(pod.owns, t), slices.Contains(pod.selectedBy, t)
	inSmallerGroup := owns == (d.owners[t] < d.selected[t])
	if (owns && selected) || inSmallerGroup {
		return wholeNode
	}
	return 1
}
