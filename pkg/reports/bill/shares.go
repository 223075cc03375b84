package bill

import (
	"cmp"
	"slices"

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

func requestsOf(pod *corev1.Pod) amounts { return amountsOf(resources.Ceiling(pod).Requests) }

// Load is a node's room, and the pods that take it.
type Load struct {
	Pods        []*corev1.Pod
	Allocatable corev1.ResourceList
	HasGPUs     bool
}

// Division is one node's price in shares that add up to 1.
type Division struct {
	// Shares has the largest first.
	Shares      []Share
	Unrequested float64
	// CPU and Memory are how much of each is requested, from 0 to 1.
	CPU, Memory     float64
	withoutRequests int
}

// Share is the part of a node's price, from 0 to 1, that a group of its pods requests.
type Share struct {
	Name  string  `json:"name"`
	Pods  int     `json:"pods"`
	Share float64 `json:"share"`
}

func ByNamespace(pod *corev1.Pod) string { return pod.Namespace }

// Divide charges each group for the fraction of each allocatable resource that its pods request. A pod counts for
// as long as kube-scheduler keeps its room, which is until it has finished or is gone.
func (l Load) Divide(groupOf func(*corev1.Pod) string) Division {
	d := Division{Shares: []Share{}, Unrequested: 1}
	var requested amounts
	groups, pods := map[string]amounts{}, map[string]int{}
	for _, pod := range l.Pods {
		if podutils.IsTerminal(pod) {
			continue
		}
		name, requests := groupOf(pod), requestsOf(pod)
		groups[name], requested = groups[name].plus(requests), requested.plus(requests)
		pods[name]++
		if requests == (amounts{}) {
			d.withoutRequests++
		}
	}
	for name, requests := range groups {
		share := l.share(requests, requested)
		d.Shares = append(d.Shares, Share{Name: name, Pods: pods[name], Share: share})
		d.Unrequested = max(d.Unrequested-share, 0)
	}
	slices.SortFunc(d.Shares, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Name, b.Name)) })
	fractions := l.fractions(requested, requested)
	d.CPU, d.Memory = fractions[0], fractions[1]
	return d
}

func (l Load) share(requests, all amounts) (share float64) {
	weights := ordinaryWeights
	if l.HasGPUs {
		weights = gpuWeights
	}
	for i, fraction := range l.fractions(requests, all) {
		share += weights[i] * fraction
	}
	return share
}

// fractions are of what the node offers, or of all that its pods request if that is more, as when a GPU has failed under them.
func (l Load) fractions(requests, all amounts) (fractions amounts) {
	for i, offered := range amountsOf(l.Allocatable) {
		if whole := max(offered, all[i]); whole > 0 {
			fractions[i] = requests[i] / whole
		}
	}
	return fractions
}

func (a amounts) plus(other amounts) amounts {
	for i := range a {
		a[i] += other[i]
	}
	return a
}
