package packing

import (
	"cmp"
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/injection"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

// poolOffering is a plan in a zone, as one NodePool would launch it.
type poolOffering struct{ pool, plan, zone string }

// readQuotas reads the account's quotas, the servers of the cluster that count against them, and the offerings that they
// rule out.
func (s *Snapshot) readQuotas(ctx context.Context, p *Planner) error {
	claims, nodes, classes := &karpv1.NodeClaimList{}, &corev1.NodeList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{claims, nodes, classes} {
		if err := s.objects.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing %T, %w", list, err)
		}
	}
	s.account = p.InstanceTypes.Quota.ForPlanning(ctx)
	s.servers = quota.Cluster{
		NodeClaims: claims.Items, Nodes: nodes.Items, UsageOf: s.market.pricer.QuotaUsage(classes.Items),
		NodeLimit: cmp.Or(p.NodeLimit, uksNodeLimit(classes.Items)),
	}
	s.overQuota = map[poolOffering]quota.Amounts{}
	for _, pool := range s.market.pools {
		s.readOverQuota(p.InstanceTypes, pool)
	}
	return nil
}

// uksNodeLimit returns the limit of the cluster's UKS plan, or 0.
func uksNodeLimit(classes []v1alpha1.UpCloudNodeClass) int {
	limits := lo.FilterMap(classes, func(class v1alpha1.UpCloudNodeClass, _ int) (int, bool) {
		limit := int(lo.FromPtr(class.Status.UKS).NodeLimit)
		return limit, limit > 0
	})
	return lo.Min(limits)
}

func (s *Snapshot) readOverQuota(instanceTypes *instancetype.Provider, pool *pool) {
	for _, plan := range pool.all {
		for _, offering := range plan.Offerings {
			if offering.Available || plan.Requirements.Intersects(pool.requirements) != nil {
				continue
			}
			shape := pool.quote(plan.Name, offering.Zone(), 0).Shape
			if shape.Plan != nil && instanceTypes.Obstacle(pool.class, pool.NodePool, &shape).IsQuota() {
				s.overQuota[poolOffering{pool.Name, plan.Name, offering.Zone()}] = quota.Of(shape.Node)
			}
		}
	}
}

// marketFor returns the snapshot's market with the changes that a request asks for. An offering that a quota rules out
// is available if the request ignores that quota, or frees enough of it.
func (s *Snapshot) marketFor(request *Request) *Market {
	if !request.Ignore.Quotas && !request.FreeQuota {
		return s.market.changedFor(request)
	}
	free := s.quotaRoomFor(request).All
	return s.market.changed(func(p *pool) {
		p.setPlans(lo.Map(p.all, func(plan *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
			return instancetype.WithAvailability(plan, func(offering *cloudprovider.Offering) bool {
				usage, ruledOut := s.overQuota[poolOffering{p.Name, plan.Name, offering.Zone()}]
				return offering.Available || (ruledOut && usage.Within(free))
			})
		}))
	}).changedFor(request)
}

// quotaRoom returns what is free of the quotas and of the limit on nodes, once the servers with these provider IDs are gone.
func (s *Snapshot) quotaRoom(gone sets.Set[string]) quota.Room {
	cluster := s.servers
	cluster.NodeClaims = lo.Reject(cluster.NodeClaims, func(c karpv1.NodeClaim, _ int) bool { return gone.Has(c.Status.ProviderID) })
	cluster.Nodes = lo.Reject(cluster.Nodes, func(node corev1.Node, _ int) bool { return gone.Has(node.Spec.ProviderID) })
	return s.account.Room(cluster)
}

// quotaRoomFor returns what a request may count on.
func (s *Snapshot) quotaRoomFor(request *Request) quota.Room {
	switch {
	case request.Ignore.Quotas:
		return quota.Account{}.Room(quota.Cluster{})
	case request.FreeQuota:
		return s.quotaRoom(request.Without)
	default:
		return s.quotaRoom(nil)
	}
}

// LeavesReserve reports whether a quarter of each quota would stay free after a purchase.
func (s *Snapshot) LeavesReserve(claims []*scheduler.NodeClaim) bool {
	return s.market.usage(claims).Within(s.quotaRoom(nil).BeyondReserve)
}

// fitToQuotas changes a plan so that saving money now leaves no later pod without a server. Pending pods get their nodes
// even if that fails.
func (p *planning) fitToQuotas(ctx context.Context, plan *Plan) error {
	if p.Consolidation {
		return p.keepLarger(ctx, plan.Chosen.Results)
	}
	if !p.PodsWait || p.Packing == PackNone || plan.Partial {
		return nil
	}
	plan.freeLimits = p.FreeLimits
	plan.Fallback = cmp.Or(plan.Fallback, catchPanic(func() error {
		if err := p.buyLarger(ctx, plan); err != nil || !p.FreeLimits {
			return err
		}
		// Core's metrics of the controller's own scheduling must not show these trials.
		return p.findShortage(injection.WithControllerName(ctx, ""), plan)
	}))
	return nil
}

// allowances returns how much of the account's quotas a regrouping may use, in the order to try. It may have more nodes
// than core's fleet only while quota.Reserve stays free. If core's fleet already uses some of the reserve, the second
// allowance lets a regrouping use as much as that fleet does.
func (s *search) allowances(others, core quota.Amounts) []quota.Amounts {
	free := s.quotaRoomFor(&s.Request)
	all := free.All.Minus(others).AtLeast(quota.Amounts{})
	saving := free.BeyondReserve.Minus(others).AtLeast(quota.Amounts{})
	if s.priceOnly {
		saving = all
	}
	if s.NoMoreNodes {
		saving[quota.Nodes] = min(saving[quota.Nodes], core[quota.Nodes])
	}
	if core.Within(saving) {
		return []quota.Amounts{saving}
	}
	// Where core's fleet exceeds a quota, one that fits is worth all that is left of it.
	return []quota.Amounts{saving, saving.AtLeast(core.AtMost(all))}
}
