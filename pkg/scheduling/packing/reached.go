package packing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

// LimitKind says whose a Limit is.
type LimitKind string

const (
	AccountQuota  LimitKind = "Quota"
	NodeLimit     LimitKind = "NodeLimit"
	NodePoolLimit LimitKind = "NodePoolLimit"
)

// Limit names a quota of the account, the limit on the cluster's nodes, or one of a NodePool's limits.
type Limit struct {
	Kind     LimitKind `json:"kind"`
	NodePool string    `json:"nodePool,omitempty"`
	// Resource and Value are empty for a quota that is known only from a refused launch.
	Resource string `json:"resource,omitempty"`
	Value    string `json:"value,omitempty"`
	// Description can stand as the subject of a sentence.
	Description string `json:"description"`
	Fix         string `json:"fix"`
}

const raiseQuota = "ask UpCloud to raise the quota"

var unknownQuota = Limit{Kind: AccountQuota, Description: "a quota of the account", Fix: raiseQuota}

func (s *Snapshot) quotaLimit(resource quota.Resource, room quota.Room) Limit {
	limit := Limit{Kind: AccountQuota, Resource: resource.String(), Value: fmt.Sprintf("%.0f", room.Limits[resource]), Fix: raiseQuota}
	amount := resource.Amount(int(room.Limits[resource]))
	switch {
	case resource == quota.Nodes:
		limit.Kind = NodeLimit
		limit.Description = "the cluster's limit of " + amount
		limit.Fix = "raise settings.packingNodeLimit, or on UKS choose a larger plan"
	case s.account.Assumed:
		limit.Description = "a small account's quota of " + amount
		limit.Fix = "use an UpCloud token that may read the account's own quotas"
	default:
		limit.Description = "the account's quota of " + amount
	}
	return limit
}

func (p *pool) limit(name corev1.ResourceName) Limit {
	value := new(p.Spec.Limits[name]).String()
	return Limit{
		Kind: NodePoolLimit, NodePool: p.Name, Resource: string(name), Value: value,
		Description: fmt.Sprintf("NodePool %s's limit of %s for %s", p.Name, value, name),
		Fix:         fmt.Sprintf("raise spec.limits.%s of NodePool %s", name, p.Name),
	}
}

// Limited reports whether any quota or limit applies.
func (s *Snapshot) Limited() bool {
	hasLimits := lo.SomeBy(lo.Values(s.market.pools), func(p *pool) bool { return len(p.Spec.Limits) > 0 })
	return hasLimits || s.quotaRoom(nil).Limits != quota.Account{}.Headroom()
}

// LimitsAgainst returns what forbids buying some servers for their price, in place of the nodes with the given provider
// IDs. That is each NodePool's limit that they would exceed, and each quota of which they would not leave quota.Reserve.
func (s *Snapshot) LimitsAgainst(servers []Server, gone sets.Set[string]) []Limit {
	return s.limitsAgainst(servers, gone, s.quotaRoom(gone).BeyondReserve)
}

// Exceeded is LimitsAgainst for a purchase that may use the reserve.
func (s *Snapshot) Exceeded(servers []Server, gone sets.Set[string]) []Limit {
	return s.limitsAgainst(servers, gone, s.quotaRoom(gone).All)
}

func (s *Snapshot) limitsAgainst(servers []Server, gone sets.Set[string], free quota.Amounts) []Limit {
	var usage quota.Amounts
	used := map[string]corev1.ResourceList{}
	for _, server := range servers {
		usage = usage.Plus(quota.Of(server.Shape.Node))
		used[server.Pool] = resources.MergeInto(used[server.Pool], footprint(server.InstanceType))
	}
	var limits []Limit
	room := s.quotaRoom(gone)
	for resource, amount := range usage {
		if amount > free[resource] {
			limits = append(limits, s.quotaLimit(quota.Resource(resource), room))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		pool := cmp.Or(s.market.pools[name], s.market.static[name])
		for _, resource := range s.exceededLimits(pool, used[name], gone) {
			limits = append(limits, pool.limit(resource))
		}
	}
	return limits
}

// exceededLimits returns those of a NodePool's limits that its nodes would exceed, with some added and some gone.
func (s *Snapshot) exceededLimits(pool *pool, added corev1.ResourceList, gone sets.Set[string]) []corev1.ResourceName {
	used := resources.Merge(added)
	for _, node := range s.nodes.Active() {
		if node.Labels()[karpv1.NodePoolLabelKey] == pool.Name && !gone.Has(node.ProviderID()) {
			used = resources.MergeInto(used, node.Capacity())
		}
	}
	return lo.Filter(slices.Sorted(maps.Keys(pool.Spec.Limits)), func(name corev1.ResourceName, _ int) bool {
		return resources.Cmp(used[name], pool.Spec.Limits[name]) > 0
	})
}
