package packing

import (
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

// simulated are the resources that the simulation of a drain counts. binpack expects CPU and memory first.
var simulated = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}

// destination is a node, existing or new, that drained pods may go to.
type destination struct {
	free, allocatable corev1.ResourceList
	taints            scheduling.Taints
	requirements      scheduling.Requirements
	// planned are the drained pods that core put here.
	planned []*corev1.Pod
}

// StrandedPrice returns the likely price of a node for the pods that kube-scheduler would leave over, if the nodes were
// drained into a result. Core fits pods of mixed sizes into gaps that kube-scheduler will not find, and on a tightly
// packed fleet it would replace one node after another for no saving. The price is 0 with FewestNodes.
func (m *Market) StrandedPrice(drained state.StateNodes, results scheduler.Results) float64 {
	var pools []*pool
	names := sets.New[string]()
	for _, node := range drained {
		names.Insert(node.Name())
		if pool, known := m.pools[node.Labels()[karpv1.NodePoolLabelKey]]; known && !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	if !slices.ContainsFunc(pools, func(p *pool) bool { return p.class.Spec.Packing.Cheapest() }) {
		return 0
	}
	places := m.destinations(results, func(pod *corev1.Pod, _ int) bool { return names.Has(pod.Spec.NodeName) })
	moving := lo.FlatMap(places, func(place destination, _ int) []*corev1.Pod { return place.planned })
	alike := sortedValues(lo.GroupBy(moving, drainedKind))
	items := lo.Map(alike, func(pods []*corev1.Pod, _ int) binpack.Item { return drainedItem(pods, places) })
	bins := lo.Map(places, func(place destination, _ int) binpack.Offer {
		return binpack.Offer{Room: simulatedAmounts(place.free), Whole: simulatedAmounts(place.allocatable)}
	})
	return lo.MeanBy(binpack.Leftovers(items, bins), func(leftover []binpack.Lot) float64 {
		pods := lo.FlatMap(leftover, func(lot binpack.Lot, _ int) []*corev1.Pod { return alike[lot.Item][:lot.Count] })
		return lo.Min(lo.Map(pools, func(p *pool, _ int) float64 { return p.priceFor(pods, drained[0].DaemonSetRequests()) }))
	})
}

func (m *Market) destinations(results scheduler.Results, isDrained func(*corev1.Pod, int) bool) []destination {
	var all []destination
	for _, node := range results.ExistingNodes {
		planned, others := lo.FilterReject(node.Pods, isDrained)
		all = append(all, destination{
			free: resources.Subtract(node.Available(), resources.RequestsForPods(others...)), allocatable: node.Allocatable(),
			taints: node.Taints(), requirements: scheduling.NewLabelRequirements(node.Labels()), planned: planned,
		})
	}
	for _, claim := range results.NewNodeClaims {
		choice, priced := m.cheapest(claim)
		if !priced {
			continue
		}
		planned := lo.Filter(claim.Pods, isDrained)
		allocatable := choice.instanceType.Allocatable()
		others := resources.Subtract(claim.Spec.Resources.Requests, resources.RequestsForPods(planned...))
		all = append(all, destination{
			free: resources.Subtract(allocatable, others), allocatable: allocatable,
			taints: claim.Spec.Taints, requirements: lo.Assign(choice.instanceType.Requirements, claim.Requirements), planned: planned,
		})
	}
	return all
}

func simulatedAmounts(list corev1.ResourceList) []int64 {
	return lo.Map(simulated, func(name corev1.ResourceName, _ int) int64 { return amount(list[name], name) })
}

// drainedKind returns a key that is equal for pods that the simulation cannot tell apart.
func drainedKind(pod *corev1.Pod) string {
	tolerations := lo.Map(pod.Spec.Tolerations, func(toleration corev1.Toleration, _ int) string { return toleration.String() })
	return fmt.Sprint(simulatedAmounts(resources.RequestsForPods(pod)), keyOf(scheduling.NewStrictPodRequirements(pod)), tolerations)
}

// drainedItem describes pods that are alike. It leaves out their rules about other pods, and their volumes.
func drainedItem(pods []*corev1.Pod, places []destination) binpack.Item {
	wanted := scheduling.NewStrictPodRequirements(pods[0])
	return binpack.Item{
		Count: len(pods),
		Needs: lo.FilterMap(simulatedAmounts(resources.RequestsForPods(pods[0])), func(need int64, dimension int) (binpack.Need, bool) {
			return binpack.Need{Dimension: dimension, Amount: need}, need > 0
		}),
		Allowed: lo.Map(places, func(place destination, _ int) bool {
			return lo.Some(pods, place.planned) || (place.taints.ToleratesPod(pods[0]) == nil && place.requirements.IsCompatible(wanted))
		}),
	}
}

// priceFor returns the price of the cheapest plan that holds the pods, or infinity if none does.
func (p *pool) priceFor(pods []*corev1.Pod, daemons corev1.ResourceList) float64 {
	if len(pods) == 0 {
		return 0
	}
	least := math.Inf(1)
	requests := resources.Merge(daemons, resources.RequestsForPods(pods...))
	for _, plan := range p.holding(requests, nil) {
		if choice, priced := p.choose(plan, p.requirements, requests.StorageEphemeral().Value()); priced {
			least = min(least, choice.price)
		}
	}
	return least
}
