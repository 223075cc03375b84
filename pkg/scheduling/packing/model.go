package packing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/binpack"
)

// model states a regrouping in binpack's terms.
type model struct {
	pool    *pool
	daemons []scheduler.DaemonOverheadGroup
	dims    *dimensions
	items   []*item
	offers  []*offer
}

// item is a set of units, each of one or more pods, that binpack can treat as identical.
type item struct {
	units [][]*podInfo
	needs []binpack.Need
	// pin is what a node must keep of the NodeClaim that core chose, and place is a key for the part of that which is not
	// about the plan. Both are empty for pods that may go anywhere in the NodePool.
	pin   scheduling.Requirements
	place string
	// wants includes the pin.
	wants   scheduling.Requirements
	allowed []bool
}

// offer is a plan in one place: a zone, or a value of a label of the NodePool's.
type offer struct {
	choice
	place string
	room  []int64
	usage quota.Amounts
	// diskBytes is the ephemeral storage that DaemonSets and pods may request together.
	diskBytes int64
}

func (s *search) model(ctx context.Context, r *regrouping) (*model, error) {
	daemons, err := s.daemonGroups(ctx, r.pool)
	if err != nil {
		return nil, err
	}
	described := func(pods []*corev1.Pod) []*podInfo {
		return lo.Map(pods, func(pod *corev1.Pod, _ int) *podInfo { return r.pods[pod.UID] })
	}
	m := &model{pool: r.pool, daemons: daemons, dims: newDimensions(described(podsOnClaims(r.claims)))}
	items := map[string]*item{}
	for _, claim := range r.claims {
		for _, unit := range units(described(claim.Pods)) {
			each := m.itemOf(unit, claim)
			key := fmt.Sprint(each.needs, each.place, keyOf(each.wants))
			if items[key] == nil {
				items[key] = each
			}
			items[key].units = append(items[key].units, unit)
		}
	}
	m.items = sortedValues(items)
	for _, each := range lo.UniqBy(m.items, func(each *item) string { return each.place }) {
		m.addOffers(each.place, lo.CoalesceMapOrEmpty(each.pin, m.pool.requirements))
	}
	m.allow()
	return m, nil
}

// sortedValues returns a map's values in the order of their keys, so that a plan does not depend on Go's order of maps.
func sortedValues[T any](byKey map[string]T) []T {
	return lo.Map(slices.Sorted(maps.Keys(byKey)), func(key string, _ int) T { return byKey[key] })
}

func (m *model) itemOf(unit []*podInfo, claim *scheduler.NodeClaim) *item {
	each := &item{needs: m.dims.needs(unit), pin: scheduling.NewRequirements(), wants: scheduling.NewRequirements()}
	for _, pod := range unit {
		maps.Copy(each.pin, m.pool.pin(pod, claim))
		each.wants.Add(pod.data.Requirements.Values()...)
	}
	each.wants.Add(each.pin.Values()...)
	each.place = keyOf(lo.OmitBy(each.pin, func(key string, _ *scheduling.Requirement) bool { return m.pool.describesPlan(key) }))
	return each
}

// keyOf is the same for equal requirements. Their String is no use for this, as it cuts long lists short.
func keyOf(requirements scheduling.Requirements) string {
	parts := lo.Map(requirements.NodeSelectorRequirements(), func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) string {
		return fmt.Sprint(r.Key, " ", r.Operator, slices.Sorted(slices.Values(r.Values)))
	})
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

func (m *model) addOffers(place string, requirements scheduling.Requirements) {
	var offers []*offer
	for _, group := range m.daemons {
		for _, instanceType := range group.InstanceTypes {
			allocatable := instanceType.Allocatable()
			choice, priced := m.pool.choose(instanceType, requirements, 0)
			if priced && resources.Fits(group.DaemonOverhead, allocatable) {
				free := resources.Subtract(allocatable, group.DaemonOverhead)
				offers = append(offers, &offer{
					choice: choice, place: place, usage: choice.usage(), diskBytes: allocatable.StorageEphemeral().Value(),
					room: lo.Map(m.dims.rooms, func(of roomOf, _ int) int64 { return of(instanceType, free) }),
				})
			}
		}
	}
	m.offers = append(m.offers, lo.Filter(offers, func(o *offer, _ int) bool { return m.keepsMinValues(o, offers) })...)
}

// keepsMinValues reports whether a full node of the offer would still have enough other plans that hold its pods.
func (m *model) keepsMinValues(full *offer, offers []*offer) bool {
	if !m.pool.requirements.HasMinValues() {
		return true
	}
	holders := lo.FilterMap(offers, func(other *offer, _ int) (*cloudprovider.InstanceType, bool) {
		return other.instanceType, lo.EveryBy(lo.Range(len(full.room)), func(d int) bool { return other.room[d] >= full.room[d] })
	})
	_, _, err := cloudprovider.InstanceTypes(holders).SatisfiesMinValues(m.pool.requirements)
	return err == nil
}

// allow works out which offers each item may use. GPU plans are allowed only if some item fits no other plan.
func (m *model) allow() {
	known := map[string][]bool{}
	gpuNeeded := false
	for _, each := range m.items {
		key := each.place + keyOf(each.wants)
		if known[key] == nil {
			known[key] = lo.Map(m.offers, func(o *offer, _ int) bool {
				return (each.place == "" || each.place == o.place) && o.instanceType.Requirements.Intersects(each.wants) == nil
			})
		}
		each.allowed = known[key]
		gpuNeeded = gpuNeeded || !m.fitsOrdinaryPlan(each)
	}
	for _, allowed := range known {
		for i, o := range m.offers {
			allowed[i] = allowed[i] && (gpuNeeded || !hasGPU(o.instanceType))
		}
	}
}

func (m *model) fitsOrdinaryPlan(each *item) bool {
	for i, o := range m.offers {
		if each.allowed[i] && !hasGPU(o.instanceType) && o.holds(each) {
			return true
		}
	}
	return false
}

func (o *offer) holds(each *item) bool {
	return lo.EveryBy(each.needs, func(need binpack.Need) bool { return need.Amount <= o.room[need.Dimension] })
}

// problem leaves out the budgets that no fleet could reach at twice the given price, which speeds up the search.
func (m *model) problem(budgets []budget, price float64) *binpack.Problem {
	budgets = lo.Filter(budgets, func(b budget, _ int) bool {
		return lo.SomeBy(m.offers, func(o *offer) bool { return b.use(o) > 0 && 2*price*b.use(o) >= b.most*o.price })
	})
	problem := &binpack.Problem{Budgets: lo.Map(budgets, func(b budget, _ int) float64 { return b.most })}
	for _, each := range m.items {
		problem.Items = append(problem.Items, binpack.Item{Count: len(each.units), Needs: each.needs, Allowed: each.allowed})
	}
	for _, o := range m.offers {
		uses := lo.Map(budgets, func(b budget, _ int) float64 { return b.use(o) })
		problem.Offers = append(problem.Offers, binpack.Offer{Price: o.price, Room: o.room, Uses: uses, Surcharge: m.diskSurcharge(o)})
	}
	return problem
}

func (m *model) diskSurcharge(o *offer) func([]int64) float64 {
	dimension, requested := m.dims.index[string(corev1.ResourceEphemeralStorage)]
	if !requested || m.pool.class.Spec.Storage.MaxSize == 0 {
		return nil
	}
	return func(left []int64) float64 {
		return m.pool.quote(o.instanceType.Name, o.zone, o.diskBytes-left[dimension]).GrowthPrice
	}
}

// drafts assigns the pods to a fleet's bins, and returns what the fleet takes of the account's quotas.
func (m *model) drafts(fleet binpack.Fleet) ([]draft, quota.Amounts) {
	assigned := make([]int, len(m.items))
	var total quota.Amounts
	drafts := lo.Map(fleet, func(bin binpack.Bin, _ int) draft {
		o := m.offers[bin.Offer]
		d := draft{pool: m.pool, daemons: m.daemons, plan: o.instanceType.Name, pin: scheduling.NewRequirements()}
		for _, lot := range bin.Lots {
			each := m.items[lot.Item]
			d.pods = append(d.pods, lo.Flatten(each.units[assigned[lot.Item]:][:lot.Count])...)
			assigned[lot.Item] += lot.Count
			d.pin.Add(each.pin.Values()...)
		}
		grown := o.choice
		grown.quote = m.pool.quote(d.plan, o.zone, new(d.requests()[corev1.ResourceEphemeralStorage]).Value())
		total = total.Plus(grown.usage())
		return d
	})
	return drafts, total
}
