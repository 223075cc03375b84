package instance

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// maxTrialPrice is how many times the cheapest offering's price a trial may cost, in a zone or NodePool that keeps failing.
const maxTrialPrice = 1.5

// Request is a NodeClaim to launch.
type Request struct {
	Claim *karpv1.NodeClaim
	Class *v1alpha1.UpCloudNodeClass
	// Types are the class's instance types, with any NodeOverlays applied.
	Types []*cloudprovider.InstanceType
	// Pool is nil for a NodeClaim without a NodePool.
	Pool *karpv1.NodePool
	// ExtraStorage is the bytes of ephemeral storage that each plan needs beyond the claim's request.
	ExtraStorage map[string]int64
	// Guard may be nil.
	Guard PoolGuard
}

// StorageBytes is the ephemeral storage that the claim's root disk must offer on a plan.
func (r *Request) StorageBytes(plan string) int64 {
	return r.Claim.Spec.Resources.Requests.StorageEphemeral().Value() + r.ExtraStorage[plan]
}

// Requirements are a NodeClaim's requirements together with its labels. The offering must match the labels too, since
// they override those that the provider sets.
func Requirements(claim *karpv1.NodeClaim) scheduling.Requirements {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	requirements.Add(scheduling.NewLabelRequirements(claim.Labels).Values()...)
	return requirements
}

type offering struct{ plan, zone string }

type candidate struct {
	offering
	price float64
}

// rank returns the offerings that meet the claim, cheapest first.
func rank(request *Request) []candidate {
	asked := Requirements(request.Claim)
	onDemand := relaxedToOnDemand(request, asked)
	var candidates []candidate
	for _, instanceType := range request.Types {
		requirements := asked
		soldOnDemand := instanceType.Requirements.Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeOnDemand)
		listed := instancetype.Names(asked, corev1.LabelInstanceTypeStable, instanceType.Name)
		if onDemand != nil && soldOnDemand && listed {
			requirements = onDemand
		}
		compatible := requirements.IsCompatible(instanceType.Requirements, scheduling.AllowUndefinedWellKnownLabels)
		if !compatible || !resources.Fits(request.Claim.Spec.Resources.Requests, instanceType.Allocatable()) {
			continue
		}
		for _, offer := range instanceType.Offerings.Launchable().Compatible(requirements) {
			candidates = append(candidates, candidate{offering: offering{instanceType.Name, offer.Zone()}, price: offer.Price})
		}
	}
	return cheapestFirst(candidates, request.Class.Spec.Zones)
}

// rankWithDisks is rank, with the price of the root disk that the claim's pods need on each plan.
func (p *Launcher) rankWithDisks(request *Request) []candidate {
	candidates := rank(request)
	for i := range candidates {
		quote, _ := p.quote(request, candidates[i])
		candidates[i].price = quote.SchedulingPrice(candidates[i].price)
	}
	return cheapestFirst(candidates, request.Class.Spec.Zones)
}

func (p *Launcher) quote(request *Request, c candidate) (instancetype.Quote, bool) {
	return p.instanceTypes.Quote(request.Class, c.plan, c.zone, request.StorageBytes(c.plan))
}

// cheapestFirst sorts by price. Among equal prices, the zone that the NodeClass lists first comes first.
func cheapestFirst(candidates []candidate, zones []string) []candidate {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.price, b.price),
			cmp.Compare(slices.Index(zones, a.zone), slices.Index(zones, b.zone)),
			cmp.Compare(a.plan, b.plan),
		)
	})
	return candidates
}

// lastIf moves the matching candidates to the end, and otherwise keeps the order.
func lastIf(candidates []candidate, matches func(candidate) bool) []candidate {
	last, first := lo.FilterReject(candidates, func(c candidate, _ int) bool { return matches(c) })
	return append(first, last...)
}

// failedNodesLast moves back the plans and zones that were paused for a NodePool because their nodes failed. Until the
// failure is forgotten, only pods that can run nowhere else make trials there. The candidates must be cheapest first.
func failedNodesLast(candidates []candidate, blocks []availability.Block) []candidate {
	if len(candidates) == 0 || len(blocks) == 0 {
		return candidates
	}
	ceiling := candidates[0].price * maxTrialPrice
	failures := func(c candidate) int {
		count := 0
		for i := range blocks {
			block := &blocks[i]
			if !block.CoversOffering(c.plan, c.zone) {
				continue
			}
			// Where one plan after another fails, the next trial will probably be wasted too, and must not be much dearer.
			if block.Plan == "" && block.Strikes > 1 && c.price > ceiling {
				return math.MaxInt
			}
			count++
		}
		return count
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(failures(a), failures(b)) })
	return candidates
}

// relaxedToOnDemand undoes core's pinning of a consolidation's replacement to spot, or returns nil. Core pins whenever
// the pool allows both capacity types, but still lists the on-demand plans that are cheaper than the old node, and
// UpCloud sells most plans in no other way. When a pod asks for spot, core lists no such plan.
func relaxedToOnDemand(request *Request, asked scheduling.Requirements) scheduling.Requirements {
	capacityType := asked.Get(karpv1.CapacityTypeLabelKey)
	_, labelled := request.Claim.Labels[karpv1.CapacityTypeLabelKey]
	pinnedToSpot := capacityType.Has(karpv1.CapacityTypeSpot) && !capacityType.Has(karpv1.CapacityTypeOnDemand)
	if !pinnedToSpot || labelled || request.Pool == nil {
		return nil
	}
	if !instancetype.PoolRequirements(request.Pool).Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeOnDemand) {
		return nil
	}
	relaxed := scheduling.NewRequirements(asked.Values()...)
	delete(relaxed, karpv1.CapacityTypeLabelKey)
	return relaxed
}
