package instance

import (
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// turnLength is how long a NodePool's refused launches may block Karpenter before the NodePool is paused. While
	// another NodePool is paused the limit is shortTurn, so that four NodePools are tried within two minutes.
	turnLength = 40 * time.Second
	shortTurn  = 10 * time.Second
	// turnMemory is how long a turn is kept after its last refusal.
	turnMemory = 15 * time.Minute
)

// turns pauses a NodePool when UpCloud is slow to refuse its offerings. The blocks from the first refusals would
// otherwise expire before the last offering was tried, and core would never try a NodePool of lower weight.
type turns struct {
	record *availability.Record
	clock  clock.PassiveClock

	mu    sync.Mutex
	pools map[availability.Scope]*turn
}

// turn holds a NodePool's refusals since its last launch.
type turn struct {
	// waited is the time spent waiting for refusals. Waits that overlap count once.
	waited      time.Duration
	lastRefusal time.Time
	tried       sets.Set[offering]
	// ended is when the pool was last paused.
	ended time.Time
}

func turnScope(o *order) availability.Scope {
	return availability.PoolScope(availability.SourceSlowRefusals, o.Class, o.Pool)
}

// refused counts the time that a refusal took against the order's NodePool, and pauses the pool if its turn is over.
func (t *turns) refused(o *order, kind upcloud.Kind, refused offering) {
	if o.Pool == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	scope, asked, now := turnScope(o), o.asked, t.clock.Now()
	pause := availability.Pause(scope.Source, 1)
	if t.pools[scope] == nil {
		t.pools[scope] = &turn{tried: sets.New[offering]()}
	}
	own := t.pools[scope]
	if asked.Sub(own.lastRefusal) > pause {
		own.waited = 0
	}
	own.waited += now.Sub(lo.Latest(asked, own.lastRefusal))
	own.lastRefusal = now
	own.tried.Insert(refused)

	limit := turnLength
	for pool, each := range t.pools {
		if now.Sub(each.lastRefusal) > turnMemory {
			delete(t.pools, pool)
			continue
		}
		block := t.record.Get(pool)
		if !asked.Before(block.Until) {
			continue
		}
		if each != own {
			limit = shortTurn
		}
		// Core places no pod while any launch is waiting, so that time does not count towards a pause. The extension
		// stops when the pool's own refusals have expired.
		if now.Sub(each.ended) < availability.Pause(availability.SourceRefusal, 1) {
			block.Until = now.Add(pause)
			t.record.Set(block)
		}
	}
	if own.waited >= limit {
		const cause = "UpCloud is slow to refuse one offering after another, so other NodePools get a turn"
		t.record.Strike(availability.Block{Scope: scope, Kind: kind, Cause: cause})
		own.waited = 0
		own.ended = now
	}
}

// clear forgets a NodePool's refusals, after one of its launches succeeded.
func (t *turns) clear(o *order) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if scope := turnScope(o); t.pools[scope] != nil {
		delete(t.pools, scope)
		t.record.Clear(scope)
	}
}

// resume lets a pool whose turn was cut short try its cheapest offering, and then go on from where it stopped.
func (t *turns) resume(o *order, candidates []candidate) []candidate {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.pools[turnScope(o)]
	if own == nil || own.ended.IsZero() || t.clock.Since(own.lastRefusal) > turnMemory {
		return candidates
	}
	tried := func(c candidate) bool { return own.tried.Has(c.offering) }
	if lo.EveryBy(candidates, tried) {
		for _, c := range candidates {
			own.tried.Delete(c.offering)
		}
	}
	return lastIf(candidates, func(c candidate) bool { return c != candidates[0] && tried(c) })
}
