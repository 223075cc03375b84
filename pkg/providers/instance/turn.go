package instance

import (
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// turnLength is how long a NodePool's refused launches may block Karpenter before the NodePool is paused. While
	// another NodePool is paused the limit is shortTurn, so that four NodePools are tried within two minutes.
	turnLength = 40 * time.Second
	shortTurn  = 10 * time.Second
	// turnPause is long enough for core to place the pods anew.
	turnPause = 30 * time.Second
	// turnLifetime is how long a pool's refusals are remembered.
	turnLifetime = 15 * time.Minute
)

// turns pauses a NodePool when UpCloud is slow to refuse its offerings. The blocks from the first refusals would
// otherwise expire before the last offering was tried, and core would never try a NodePool of lower weight.
type turns struct {
	mu    sync.Mutex
	pools map[types.UID]*turn
}

// turn is a NodePool's refusals since its last launch.
type turn struct {
	// spent is the time spent waiting for refusals. Waits that overlap count once.
	spent   time.Duration
	last    time.Time
	refused sets.Set[offering]
	// block is the pool's latest pause, and ended is when its turn ended.
	block instancetype.Block
	ended time.Time
}

// spendTurn counts the time that a refusal took against the claim's NodePool.
func (p *Launcher) spendTurn(o order, kind upcloud.Kind, refused offering) {
	if o.pool == nil {
		return
	}
	pause := o.poolBlock("further plans of NodePool "+o.pool.Name, kind, "UpCloud is slow to refuse one offering after another, so other NodePools get a turn")
	for _, block := range p.turns.refuse(pause, refused, *o.asked, p.clock.Now()) {
		p.instanceTypes.Availability.Block(block)
	}
}

// refuse records a refusal, and returns the NodePool blocks to add or extend. The given block is used, with Until
// filled in, if the refusal ends this NodePool's turn.
func (t *turns) refuse(block instancetype.Block, refused offering, asked, now time.Time) []instancetype.Block {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.pools[block.Pool.UID]
	if own == nil {
		own = &turn{refused: sets.New[offering]()}
		t.pools[block.Pool.UID] = own
	}
	if asked.Sub(own.last) > turnPause {
		own.spent = 0
	}
	own.spent += now.Sub(lo.Latest(asked, own.last))
	own.last = now
	own.refused.Insert(refused)
	crowded := lo.SomeBy(lo.Values(t.pools), func(other *turn) bool { return other != own && asked.Before(other.block.Until) })
	if own.spent >= lo.Ternary(crowded, shortTurn, turnLength) {
		block.Until = now.Add(turnPause)
		own.block, own.ended, own.spent = block, now, 0
	}
	var blocks []instancetype.Block
	for uid, each := range t.pools {
		switch {
		case now.Sub(each.last) > turnLifetime:
			delete(t.pools, uid)
		case asked.Before(each.block.Until) && now.Sub(each.ended) < SoldOutPause:
			// Core places no pod while any launch is waiting, so that time does not count towards the pause.
			each.block.Until = now.Add(turnPause)
			blocks = append(blocks, each.block)
		}
	}
	return blocks
}

// clear forgets a NodePool's refusals, after one of its launches succeeded.
func (t *turns) clear(pool types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pools, pool)
}

// resume lets a pool whose turn was cut short try its cheapest offering, and then go on from where it stopped.
func (t *turns) resume(pool types.UID, candidates []candidate, now time.Time) []candidate {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.pools[pool]
	if own == nil || own.ended.IsZero() || now.Sub(own.last) > turnLifetime {
		return candidates
	}
	refused := func(c candidate) bool { return own.refused.Has(c.offering) }
	if lo.EveryBy(candidates, refused) {
		own.refused.Delete(lo.Map(candidates, func(c candidate, _ int) offering { return c.offering })...)
	}
	return lastIf(candidates, func(c candidate) bool { return c != candidates[0] && refused(c) })
}
