package instancetype

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

type blockKey struct {
	scope string
	class ClassVersion
	pool  PoolVersion
	// kind is set only for a NodePool, which may be paused for several reasons at once.
	kind upcloud.Kind
}

// Availability remembers what cannot be launched now.
type Availability struct {
	clock   clock.PassiveClock
	changed chan struct{}

	mu      sync.Mutex
	counter uint64
	blocks  map[blockKey]Block
	stock   upcloud.GPUStock
	account quota.Account
	// refusedTiers is read without the lock, as the planner asks for shapes very often.
	refusedTiers atomic.Pointer[[]v1alpha1.RefusedTier]
}

func newAvailability(clk clock.PassiveClock) *Availability {
	return &Availability{clock: clk, changed: make(chan struct{}, 1), blocks: map[blockKey]Block{}}
}

// Changed receives after blocks are added or lifted. It is for one reader.
func (a *Availability) Changed() <-chan struct{} { return a.changed }

// Block adds a block, or renews one with the same scope.
func (a *Availability) Block(block Block) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := blockKey{scope: block.Scope, class: block.Class, pool: block.Pool}
	if block.Extent() == ExtentPool {
		key.kind = block.Kind
	}
	a.blocks[key] = block
	a.announce()
}

// Lift ends blocks early.
func (a *Availability) Lift(matches func(Block) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lift(matches)
}

// Blocks returns those in force for a class: the ones that stop all launches first, and then the longest.
func (a *Availability) Blocks(class *v1alpha1.UpCloudNodeClass) []Block {
	return a.Select(func(b Block) bool { return b.concerns(VersionOf(class), PoolVersion{}) })
}

// PoolBlocks returns those in force for one NodePool alone, the longest first.
func (a *Availability) PoolBlocks(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) []Block {
	return a.Select(func(b Block) bool {
		return b.Extent() == ExtentPool && b.concerns(VersionOf(class), PoolVersionOf(pool))
	})
}

// Select returns the matching blocks that are in force, in the order of Blocks.
func (a *Availability) Select(matches func(Block) bool) []Block {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	var blocks []Block
	for _, block := range a.blocks {
		if matches(block) {
			blocks = append(blocks, block)
		}
	}
	rank := func(b Block) int {
		switch {
		case b.StopsClass():
			return 0
		case b.Kind == upcloud.KindQuota:
			return 1
		default:
			return 2
		}
	}
	slices.SortFunc(blocks, func(x, y Block) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), y.Until.Compare(x.Until), cmp.Compare(x.Scope, y.Scope))
	})
	return blocks
}

// Obstacle says why a shape cannot be launched now, or returns "".
func (a *Availability) Obstacle(shape *Shape) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.clock.Now()
	for _, block := range a.blocks {
		if block.inForce(now) && block.covers(shape) {
			return block.Message()
		}
	}
	if a.stock != nil && shape.Plan.GPUs > 0 && a.stock[shape.Zone][shape.Plan.Name] <= 0 {
		return "UpCloud has none in stock"
	}
	if resource, exceeded := a.account.Exceeded(shape.Node); exceeded {
		return "the account's quota has no room for its " + resource.Noun()
	}
	return ""
}

// version changes whenever Obstacle might answer differently.
func (a *Availability) version() uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expire()
	return a.counter
}

func (a *Availability) expire() {
	now := a.clock.Now()
	a.lift(func(b Block) bool { return !b.inForce(now) })
}

func (a *Availability) lift(matches func(Block) bool) {
	before := len(a.blocks)
	maps.DeleteFunc(a.blocks, func(_ blockKey, b Block) bool { return matches(b) })
	if len(a.blocks) != before {
		a.announce()
	}
}

func (a *Availability) announce() {
	a.counter++
	a.Recheck()
}

// Recheck asks the reader of Changed to look at the classes again.
func (a *Availability) Recheck() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}
