package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Codes for why a NodePool cannot buy a plan that fits the pod. Fits means that it can.
const (
	Paused       Code = "Paused"
	Quota        Code = "Quota"
	Stock        Code = "Stock"
	Discontinued Code = "Discontinued"
	NotSold      Code = "NotSold"
	Limit        Code = "Limit"
	SpendCap     Code = "SpendCap"
	Fits         Code = "Fits"
)

// supply finds out whether one of the plans that fit the pod can be bought now.
func (p *poolExplainer) supply(ctx context.Context, pod *corev1.Pod, fitting *scheduler.NodeClaim) (PoolAnswer, error) {
	if pause := p.pauses[p.pool.Name]; pause != nil {
		return no(because(Paused, "it is paused (%s): %s", pause.Reason, pause.Message).
			fixedBy("once that is put right, any edit of the NodePool or its class ends the pause")), nil
	}
	available, refusal := p.attempt(ctx, pod, withAvailability)
	if refusal != nil {
		return no(p.unavailable(pod, fitting, refusal)), nil
	}
	market, err := p.World.Market(ctx)
	if err != nil {
		return PoolAnswer{}, err
	}
	claim, refusal := p.attempt(ctx, pod, withLimits)
	if refusal != nil {
		return no(p.overLimit(available, refusal)), nil
	}
	budgets, err := spend.Read(ctx, p.World.Kube, p.World.InstanceTypes, p.World.ClusterCap)
	if err != nil {
		return PoolAnswer{}, err
	}
	budget := budgets.Tightest(p.pool.Name)
	bought, _ := market.Server(claim)
	if !budget.Fits(bought.Price) {
		// A NodeOverlay can make the scheduler's first choice a dearer one.
		bought = cheapestOf(market, claim)
	}
	plan := lo.FromPtr(bought.Shape.Plan).Name
	if !budget.Fits(bought.Price) {
		cause, fix := advice.Of(&spend.CapError{Budget: budget}, "")
		return no(because(SpendCap, "%s; the cheapest plan that fits, %s, costs %s", cause, plan, p.hourly(bought.Price)).
			fixedBy("%s", fix)), nil
	}
	answer := PoolAnswer{
		Verdict: Yes, Reason: because(Fits, "would buy %s in %s at %s", plan, bought.Shape.Zone, p.hourly(bought.Price)),
		Plan: plan, Zone: bought.Shape.Zone, HourlyPrice: bill.RoundHourly(bought.Price),
	}
	answer.Message += p.triedLast(plan, bought.Shape.Zone)
	if refused := availability.UnlistedRefusal(p.class); refused != nil {
		kind := upcloud.Kind(refused.Reason)
		answer.Verdict = Maybe
		answer.Reason = because(codeOf(kind), "%s, unless that is among what the controller holds back: %s",
			answer.Message, refused.Message).fixedBy("%s", kind.Advice())
	}
	return answer, nil
}

// triedLast returns a note if a launch would prefer other offerings to this one, and otherwise "".
func (p *poolExplainer) triedLast(plan, zone string) string {
	notes := lo.FilterMap(p.World.InstanceTypes.Availability.TriedLast(p.pool), func(b availability.Block, _ int) (string, bool) {
		note := fmt.Sprintf(", but a launch tries %s last (%s): %s", b.Describe(), b.Kind, b.Cause)
		return note, b.Extent() != availability.ExtentPool && b.CoversOffering(plan, zone)
	})
	return lo.Min(notes)
}

func cheapestOf(market *packing.Market, claim *scheduler.NodeClaim) packing.Server {
	return lo.MinBy(lo.FilterMap(claim.InstanceTypeOptions, func(plan *cloudprovider.InstanceType, _ int) (packing.Server, bool) {
		one := *claim
		one.InstanceTypeOptions = cloudprovider.InstanceTypes{plan}
		return market.Server(&one)
	}), func(a, b packing.Server) bool { return a.Price < b.Price })
}

func codeOf(kind upcloud.Kind) Code {
	switch kind {
	case upcloud.KindSoldOut:
		return Stock
	case upcloud.KindQuota:
		return Quota
	case availability.KindNotJoining, availability.KindUnused:
		return Paused
	default:
		return LaunchesRefused
	}
}

// unavailable explains why none of the offerings that fit the pod is available. It picks the offering whose obstacle is
// the easiest to clear, and among those the cheapest.
func (p *poolExplainer) unavailable(pod *corev1.Pod, fitting *scheduler.NodeClaim, refusal error) Reason {
	type blocked struct {
		Reason
		price float64
	}
	var all []blocked
	for _, plan := range fitting.InstanceTypeOptions {
		for _, offering := range plan.Offerings.Compatible(fitting.Requirements) {
			storage := fitting.Spec.Resources.Requests.StorageEphemeral().Value()
			quote, known := p.World.InstanceTypes.Quote(p.class, plan.Name, offering.Zone(), storage)
			if !known {
				continue
			}
			shape := quote.Shape
			if obstacle := p.World.InstanceTypes.Obstacle(p.class, p.pool, &shape); obstacle != nil {
				all = append(all, blocked{p.explain(obstacle, pod, &shape), offering.Price})
			}
		}
	}
	if len(all) == 0 {
		return because(Other, "%v", refusal)
	}
	order := []Code{Quota, Stock, Paused, LaunchesRefused, NotReady, Discontinued, NotSold}
	return slices.MinFunc(all, func(a, b blocked) int {
		return cmp.Or(
			cmp.Compare(slices.Index(order, a.Code), slices.Index(order, b.Code)),
			cmp.Compare(a.price, b.price),
			cmp.Compare(a.Message, b.Message),
		)
	}).Reason
}

// explain gives the code and the fix for the obstacle of a plan that fits the pod.
func (p *poolExplainer) explain(obstacle *availability.Obstacle, pod *corev1.Pod, shape *instancetype.Shape) Reason {
	fits := fmt.Sprintf("%s in %s would fit, but", shape.Plan.Name, shape.Zone)
	switch obstacle.Reason {
	case availability.ZoneUnusable:
		return because(NotReady, "%s the class cannot use that zone: %s", fits, obstacle.Message).
			fixedBy("see `kubectl describe ucnc %s`", p.class.Name)
	case availability.Unpriced, availability.Retired:
		if shape.Plan.Discontinued || obstacle.Reason == availability.Retired {
			return because(Discontinued, "%s it is discontinued", fits).fixedBy("%s", useCurrentPlan(pod, shape.Plan))
		}
		return because(NotSold, "%s it is not sold there", fits).
			fixedBy("add a zone that sells it to the class; `controller plans --no-cluster` lists them")
	case availability.Discontinued:
		return because(Discontinued, "%s it is discontinued", fits).
			fixedBy("%s, or list this one under %s in the NodePool's requirements",
				useCurrentPlan(pod, shape.Plan), corev1.LabelInstanceTypeStable)
	case availability.TierRefused:
		return because(NotSold, "%s %s", fits, obstacle.Message).
			fixedBy("change spec.storage.tier of %s %s, or allow other plans", v1alpha1.Kind, p.class.Name)
	case availability.Blocked:
		block := obstacle.Block
		return because(codeOf(block.Kind), "%s the controller holds it back: %s", fits, block.Summary()).
			fixedBy("%s", availability.Fix(block.Kind))
	case availability.OutOfStock:
		return because(Stock, "%s %s", fits, obstacle.Message).fixedBy("wait, or %s", upcloud.KindSoldOut.Advice())
	default:
		cause := p.World.InstanceTypes.Quota.Account().Cause(fits + " " + obstacle.Message)
		return because(Quota, "%s", cause).fixedBy("%s", upcloud.KindQuota.Advice())
	}
}

func useCurrentPlan(pod *corev1.Pod, plan *upcloud.Plan) string {
	if instancetype.NamesPlan(scheduling.NewStrictPodRequirements(pod), plan.Name, plan.Family()) {
		return "have the pod select a current plan"
	}
	return "allow a current plan"
}

// overLimit names the NodePool's limit that even the smallest fitting plan would exceed.
func (p *poolExplainer) overLimit(available *scheduler.NodeClaim, refusal error) Reason {
	var used corev1.ResourceList
	for node := range p.World.Cluster.Nodes() {
		gone := node.MarkedForDeletion() || p.without.Has(node.ProviderID())
		if !gone && node.Labels()[karpv1.NodePoolLabelKey] == p.pool.Name {
			used = resources.MergeInto(used, node.Capacity())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.pool.Spec.Limits)) {
		smallest := slices.MinFunc(available.InstanceTypeOptions, func(a, b *cloudprovider.InstanceType) int {
			byPrice := cmp.Compare(a.Offerings.Cheapest().Price, b.Offerings.Cheapest().Price)
			return cmp.Or(resources.Cmp(a.Capacity[name], b.Capacity[name]), byPrice, cmp.Compare(a.Name, b.Name))
		})
		adds := smallest.Capacity[name]
		if name == resources.Node {
			adds = resource.MustParse("1")
		}
		after := used[name].DeepCopy()
		after.Add(adds)
		if limit := p.pool.Spec.Limits[name]; after.Cmp(limit) > 0 {
			return because(Limit, "its limit is %s and its nodes have %s; the smallest plan that fits, %s, would add %s",
				amount(name, limit), figure(name, used[name]), smallest.Name, figure(name, adds)).
				fixedBy("raise spec.limits.%s of the NodePool", name)
		}
	}
	return because(Limit, "each plan that fits would pass one of its limits: %v", refusal).fixedBy("raise spec.limits of the NodePool")
}
