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
func (t *trial) supply(ctx context.Context, pod *corev1.Pod, fitting *scheduler.NodeClaim) (PoolAnswer, error) {
	if pause := PauseOf(t.pool); pause != nil {
		return no(because(Paused, "it is paused (%s): %s", pause.Reason, pause.Message).fixedBy("once that is put right, any edit of the NodePool or its class ends the pause")), nil
	}
	available, refusal := t.attempt(ctx, pod, withAvailability)
	if refusal != nil {
		return no(t.unavailable(ctx, pod, fitting, refusal)), nil
	}
	market, err := t.World.Market(ctx)
	if err != nil {
		return PoolAnswer{}, err
	}
	claim, refusal := t.attempt(ctx, pod, withLimits)
	if refusal != nil {
		return no(t.overLimit(available, refusal)), nil
	}
	budgets, err := spend.Read(ctx, t.World.Kube, t.World.InstanceTypes, t.World.ClusterCap)
	if err != nil {
		return PoolAnswer{}, err
	}
	budget := budgets.Tightest(t.pool.Name)
	bought, _ := market.Server(claim)
	if !budget.Fits(bought.Price) {
		// A NodeOverlay can make the scheduler's first choice a dearer one.
		bought = cheapestOf(market, claim)
	}
	plan := lo.FromPtr(bought.Shape.Plan).Name
	if !budget.Fits(bought.Price) {
		cause, fix := advice.Of(&spend.CapError{Budget: budget}, "")
		return no(because(SpendCap, "%s; the cheapest plan that fits, %s, costs %s", cause, plan, t.hourly(bought.Price)).fixedBy("%s", fix)), nil
	}
	return t.doubt(PoolAnswer{
		Verdict: Yes, Reason: because(Fits, "would buy %s in %s at %s", plan, bought.Shape.Zone, t.hourly(bought.Price)),
		Plan: plan, Zone: bought.Shape.Zone, HourlyPrice: bill.RoundHourly(bought.Price),
	}), nil
}

func cheapestOf(market *packing.Market, claim *scheduler.NodeClaim) packing.Server {
	return lo.MinBy(lo.FilterMap(claim.InstanceTypeOptions, func(plan *cloudprovider.InstanceType, _ int) (packing.Server, bool) {
		one := *claim
		one.InstanceTypeOptions = cloudprovider.InstanceTypes{plan}
		return market.Server(&one)
	}), func(a, b packing.Server) bool { return a.Price < b.Price })
}

// doubt turns a Yes into a Maybe if UpCloud has been refusing the class's launches. The class's condition shows only
// the first refusal, so it is unknown whether this plan is affected.
func (t *trial) doubt(answer PoolAnswer) PoolAnswer {
	launches := condition(t.class, v1alpha1.ConditionLaunchesHealthy)
	if !launches.IsFalse() {
		return answer
	}
	kind := upcloud.Kind(launches.Reason)
	code := lo.ValueOr(map[upcloud.Kind]Code{upcloud.KindSoldOut: Stock, upcloud.KindQuota: Quota}, kind, LaunchesRefused)
	answer.Verdict = Maybe
	answer.Reason = because(code, "%s, unless that is among what the controller holds back: %s", answer.Message, launches.Message).fixedBy("%s", kind.Advice())
	return answer
}

// unavailable explains why none of the offerings that fit the pod is available. It picks the offering whose obstacle is
// the easiest to clear, and among those the cheapest.
func (t *trial) unavailable(ctx context.Context, pod *corev1.Pod, fitting *scheduler.NodeClaim, refusal error) Reason {
	type blocked struct {
		Reason
		price float64
	}
	var stock upcloud.GPUStock
	if t.Client != nil {
		// The error is ignored: if the stock cannot be read, no plan was marked as out of stock either.
		stock, _ = t.Client.GetGPUStock(ctx)
	}
	var all []blocked
	for _, plan := range fitting.InstanceTypeOptions {
		for _, offering := range plan.Offerings.Compatible(fitting.Requirements) {
			shape, known := t.World.InstanceTypes.Shape(t.class, plan.Name, offering.Zone())
			if !known {
				continue
			}
			shape.DiskGB += t.World.InstanceTypes.GrowthFor(t.class, plan.Name, shape.Zone, fitting.Spec.Resources.Requests.StorageEphemeral().Value()).GB
			if reason, found := t.obstacle(pod, &shape, stock); found {
				all = append(all, blocked{reason, offering.Price})
			}
		}
	}
	if len(all) == 0 {
		return because(Other, "%v", refusal)
	}
	order := []Code{Quota, Stock, NotReady, Discontinued, NotSold}
	return slices.MinFunc(all, func(a, b blocked) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Code), slices.Index(order, b.Code)), cmp.Compare(a.price, b.price), cmp.Compare(a.Message, b.Message))
	}).Reason
}

// obstacle says why a plan that fits the pod is unavailable in a zone, with a code and a fix. It returns false if it
// finds no cause. The NodePool's pause and limits are checked in supply.
func (t *trial) obstacle(pod *corev1.Pod, shape *instancetype.Shape, stock upcloud.GPUStock) (Reason, bool) {
	plans, plan, zone := t.World.InstanceTypes, shape.Plan, t.class.Status.Zone(shape.Zone)
	_, priced := plans.Price(t.class, plan.Name, shape.Zone)
	obstacle := plans.Availability.Obstacle(shape)
	requirements := scheduler.NewNodeClaimTemplate(t.pool).Requirements
	named := instancetype.NamesPlan(requirements, plan.Name, plan.Family())
	fits := fmt.Sprintf("%s in %s would fit, but", plan.Name, shape.Zone)
	switch {
	case !zone.Usable():
		return because(NotReady, "%s the class cannot use that zone: %s", fits, lo.FromPtr(zone).Message).fixedBy("see `kubectl describe ucnc %s`", t.class.Name), true
	case plan.Discontinued && (!named || !priced):
		return because(Discontinued, "%s it is discontinued", fits).fixedBy("%s a current plan%s", lo.Ternary(instancetype.NamesPlan(scheduling.NewStrictPodRequirements(pod), plan.Name, plan.Family()), "have the pod select", "allow"),
			lo.Ternary(priced, ", or list this one under "+corev1.LabelInstanceTypeStable+" in the NodePool's requirements", "")), true
	case !priced:
		return because(NotSold, "%s it is not sold there", fits).fixedBy("add a zone that sells it to the class; `controller plans --no-cluster` lists them"), true
	case plan.RefusesTier(shape.DiskTier):
		return because(NotSold, "%s it takes no %s disk", fits, shape.DiskTier).fixedBy("change spec.storage.tier of %s %s, or allow other plans", v1alpha1.Kind, t.class.Name), true
	case obstacle != "" && plan.GPUs > 0 && len(stock) > 0 && stock[shape.Zone][plan.Name] <= 0:
		return because(Stock, "%s %s", fits, obstacle).fixedBy("wait, or %s", upcloud.KindSoldOut.Advice()), true
	default:
		return because(Quota, "%s", plans.Quota.Account().Cause(fits+" "+obstacle)).fixedBy("%s", upcloud.KindQuota.Advice()), obstacle != ""
	}
}

// overLimit names the NodePool's limit that even the smallest fitting plan would exceed.
func (t *trial) overLimit(available *scheduler.NodeClaim, refusal error) Reason {
	var used corev1.ResourceList
	for node := range t.World.Cluster.Nodes() {
		gone := node.MarkedForDeletion() || t.without.Has(node.ProviderID())
		if !gone && node.Labels()[karpv1.NodePoolLabelKey] == t.pool.Name {
			used = resources.MergeInto(used, node.Capacity())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.pool.Spec.Limits)) {
		smallest := slices.MinFunc(available.InstanceTypeOptions, func(a, b *cloudprovider.InstanceType) int {
			return cmp.Or(resources.Cmp(a.Capacity[name], b.Capacity[name]), cmp.Compare(a.Offerings.Cheapest().Price, b.Offerings.Cheapest().Price), cmp.Compare(a.Name, b.Name))
		})
		limit, adds := t.pool.Spec.Limits[name], lo.Ternary(name == resources.Node, resource.MustParse("1"), smallest.Capacity[name])
		after := used[name].DeepCopy()
		if after.Add(adds); after.Cmp(limit) > 0 {
			return because(Limit, "its limit is %s and its nodes have %s; the smallest plan that fits, %s, would add %s", amount(name, limit), figure(name, used[name]), smallest.Name, figure(name, adds)).
				fixedBy("raise spec.limits.%s of the NodePool", name)
		}
	}
	return because(Limit, "each plan that fits would pass one of its limits: %v", refusal).fixedBy("raise spec.limits of the NodePool")
}
