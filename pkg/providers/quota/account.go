// Package quota reads the UpCloud account's balance, limits and usage, and works out how much more may be launched.
package quota

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Reserve is the share of each quota that the planner leaves free, where it can, for replacements and later pods.
const Reserve = 0.25

// SmallLimits are those that one live account reported in November 2026. They are assumed for an account whose own
// cannot be read.
var SmallLimits = []Quota{
	{Resource: Cores, Limit: 100},
	{Resource: MemoryMiB, Limit: 307200},
	{Resource: PublicIPv4, Limit: 20},
	{Resource: SmallestStarters, Limit: 5},
}

// Quota is one limit and its use.
type Quota struct {
	Resource    Resource
	Limit, Used int
}

// Account is one reading of the account, and never changes. It lacks whatever could not be read, so the zero value
// limits nothing.
type Account struct {
	// Credits are in cents.
	Credits *float64
	// Trial is true in trial mode.
	Trial bool
	// Quotas are the limits whose use is known.
	Quotas []Quota
	// Assumed is true if the account could not be read, and SmallLimits stand in for its own.
	Assumed bool

	// usageUnknown holds the other limits.
	usageUnknown []Quota
	// claims are the cluster's NodeClaims just before the usage was read.
	claims []karpv1.NodeClaim
}

// SmallAccount returns an account with SmallLimits, of which only the cluster's own servers take any.
func SmallAccount() Account { return Account{usageUnknown: SmallLimits, Assumed: true} }

func newAccount(account upcloud.Account, usage upcloud.Resources, claims []karpv1.NodeClaim) Account {
	a := Account{Credits: account.Credits, Trial: account.Trial, claims: claims}
	for resource := Cores; resource < resourceCount; resource++ {
		limit, limited := account.Limits[names[resource].key]
		if !limited || limit < 0 {
			continue
		}
		if used, known := usage[names[resource].key]; known {
			a.Quotas = append(a.Quotas, Quota{Resource: resource, Limit: limit, Used: used})
		} else {
			a.usageUnknown = append(a.usageUnknown, Quota{Resource: resource, Limit: limit})
		}
	}
	return a
}

// Cause adds a note about the trial's low limits to a message about a quota, if the account is on trial.
func (a Account) Cause(text string) string {
	if a.Trial {
		return text + " (this is a trial account, whose limits are low until a first payment)"
	}
	return text
}

// Headroom is what was free at the reading. It is infinite for a resource whose limit or use is unknown.
func (a Account) Headroom() Amounts {
	var free Amounts
	for resource := range free {
		free[resource] = math.Inf(1)
	}
	for _, quota := range a.Quotas {
		free[quota.Resource] = float64(quota.Limit - quota.Used)
	}
	return free
}

// Exceeded returns the first resource of which the server needs more than the Headroom.
func (a Account) Exceeded(server pricing.Node) (Resource, bool) {
	return Of(server).FirstOver(a.Headroom())
}

// Without returns the account as it would be read once some servers are deleted, and only these NodeClaims remain.
func (a Account) Without(freed Amounts, remaining []karpv1.NodeClaim) Account {
	a.Quotas = slices.Clone(a.Quotas)
	for i, quota := range a.Quotas {
		a.Quotas[i].Used = max(quota.Used-int(freed[quota.Resource]), 0)
	}
	a.claims = remaining
	return a
}

// Cluster is the cluster at the moment of planning. To plan as if a node were gone, leave out its NodeClaim and Node.
type Cluster struct {
	NodeClaims []karpv1.NodeClaim
	Nodes      []corev1.Node
	// NodeLimit counts as one more quota, on all of the cluster's nodes. 0 is no limit.
	NodeLimit int
	// UsageOf returns what the server of a launched NodeClaim takes.
	UsageOf func(*karpv1.NodeClaim) Amounts
}

// Room is what is free of each quota. No part is ever negative, and all are infinite for a resource that has no limit.
type Room struct {
	All, BeyondReserve Amounts
	Limits             Amounts
}

// Room returns what is free now. It corrects the reading for the servers that the cluster has launched and deleted
// since. Where the account's usage is unknown, only the cluster's own servers count.
func (a Account) Room(cluster Cluster) Room {
	before, now := launchedUIDs(a.claims), launchedUIDs(cluster.NodeClaims)
	var ours, change Amounts
	for i := range cluster.NodeClaims {
		claim := &cluster.NodeClaims[i]
		if !launched(claim) {
			continue
		}
		usage := cluster.UsageOf(claim)
		ours = ours.Plus(usage)
		if !before.Has(claim.UID) {
			change = change.Plus(usage)
		}
	}
	for i := range a.claims {
		// A server that was being deleted may have been missing from the reading already.
		if claim := &a.claims[i]; !inTransition(claim) && !now.Has(claim.UID) {
			change = change.Minus(cluster.UsageOf(claim))
		}
	}

	unlimited := Account{}.Headroom()
	room := Room{All: unlimited, BeyondReserve: unlimited, Limits: unlimited}
	for _, quota := range a.Quotas {
		room.limit(quota, float64(quota.Used)+change[quota.Resource])
	}
	for _, quota := range a.usageUnknown {
		room.limit(quota, ours[quota.Resource])
	}
	if cluster.NodeLimit > 0 {
		room.limit(Quota{Resource: Nodes, Limit: cluster.NodeLimit}, float64(cluster.size()))
	}
	return room
}

func (r *Room) limit(quota Quota, taken float64) {
	r.Limits[quota.Resource] = float64(quota.Limit)
	r.All[quota.Resource] = max(float64(quota.Limit)-taken, 0)
	r.BeyondReserve[quota.Resource] = max(float64(quota.Limit)*(1-Reserve)-taken, 0)
}

// size counts the Nodes, whoever made them, and the NodeClaims that have no Node yet.
func (c *Cluster) size() int {
	joined := sets.New[string]()
	for i := range c.Nodes {
		joined.Insert(c.Nodes[i].Spec.ProviderID)
	}
	size := len(c.Nodes)
	for i := range c.NodeClaims {
		if claim := &c.NodeClaims[i]; !launched(claim) || !joined.Has(claim.Status.ProviderID) {
			size++
		}
	}
	return size
}

func launched(claim *karpv1.NodeClaim) bool { return claim.Status.ProviderID != "" }

// inTransition reports whether a NodeClaim's server may be in the middle of its creation or deletion. There is no telling
// whether the account's usage includes such a server.
func inTransition(claim *karpv1.NodeClaim) bool {
	return !launched(claim) || !claim.DeletionTimestamp.IsZero()
}

func launchedUIDs(claims []karpv1.NodeClaim) sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for i := range claims {
		if launched(&claims[i]) {
			uids.Insert(claims[i].UID)
		}
	}
	return uids
}
