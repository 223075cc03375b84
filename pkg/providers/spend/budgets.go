package spend

import (
	"errors"
	"maps"
	"math"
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

	// credits has an entry for every launched NodeClaim, and for those that are gone but may still be replaced.
	credits map[string]credit
	// open names the credits of the servers that were deleted ahead of their replacements, sorted.
	open []string
	// replaced has an entry for each NodeClaim whose credit a replacement has used. It is true if all of its
	// replacements are initialised and younger than creditLifetime.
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
	return &Budgets{Cluster: b.Cluster, Pools: maps.Clone(b.Pools), credits: maps.Clone(b.credits), open: b.open, replaced: b.replaced}
}

// PredecessorsFor returns the NodeClaims that a server for these pods would replace: the deleted NodeClaims that
// displaced one of the pods, and all of together if a pod runs on any of them. together names NodeClaims that are
// disrupted as a group.
func (b *Budgets) PredecessorsFor(pods []*corev1.Pod, together []string) []string {
	names := lo.Filter(b.open, func(name string, _ int) bool {
		c := b.credits[name]
		return slices.ContainsFunc(pods, c.displaced)
	})
	if slices.ContainsFunc(together, func(name string) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName != "" && pod.Spec.NodeName == b.credits[name].node
		})
	}) {
		return lo.Union(together, names)
	}
	return names
}

// Replaced reports whether a running NodeClaim's replacements were launched within the last hour, and are ready.
func (b *Budgets) Replaced(claim string) bool { return b.replaced[claim] }

// Affords reports whether Take would allow a purchase.
func (b *Budgets) Affords(p Purchase) bool {
	return b.allows(b.Pools[p.Pool], p.Price, b.ofPool(p.Pool, p.Predecessors)) && b.allows(b.Cluster, p.Price, p.Predecessors)
}

// Take counts a purchase, or returns a *CapError and changes nothing.
func (b *Budgets) Take(p Purchase) (Draws, error) {
	switch {
	case !b.allows(b.Pools[p.Pool], p.Price, b.ofPool(p.Pool, p.Predecessors)):
		return nil, &CapError{Budget: b.Pools[p.Pool], Pool: p.Pool}
	case !b.allows(b.Cluster, p.Price, p.Predecessors):
		return nil, &CapError{Budget: b.Cluster, Pool: p.Pool}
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

// allows reports whether a budget permits a server at this price. It does if the price is within the predecessors'
// unused credit, or within what the cap leaves once the predecessors are gone.
func (b *Budgets) allows(budget Budget, price float64, predecessors []string) bool {
	if !budget.Cap.Set {
		return true
	}
	var inherited, freed float64
	for _, name := range predecessors {
		c := b.credits[name]
		left := c.left()
		if left > 0 {
			inherited += left + recordedRounding
		}
		freed += lo.Ternary(c.stage == gone, left, c.Price)
	}
	if inherited > 0 && price <= inherited {
		return true
	}
	return budget.Cap.Err == nil && budget.Rate+budget.Reserved-freed+price <= budget.Cap.Hourly+rounding
}

// count adds a purchase to the budgets without checking the caps. It uses the credit of predecessors in the purchase's
// own NodePool first. Another NodePool may need its credit under its own cap, so that is used only if the cluster's cap
// would refuse the purchase otherwise.
func (b *Budgets) count(p Purchase) Draws {
	sources := b.ofPool(p.Pool, p.Predecessors)
	if !b.allows(b.Cluster, p.Price, sources) {
		sources = lo.Union(sources, p.Predecessors)
	}
	draws, owed := Draws{}, p.Price
	for _, name := range sources {
		c := b.credits[name]
		if amount := math.Min(owed, c.left()); amount > 0 {
			draws[name], owed = amount, owed-amount
		}
	}
	b.draw(p.Claim, draws)
	b.add(p.Pool, p.Price, 0)
	return draws
}

func (b *Budgets) draw(successor string, draws Draws) {
	for name, amount := range draws {
		if c, known := b.credits[name]; known {
			before := c.left()
			c.draw(successor, amount)
			if b.credits[name] = c; c.stage == gone {
				b.add(c.pool, 0, c.left()-before)
			}
		}
	}
}

func (b *Budgets) add(pool string, rate, reserved float64) {
	plus := func(budget Budget) Budget {
		budget.Rate, budget.Reserved = budget.Rate+rate, budget.Reserved+reserved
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
	return lo.Filter(names, func(name string, _ int) bool { return b.credits[name].pool == pool })
}

// purchaseOf describes a NodeClaim as a Purchase. Of the predecessors in its annotation, only those that are being
// disrupted or were deleted count. A NodeClaim with none, such as a static NodePool's, counts as growth if the caps
// allow that, and otherwise as a replacement for its NodePool's deleted servers.
func (b *Budgets) purchaseOf(claim *karpv1.NodeClaim, price float64) Purchase {
	p := Purchase{Claim: claim.Name, Pool: claim.Labels[karpv1.NodePoolLabelKey], Price: price}
	p.Predecessors = lo.Filter(drawsOf(claim).names(), func(name string, _ int) bool {
		c := b.credits[name]
		return c.stage == disrupted || c.open()
	})
	if len(p.Predecessors) == 0 && !b.Affords(p) {
		p.Predecessors = lo.Filter(b.ofPool(p.Pool, b.open), func(name string, _ int) bool { return new(b.credits[name]).left() > 0 })
	}
	return p
}
