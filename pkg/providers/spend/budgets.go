package spend

import (
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// rounding is below any real difference between two prices.
const rounding = 1e-9

// Budgets are those of the cluster and of each of our NodePools, with or without a cap, at one moment. They are for one
// goroutine, and Take changes only this copy.
type Budgets struct {
	Cluster Budget
	Pools   map[string]Budget

	// predecessors has an entry for every launched NodeClaim, and for those that are gone but may still be replaced.
	predecessors map[string]predecessor
	// awaiting names the predecessors that were deleted ahead of their replacements, sorted.
	awaiting []string
	// replaced has an entry for each NodeClaim that a replacement names. It is true if all of its replacements are
	// initialised and younger than allowanceLifetime.
	replaced map[string]bool
}

// Purchase is one server.
type Purchase struct {
	// Claim must differ from that of every other purchase.
	Claim, Pool string
	Price       float64
	// Predecessors are the names of the NodeClaims that the server replaces.
	Predecessors []string
}

// Capped reports whether the cluster or any NodePool has a cap.
func (b *Budgets) Capped() bool {
	return b.Cluster.Cap.Set || lo.SomeBy(lo.Values(b.Pools), func(pool Budget) bool { return pool.Cap.Set })
}

// Tightest returns the budget that leaves a NodePool the least: its own, or the cluster's.
func (b *Budgets) Tightest(pool string) Budget {
	if own := b.Pools[pool]; own.Cap.Set && own.Left() <= b.Cluster.Left() {
		return own
	}
	return b.Cluster
}

// Clone returns a copy to try purchases on.
func (b *Budgets) Clone() *Budgets {
	clone := *b
	clone.Pools = maps.Clone(b.Pools)
	clone.predecessors = maps.Clone(b.predecessors)
	return &clone
}

// Without returns a copy in which some NodeClaims cost nothing.
func (b *Budgets) Without(claims []string) *Budgets {
	clone := b.Clone()
	for _, name := range claims {
		clone.add(b.predecessors[name].pool, -b.predecessors[name].Price, 0)
	}
	return clone
}

// PredecessorsFor returns the NodeClaims that a server for these pods would replace: the deleted NodeClaims that
// displaced one of the pods, and all of together if a pod runs on any of them. together names NodeClaims that are
// disrupted as a group.
func (b *Budgets) PredecessorsFor(pods []*corev1.Pod, together []string) []string {
	names := lo.Filter(b.awaiting, func(name string, _ int) bool {
		p := b.predecessors[name]
		return slices.ContainsFunc(pods, p.displaced)
	})
	for _, name := range together {
		node := b.predecessors[name].node
		if node != "" && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node }) {
			return lo.Union(together, names)
		}
	}
	return names
}

// Replaced reports whether a running NodeClaim's replacements were launched within the last hour, and are ready.
func (b *Budgets) Replaced(claim string) bool { return b.replaced[claim] }

// Affords reports whether Take would allow a purchase.
func (b *Budgets) Affords(p Purchase) bool {
	_, refused := b.refusing(p)
	return !refused
}

// Take counts a purchase, or returns a *CapError and changes nothing.
func (b *Budgets) Take(p Purchase) (Shares, error) {
	if budget, refused := b.refusing(p); refused {
		return nil, &CapError{Budget: budget, Pool: p.Pool}
	}
	return b.count(p), nil
}

// TakeFor is Take for a NodeClaim that has not been created yet, judged as its launch would be. It returns nil if that fits.
func (b *Budgets) TakeFor(claim *karpv1.NodeClaim, price float64) *CapError {
	p := b.purchaseOf(claim, price)
	p.Claim = string(uuid.NewUUID())
	_, err := b.Take(p)
	refused, _ := errors.AsType[*CapError](err)
	return refused
}

// refusing returns the budget that does not allow a purchase, if there is one. The NodePool's comes first.
func (b *Budgets) refusing(p Purchase) (Budget, bool) {
	if own := b.Pools[p.Pool]; !b.allows(own, p.Price, b.ofPool(p.Pool, p.Predecessors)) {
		return own, true
	}
	return b.Cluster, !b.allows(b.Cluster, p.Price, p.Predecessors)
}

// allows reports whether a budget permits a server at this price. It does if the price is within the predecessors'
// allowances, or within what the cap leaves once the predecessors are gone.
func (b *Budgets) allows(budget Budget, price float64, predecessors []string) bool {
	if !budget.Cap.Set {
		return true
	}
	var allowed, freed float64
	for _, name := range predecessors {
		p := b.predecessors[name]
		allowance := p.allowance()
		if allowance > 0 {
			allowed += allowance + recordedRounding
		}
		if p.stage == gone {
			freed += allowance
		} else {
			freed += p.Price
		}
	}
	if allowed > 0 && price <= allowed {
		return true
	}
	return budget.Cap.Err == nil && budget.Rate+budget.Reserved-freed+price <= budget.Cap.Hourly+rounding
}

// count adds a purchase to the budgets without checking the caps. It uses the allowances of predecessors in the purchase's
// own NodePool first. Another NodePool may need its allowance under its own cap, so that is used only if the cluster's cap
// would refuse the purchase otherwise.
func (b *Budgets) count(purchase Purchase) Shares {
	sources := b.ofPool(purchase.Pool, purchase.Predecessors)
	if !b.allows(b.Cluster, purchase.Price, sources) {
		sources = lo.Union(sources, purchase.Predecessors)
	}
	shares := Shares{}
	uncovered := purchase.Price
	for _, name := range sources {
		p := b.predecessors[name]
		if share := min(uncovered, p.allowance()); share > 0 {
			shares[name] = share
			uncovered -= share
		}
	}
	b.give(purchase.Claim, shares)
	b.add(purchase.Pool, purchase.Price, 0)
	return shares
}

// give takes a replacement's shares off its predecessors' allowances, and off what is reserved for those that are gone.
func (b *Budgets) give(replacement string, shares Shares) {
	for name, share := range shares {
		p, known := b.predecessors[name]
		if !known {
			continue
		}
		before := p.allowance()
		p.give(replacement, share)
		b.predecessors[name] = p
		if p.stage == gone {
			b.add(p.pool, 0, p.allowance()-before)
		}
	}
}

// add changes the Rate and Reserved of a NodePool's budget and of the cluster's.
func (b *Budgets) add(pool string, rate, reserved float64) {
	plus := func(budget Budget) Budget {
		budget.Rate += rate
		budget.Reserved += reserved
		if budget.Reserved < rounding {
			budget.Reserved = 0
		}
		return budget
	}
	b.Cluster = plus(b.Cluster)
	if own, known := b.Pools[pool]; known {
		b.Pools[pool] = plus(own)
	}
}

func (b *Budgets) ofPool(pool string, names []string) []string {
	return lo.Filter(names, func(name string, _ int) bool { return b.predecessors[name].pool == pool })
}

// purchaseOf describes a NodeClaim as a Purchase. Of the predecessors in its annotation, only those that are being
// disrupted or were deleted count. A NodeClaim with none, such as a static NodePool's, counts as growth if the caps
// allow that, and otherwise as a replacement for its NodePool's deleted servers.
func (b *Budgets) purchaseOf(claim *karpv1.NodeClaim, price float64) Purchase {
	purchase := Purchase{Claim: claim.Name, Pool: claim.Labels[karpv1.NodePoolLabelKey], Price: price}
	purchase.Predecessors = lo.Filter(sharesOf(claim).names(), func(name string, _ int) bool {
		p := b.predecessors[name]
		return p.stage == disrupted || p.awaitsReplacement()
	})
	if len(purchase.Predecessors) == 0 && !b.Affords(purchase) {
		purchase.Predecessors = lo.Filter(b.ofPool(purchase.Pool, b.awaiting), func(name string, _ int) bool {
			p := b.predecessors[name]
			return p.allowance() > 0
		})
	}
	return purchase
}
