// Package availability is the one record of what cannot be bought now, and why. It holds the blocks that failures have
// caused, UpCloud's stock of GPUs, and the account's quota. The status of each NodeClass carries the blocks over a
// restart, and shows them to the commands.
package availability

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// sweepInterval is the longest time between two sweeps for blocks that can be forgotten.
const sweepInterval = time.Minute

// Record is safe for concurrent use.
type Record struct {
	clock   clock.PassiveClock
	changed chan struct{}

	mu     sync.Mutex
	blocks map[Scope]Block
	// stopping holds the blocks that stop launches now, by importance. It is right until nextSweep.
	stopping  []Block
	nextSweep time.Time
	version   uint64
	// restored holds the NodeClasses whose status has been read.
	restored sets.Set[types.UID]

	stock   upcloud.GPUStock
	account quota.Account
}

// NewRecord returns a record in which everything can be bought.
func NewRecord(clk clock.PassiveClock) *Record {
	return &Record{clock: clk, changed: make(chan struct{}, 1), blocks: map[Scope]Block{}, restored: sets.New[types.UID]()}
}

// Strike counts a failure in a block's scope, and starts the pause that is due. It returns the block as recorded.
func (r *Record) Strike(block Block) Block {
	defer r.lock()()
	block.LastStrike = r.clock.Now()
	block.Strikes = r.get(block.Scope).Strikes + 1
	if block.EndsWhen == "" {
		block.Until = block.LastStrike.Add(Pause(block.Source, block.Strikes))
	}
	return r.set(block)
}

// Set records a block as it is, in place of any with the same scope.
func (r *Record) Set(block Block) {
	defer r.lock()()
	r.set(block)
}

func (r *Record) set(block Block) Block {
	block.Cause = sizelimit.Message(block.Cause)
	if policies[block.Source].stored {
		// The status holds whole seconds, and a restart must not move the end of a pause.
		block.Until = block.Until.Truncate(time.Second)
	}
	previous, found := r.blocks[block.Scope]
	if !found && !block.remembered(r.clock.Now()) {
		return block
	}
	r.blocks[block.Scope] = block
	if (block.shown() || previous.shown()) && !sameWhenStored(&previous, &block) {
		r.sweep()
		r.Recheck()
	}
	return block
}

// Replace sets the given blocks and lifts the others that match, in one step, so that no launch can start in between.
func (r *Record) Replace(matches func(Block) bool, blocks []Block) {
	defer r.lock()()
	kept := sets.New[Scope]()
	for _, block := range blocks {
		kept.Insert(r.set(block).Scope)
	}
	r.lift(func(b Block) bool { return matches(b) && !kept.Has(b.Scope) })
}

// Lift ends the matching blocks, and forgets their strikes.
func (r *Record) Lift(matches func(Block) bool) {
	defer r.lock()()
	r.lift(matches)
}

// Clear is Lift for one scope.
func (r *Record) Clear(scope Scope) {
	r.Lift(func(b Block) bool { return b.Scope == scope })
}

func (r *Record) lift(matches func(Block) bool) {
	var shown bool
	for scope, block := range r.blocks {
		if matches(block) {
			delete(r.blocks, scope)
			shown = shown || block.shown()
		}
	}
	if shown {
		r.sweep()
		r.Recheck()
	}
}

// Get returns a scope's block, even if its pause has ended. The block has no strikes if none is remembered.
func (r *Record) Get(scope Scope) Block {
	defer r.lock()()
	return r.get(scope)
}

func (r *Record) get(scope Scope) Block {
	if block, found := r.blocks[scope]; found && block.remembered(r.clock.Now()) {
		return block
	}
	return Block{Scope: scope}
}

// TriedLast returns, in no order, the blocks of a NodePool whose nodes have failed lately, even if their pause has ended.
// A launch tries the plans and zones that they cover last.
func (r *Record) TriedLast(pool *karpv1.NodePool) []Block {
	defer r.lock()()
	now := r.clock.Now()
	var blocks []Block
	for scope, block := range r.blocks {
		if scope.Source == SourceFailedNodes && scope.Pool == v1alpha1.RevisionOf(pool) && block.Strikes > 0 && block.remembered(now) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// InForce reports whether a scope is paused.
func (r *Record) InForce(scope Scope) bool {
	block := r.Get(scope)
	return block.inForce(r.clock.Now())
}

// Select returns the matching blocks that stop launches now, the most important first.
func (r *Record) Select(matches func(Block) bool) []Block {
	defer r.lock()()
	return lo.Filter(r.stopping, func(b Block, _ int) bool { return matches(b) })
}

// ClassBlocks selects the blocks that apply to a class, whichever NodePool launches.
func (r *Record) ClassBlocks(class *v1alpha1.UpCloudNodeClass) []Block {
	return r.Select(func(b Block) bool {
		return b.Pool == v1alpha1.Revision{} && unsetOr(b.Class, v1alpha1.RevisionOf(class))
	})
}

// PoolBlocks selects the blocks of one NodePool alone. Those for all of it come before those for a plan or zone.
func (r *Record) PoolBlocks(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) []Block {
	return r.Select(func(b Block) bool {
		return b.Pool == v1alpha1.RevisionOf(pool) && unsetOr(b.Class, v1alpha1.RevisionOf(class))
	})
}

// PoolPauses selects the blocks that stop all of a NodePool's launches.
func (r *Record) PoolPauses(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) []Block {
	return slices.DeleteFunc(r.PoolBlocks(class, pool), func(b Block) bool { return b.Extent() != ExtentPool })
}

// Version changes whenever Obstacle might answer differently.
func (r *Record) Version() uint64 {
	defer r.lock()()
	return r.version
}

// Changed receives when the status of the NodeClasses may be out of date. It is for one reader.
func (r *Record) Changed() <-chan struct{} { return r.changed }

// Recheck asks the reader of Changed to look at the NodeClasses again.
func (r *Record) Recheck() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// lock locks the record, brings it up to the clock, and returns the function that unlocks it.
func (r *Record) lock() func() {
	r.mu.Lock()
	if !r.clock.Now().Before(r.nextSweep) {
		r.sweep()
	}
	return r.mu.Unlock
}

// sweep forgets old blocks, and works out which of the rest stop launches.
func (r *Record) sweep() {
	now := r.clock.Now()
	maps.DeleteFunc(r.blocks, func(_ Scope, b Block) bool { return !b.remembered(now) })
	r.nextSweep = now.Add(sweepInterval)
	var stopping []Block
	for _, block := range r.blocks {
		if !policies[block.Source].stopsLaunches || !block.inForce(now) {
			continue
		}
		stopping = append(stopping, block)
		if block.EndsWhen == "" {
			r.nextSweep = lo.Earliest(r.nextSweep, block.Until)
		}
	}
	slices.SortFunc(stopping, byImportance)
	if !slices.Equal(stopping, r.stopping) {
		r.stopping = stopping
		r.version++
		r.Recheck()
	}
}
