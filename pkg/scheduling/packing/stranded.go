package packing

import (
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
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

// strandedPrice returns the likely price of a node for the pods that kube-scheduler would leave over, if some nodes of one
// NodePool were drained into a result. Core fits pods of mixed sizes into gaps that kube-scheduler will not find, and on a
// tightly packed fleet it would replace one node after another for no saving. The price is infinite if a pod could be left
// that no new node would help: one that must be beside another pod, or one for which the limits or the quotas have no room.
func (s *Snapshot) strandedPrice(drained state.StateNodes, results scheduler.Results) float64 {
	m, names := s.market, nodeNames(drained)
	pool := m.pools[drained[0].Labels()[karpv1.NodePoolLabelKey]]
	// kube-scheduler also uses the nodes that the plan was told are full.
	byID := lo.KeyBy(s.nodes, (*state.StateNode).ProviderID)
	results.ExistingNodes = lo.Map(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) *scheduler.ExistingNode {
		return &scheduler.ExistingNode{StateNode: byID[node.ProviderID()], Pods: node.Pods}
	})
	places := m.destinations(results, func(pod *corev1.Pod, _ int) bool { return names.Has(pod.Spec.NodeName) })
	moving := lo.FlatMap(places, func(place destination, _ int) []*corev1.Pod { return place.planned })
	ties, leads := nodeTies(moving), Leads(moving)
	alike := sortedValues(lo.GroupBy(moving, func(pod *corev1.Pod) string { return drainedKind(pod, ties) }))
	items := lo.Map(alike, func(pods []*corev1.Pod, _ int) binpack.Item {
		item := drainedItem(pods, alike, places)
		item.Lead = leads[pods[0].UID]
		return item
	})
	bins := lo.Map(places, func(place destination, _ int) binpack.Offer {
		return binpack.Offer{Room: simulatedAmounts(place.free), Whole: simulatedAmounts(place.allocatable)}
	})
	gone := sets.New(lo.Map(drained, func(node *state.StateNode, _ int) string { return node.ProviderID() })...)
	quotas := s.quotaRoom(gone).All.Minus(m.usage(results.NewNodeClaims))
	return lo.MeanBy(binpack.Leftovers(items, bins), func(leftover []binpack.Lot) float64 {
		pods := lo.FlatMap(leftover, func(lot binpack.Lot, _ int) []*corev1.Pod { return alike[lot.Item][:lot.Count] })
		switch {
		case len(pods) == 0:
			return 0
		case len(nodeTies(pods)) > 0:
			return math.Inf(1)
		}
		requests := resources.Merge(drained[0].DaemonSetRequests(), resources.RequestsForPods(pods...))
		return pool.priceFor(requests, pool.limitsLeft(results, results.NewNodeClaims), quotas)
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
func drainedKind(pod *corev1.Pod, ties []term) string {
	tolerations := lo.Map(pod.Spec.Tolerations, func(toleration corev1.Toleration, _ int) string { return toleration.String() })
	owned := lo.Map(nodeTies([]*corev1.Pod{pod}), func(t term, _ int) string { return t.id })
	selectedBy := lo.Map(ties, func(t term, _ int) bool { return t.selects(pod) })
	wanted := keyOf(scheduling.NewStrictPodRequirements(pod))
	return fmt.Sprint(simulatedAmounts(resources.RequestsForPods(pod)), wanted, tolerations, owned, selectedBy)
}

// drainedItem describes pods that are alike, which are one of the kinds. It leaves out their volumes, and their rules about
// other pods except pod affinity by hostname.
func drainedItem(pods []*corev1.Pod, kinds [][]*corev1.Pod, places []destination) binpack.Item {
	wanted := scheduling.NewStrictPodRequirements(pods[0])
	return binpack.Item{
		Count: len(pods),
		Needs: lo.FilterMap(simulatedAmounts(resources.RequestsForPods(pods[0])), func(need int64, dimension int) (binpack.Need, bool) {
			return binpack.Need{Dimension: dimension, Amount: need}, need > 0
		}),
		Allowed: lo.Map(places, func(place destination, _ int) bool {
			return lo.Some(pods, place.planned) || (place.taints.ToleratesPod(pods[0]) == nil && place.requirements.IsCompatible(wanted))
		}),
		Ties: lo.Map(nodeTies(pods[:1]), func(t term, _ int) binpack.Tie {
			return binpack.Tie{
				Items: lo.Filter(lo.Range(len(kinds)), func(kind, _ int) bool { return t.selects(kinds[kind][0]) }),
				// Where core put one of the pods without a drained pod that the term selects, such a pod runs already.
				Bins: lo.Filter(lo.Range(len(places)), func(place, _ int) bool {
					return lo.Some(pods, places[place].planned) && !slices.ContainsFunc(places[place].planned, t.selects)
				}),
			}
		}),
	}
}

// priceFor returns the price of the cheapest plan that holds the requests within the limits and the quotas, or infinity.
func (p *pool) priceFor(requests, limits corev1.ResourceList, quotas quota.Amounts) float64 {
	least := math.Inf(1)
	for _, plan := range p.holding(requests, nil) {
		choice, priced := p.choose(plan, p.requirements, requests.StorageEphemeral().Value())
		if priced && within(footprint(plan), limits) && choice.usage().Within(quotas.AtLeast(quota.Amounts{})) {
			least = min(least, choice.price)
		}
	}
	return least
}

// leastLead is how many times the average a pod must request to be evicted ahead of the others.
const leastLead = 1.5

// Leads returns the size of each large pod, as a multiple of the average. A move evicts those first, in order of size,
// because kube-scheduler would otherwise break up every gap that could hold them with small pods.
func Leads(pods []*corev1.Pod) map[types.UID]float64 {
	all := loadOf(pods)
	return lo.FilterSliceToMap(pods, func(pod *corev1.Pod) (types.UID, float64, bool) {
		size := loadOf([]*corev1.Pod{pod}).ShareOf(all) * float64(len(pods))
		return pod.UID, size, size > leastLead
	})
}
