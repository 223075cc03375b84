package packing

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

// Market is what the NodePools can buy at one moment, and at what price. It is for one goroutine.
type Market struct {
	// nodePools are all of this provider's, whether or not they can buy.
	nodePools []*karpv1.NodePool
	// pools are the NodePools that core's scheduler may use, and static those that have a fixed number of replicas.
	pools, static map[string]*pool
	// sleeping are in neither of those, as their timetables have them asleep.
	sleeping []*sleepingPool
	// failures says why a NodePool's instance types could not be listed.
	failures map[string]error
	pricer   *instancetype.Pricer
}

// pool is a NodePool that has instance types.
type pool struct {
	*karpv1.NodePool
	class        *v1alpha1.UpCloudNodeClass
	requirements scheduling.Requirements
	// all are the NodePool's instance types, and usable those that meet its requirements and are available.
	all, usable []*cloudprovider.InstanceType
	pricer      *instancetype.Pricer
	quotes      map[diskNeed]*instancetype.Quote
	// extraStorage is what a launch adds to a NodeClaim's request on each plan.
	extraStorage map[string]int64
}

type diskNeed struct {
	plan, zone string
	bytes      int64
}

// choice is one plan in one zone, with the root disk that its pods need.
type choice struct {
	instanceType *cloudprovider.InstanceType
	zone         string
	quote        *instancetype.Quote
	price        float64
}

// Market reads the NodePools. It is much cheaper than a Snapshot.
func (p *Planner) Market(ctx context.Context) (*Market, error) { return p.readMarket(ctx, p.Kube) }

func (p *Planner) readMarket(ctx context.Context, kube client.Client) (*Market, error) {
	nodePools, err := nodepoolutils.ListManaged(ctx, kube, p.Cloud)
	if err != nil {
		return nil, fmt.Errorf("listing NodePools, %w", err)
	}
	m := &Market{nodePools: nodePools, pools: map[string]*pool{}, static: map[string]*pool{}, failures: map[string]error{}}
	m.pricer = p.InstanceTypes.Frozen()
	now := p.Clock.Now()
	for _, nodePool := range nodePools {
		if !IsActive(nodePool) && !nodepoolutils.IsStatic(nodePool) {
			continue
		}
		pool, err := p.readPool(ctx, kube, m.pricer, nodePool)
		switch next := timetable.Of(nodePool).Next(now); {
		case pool == nil:
			m.failures[nodePool.Name] = err
		case now.Before(next.Start):
			m.sleeping = append(m.sleeping, &sleepingPool{pool: pool, sleep: AsleepError{Pool: nodePool.Name, Period: next}})
		case nodepoolutils.IsStatic(nodePool):
			m.static[nodePool.Name] = pool
		default:
			m.pools[nodePool.Name] = pool
		}
	}
	return m, nil
}

// IsActive is false for a NodePool that core's scheduler passes over.
func IsActive(pool *karpv1.NodePool) bool {
	return pool.StatusConditions().Root().IsTrue() && pool.DeletionTimestamp.IsZero()
}

// readPool returns nil for a NodePool without instance types.
func (p *Planner) readPool(ctx context.Context, kube client.Reader, pricer *instancetype.Pricer, nodePool *karpv1.NodePool) (*pool, error) {
	plans, err := p.Cloud.GetInstanceTypes(ctx, nodePool)
	if err != nil || len(plans) == 0 {
		return nil, err
	}
	found := &pool{
		NodePool: nodePool, class: &v1alpha1.UpCloudNodeClass{}, requirements: scheduler.NewNodeClaimTemplate(nodePool).Requirements,
		pricer: pricer, quotes: map[diskNeed]*instancetype.Quote{},
	}
	found.setPlans(plans)
	if err := kube.Get(ctx, client.ObjectKey{Name: nodePool.Spec.Template.Spec.NodeClassRef.Name}, found.class); err != nil {
		return nil, err
	}
	if found.class.Spec.Storage.MaxSize > 0 {
		if found.extraStorage, err = daemons.ExtraStorage(ctx, kube, nodePool.Spec.Template.Spec.Taints, plans); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (p *pool) setPlans(plans []*cloudprovider.InstanceType) {
	p.all = plans
	p.usable = lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool {
		return plan.Requirements.Intersects(p.requirements) == nil && plan.Offerings.Available().HasCompatible(p.requirements)
	})
}

// holding returns the usable plans that have room for the requests, and that the requirements allow.
func (p *pool) holding(requests corev1.ResourceList, requirements scheduling.Requirements) []*cloudprovider.InstanceType {
	return lo.Filter(p.usable, func(plan *cloudprovider.InstanceType, _ int) bool {
		return resources.Fits(requests, plan.Allocatable()) && plan.Requirements.Intersects(requirements) == nil
	})
}

// choose returns the cheapest zone that the requirements allow for a plan. It ignores their capacity type, as a plan
// has only one, and consolidation demands spot even of a NodeClaim for which it lists on-demand plans.
func (p *pool) choose(instanceType *cloudprovider.InstanceType, requirements scheduling.Requirements, diskBytes int64) (choice, bool) {
	best := choice{price: math.Inf(1)}
	zones, regions := requirements.Get(corev1.LabelTopologyZone), requirements.Get(corev1.LabelTopologyRegion)
	for _, offering := range instanceType.Offerings {
		zone := offering.Zone()
		if !offering.Available || !zones.Has(zone) || !regions.Has(zone) {
			continue
		}
		quote := p.quote(instanceType.Name, zone, diskBytes)
		if price := quote.SchedulingPrice(offering.Price); price < best.price {
			best = choice{instanceType: instanceType, zone: zone, quote: quote, price: price}
		}
	}
	return best, best.instanceType != nil
}

// quote returns the server for pods that request so many bytes of ephemeral storage. It is empty for an unknown plan.
func (p *pool) quote(plan, zone string, bytes int64) *instancetype.Quote {
	need := diskNeed{plan: plan, zone: zone}
	if p.class.Spec.Storage.MaxSize > 0 {
		need.bytes = bytes + p.extraStorage[plan]
	}
	if cached := p.quotes[need]; cached != nil {
		return cached
	}
	quote, _ := p.pricer.Quote(p.class, plan, zone, need.bytes)
	p.quotes[need] = &quote
	return &quote
}

// choices returns what each of a NodeClaim's plans would come to.
func (p *pool) choices(claim *scheduler.NodeClaim) []choice {
	return lo.FilterMap(claim.InstanceTypeOptions, func(instanceType *cloudprovider.InstanceType, _ int) (choice, bool) {
		return p.choose(instanceType, claim.Requirements, claim.Spec.Resources.Requests.StorageEphemeral().Value())
	})
}

// cheapest returns what a NodeClaim's launch will try first.
func (m *Market) cheapest(claim *scheduler.NodeClaim) (choice, bool) {
	if pool, known := m.pools[claim.NodePoolName]; known {
		return pool.cheapest(claim)
	}
	return choice{}, false
}

func (p *pool) cheapest(claim *scheduler.NodeClaim) (choice, bool) {
	choices := p.choices(claim)
	return lo.MinBy(choices, func(a, b choice) bool { return a.compare(b) < 0 }), len(choices) > 0
}

func (c choice) compare(other choice) int {
	return cmp.Or(cmp.Compare(c.price, other.price), cmp.Compare(c.instanceType.Name, other.instanceType.Name))
}

// Priced adds up the first choices of a result's NodeClaims.
func (m *Market) Priced(results scheduler.Results) Fleet {
	return Fleet{Results: results, Price: lo.SumBy(results.NewNodeClaims, m.Price)}
}

// usage returns what the NodeClaims would take of the account's quotas.
func (m *Market) usage(claims []*scheduler.NodeClaim) quota.Amounts {
	var total quota.Amounts
	for _, claim := range claims {
		if choice, priced := m.cheapest(claim); priced {
			total = total.Plus(choice.usage())
		}
	}
	return total
}

func (c choice) usage() quota.Amounts {
	if c.quote.Shape.Plan == nil {
		return quota.Amounts{}
	}
	return quota.Of(c.quote.Shape.Node)
}

// GrowsDisks reports whether a NodePool's root disks may grow.
func (m *Market) GrowsDisks(poolName string) bool {
	pool, known := m.pools[poolName]
	return known && pool.class.Spec.Storage.MaxSize > 0
}

// Surcharge returns how much more a running node costs than its offering, which stands for the server that its class
// would launch now with the usual root disk. It is negative for a node that costs less.
func (m *Market) Surcharge(claim *karpv1.NodeClaim) float64 {
	pool, known := m.pools[claim.Labels[karpv1.NodePoolLabelKey]]
	if !known {
		return 0
	}
	shape, known := m.pricer.RunningShape(claim, pool.class)
	if !known {
		return 0
	}
	return m.pricer.Surcharge(pool.class, shape.Node)
}

// LeastPrice estimates what a NodePool would charge for the requests, if any fraction of a server could be bought.
func (m *Market) LeastPrice(poolName string, requests corev1.ResourceList) float64 {
	least := math.Inf(1)
	pool := lo.FromPtr(m.pools[poolName])
	for _, instanceType := range pool.usable {
		if choice, priced := pool.choose(instanceType, pool.requirements, 0); priced {
			least = min(least, serversFor(requests, instanceType.Allocatable())*choice.price)
		}
	}
	return least
}

// serversFor returns how many servers the requests would fill, in the resource that runs out first.
func serversFor(requests, allocatable corev1.ResourceList) float64 {
	var servers float64
	for name, requested := range requests {
		offered := allocatable[name]
		servers = max(servers, requested.AsApproximateFloat64()/max(offered.AsApproximateFloat64(), rounding))
	}
	return servers
}

// Server is what a NodeClaim's launch will try first.
type Server struct {
	Pool         string
	InstanceType *cloudprovider.InstanceType
	// Shape includes any growth of the root disk.
	Shape instancetype.Shape
	// Price is what UpCloud bills for an hour, whatever a NodeOverlay tells the scheduler.
	Price        float64
	MonthlyPrice float64
}

// Server returns false for a NodeClaim that can buy nothing.
func (m *Market) Server(claim *scheduler.NodeClaim) (Server, bool) {
	first, possible := m.cheapest(claim)
	if !possible {
		return Server{}, false
	}
	return first.server(claim.NodePoolName), true
}

// StaticServer is what a static NodePool's next launch will try first. It returns false if the pool can buy nothing.
func (m *Market) StaticServer(poolName string) (Server, bool) {
	pool := lo.FromPtr(m.static[poolName])
	choices := lo.FilterMap(pool.usable, func(plan *cloudprovider.InstanceType, _ int) (choice, bool) {
		return pool.choose(plan, pool.requirements, 0)
	})
	if len(choices) == 0 {
		return Server{}, false
	}
	return slices.MinFunc(choices, choice.compare).server(poolName), true
}

func (c choice) server(pool string) Server {
	billed := c.quote.Billed
	return Server{Pool: pool, InstanceType: c.instanceType, Shape: c.quote.Shape, Price: billed.Hourly, MonthlyPrice: billed.Monthly}
}

// countedSurcharge is the share that counts of what a node costs beyond its offering, when it might be replaced. At the
// full price, a node with a grown disk would be replaced each time that its pods needed one gigabyte less.
const countedSurcharge = 0.9

// Corrected corrects core's price of a running node, which is that of the server that its class would launch now with the
// usual disk. No node counts for more than it costs, so a replacement that seems cheaper is.
func (m *Market) Corrected(claim *karpv1.NodeClaim, price float64) float64 {
	surcharge := m.Surcharge(claim)
	return max(price+min(surcharge, countedSurcharge*surcharge), 0)
}

// runningPrice is 0 for a node whose plan is no longer offered.
func (m *Market) runningPrice(ctx context.Context, claim *karpv1.NodeClaim) float64 {
	plan, found := lo.Find(m.pools[claim.Labels[karpv1.NodePoolLabelKey]].all, func(plan *cloudprovider.InstanceType) bool {
		return plan.Name == claim.Labels[corev1.LabelInstanceTypeStable]
	})
	if !found {
		return 0
	}
	price, _ := cloudprovider.PriceNodeClaim(ctx, claim, plan)
	return m.Corrected(claim, price)
}
