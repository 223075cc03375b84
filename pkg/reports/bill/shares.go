package bill

import (
	corev1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// charged are the resources between which a node's price is divided.
var charged = [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, v1alpha1.ResourceNVIDIAGPU}

// amounts has a figure for each of the charged resources.
type amounts [len(charged)]float64

// These are the shares of a node's price that CPU, memory and GPUs stand for. They are our own convention, since
// UpCloud prices only whole plans.
var (
	ordinaryWeights = amounts{0.5, 0.5, 0}
	gpuWeights      = amounts{0.1, 0.1, 0.8}
)

func amountsOf(list corev1.ResourceList) (a amounts) {
	for i, name := range charged {
		quantity := list[name]
		a[i] = max(quantity.AsApproximateFloat64(), 0)
	}
	return a
}

// division is one node's price in shares that add up to 1.
type division struct {
	namespaces      map[string]part
	unrequested     float64
	withoutRequests int
}

type part struct {
	pods     int
	requests amounts
	share    float64
}

// divide charges each namespace for the fraction of each allocatable resource that its pods request. A pod counts for
// as long as kube-scheduler keeps its room, which is until it has finished or is gone.
func divide(pods []*corev1.Pod, allocatable corev1.ResourceList, hasGPUs bool) division {
	d := division{namespaces: map[string]part{}, unrequested: 1}
	var requested amounts
	for _, pod := range pods {
		if podutils.IsTerminal(pod) {
			continue
		}
		p := d.namespaces[pod.Namespace]
		requests := amountsOf(resources.Ceiling(pod).Requests)
		for i, amount := range requests {
			p.requests[i] += amount
			requested[i] += amount
		}
		if requests == (amounts{}) {
			d.withoutRequests++
		}
		p.pods++
		d.namespaces[pod.Namespace] = p
	}
	offered := amountsOf(allocatable)
	weights := ordinaryWeights
	if hasGPUs {
		weights = gpuWeights
	}
	for name, p := range d.namespaces {
		for i, amount := range p.requests {
			// Pods can request more than a node offers, as when a GPU has failed under them.
			if amount > 0 {
				p.share += weights[i] * amount / max(offered[i], requested[i])
			}
		}
		d.namespaces[name] = p
		d.unrequested = max(d.unrequested-p.share, 0)
	}
	return d
}
