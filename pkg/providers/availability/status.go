package availability

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Stored returns the blocks for the status of a class: its own, its NodePools' and the account's. It forgets those that
// an edit of the class has ended.
func (r *Record) Stored(class *v1alpha1.UpCloudNodeClass) []v1alpha1.Block {
	defer r.lock()()
	r.lift(func(b Block) bool { return b.Class.UID == class.UID && b.Class.Generation < class.Generation })
	now := r.clock.Now()
	blocks := lo.Filter(lo.Values(r.blocks), func(b Block, _ int) bool {
		return b.shown() && b.remembered(now) && unsetOr(b.Class, v1alpha1.RevisionOf(class))
	})
	slices.SortFunc(blocks, byImportance)
	if len(blocks) > v1alpha1.MaxBlocks {
		inForce, ended := lo.FilterReject(blocks, func(b Block, _ int) bool { return b.inForce(now) })
		blocks = slices.Concat(inForce, ended)[:v1alpha1.MaxBlocks]
	}
	return lo.Map(blocks, func(b Block, _ int) v1alpha1.Block { return b.toStatus() })
}

// Restore takes over the blocks that an earlier leader left in the status of a class. Only the first call for a class
// does anything: after it the record is newer than the status, and a block that was lifted must not come back.
func (r *Record) Restore(class *v1alpha1.UpCloudNodeClass) {
	defer r.lock()()
	if r.restored.Has(class.UID) {
		return
	}
	r.restored.Insert(class.UID)
	now := r.clock.Now()
	for _, block := range r.newIn(class) {
		// The controller may have been restarted to give it new credentials, and the status holds nothing to compare
		// them with.
		if AboutCredentials(block) || (block.EndsWhen != "" && !policies[block.Source].awaitsEvent) {
			continue
		}
		// A time that was stored under a wrong clock must not make a pause longer than its source allows.
		block.Until = lo.Earliest(block.Until, now.Add(Pause(block.Source, math.MaxInt)))
		block.LastStrike = lo.Earliest(block.LastStrike, now)
		r.set(block)
	}
}

// Load is Restore for a command, which reports every block that the running controller has.
func (r *Record) Load(class *v1alpha1.UpCloudNodeClass) {
	defer r.lock()()
	for _, block := range r.newIn(class) {
		r.set(block)
	}
}

// newIn returns the blocks in the status of a class that still apply, unless the record has a later one.
func (r *Record) newIn(class *v1alpha1.UpCloudNodeClass) []Block {
	return lo.FilterMap(class.Status.Blocks, func(stored v1alpha1.Block, _ int) (Block, bool) {
		block := fromStatus(&stored)
		// A later release may have stored a source that this one does not know.
		known := policies[block.Source].stored
		current := unsetOr(block.Class, v1alpha1.RevisionOf(class))
		// Every class holds a copy of the account's blocks.
		own, found := r.blocks[block.Scope]
		newest := !found || block.LastStrike.After(own.LastStrike)
		return block, known && current && newest
	})
}

// ReportedPause returns a NodePool's LaunchesHealthy condition if it is False and up to date, and otherwise nil.
func ReportedPause(pool *karpv1.NodePool) *status.Condition {
	condition := pool.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy)
	if !condition.IsFalse() || condition.ObservedGeneration != pool.Generation {
		return nil
	}
	return condition
}

// UnlistedRefusal returns a class's LaunchesHealthy condition if it is False for a reason that no stored block has, and
// otherwise nil. That is so while every call to UpCloud fails, and with an older controller or CRD.
func UnlistedRefusal(class *v1alpha1.UpCloudNodeClass) *status.Condition {
	condition := class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy)
	// The kind alone does not do: the status also has blocks that have ended, and an outage often follows one of its kind.
	reported := func(b v1alpha1.Block) bool {
		return b.Kind == condition.Reason && strings.HasPrefix(condition.Message, b.Message)
	}
	if !condition.IsFalse() || slices.ContainsFunc(class.Status.Blocks, reported) {
		return nil
	}
	return condition
}

// LoadPool is Load for a NodePool and its class. It returns the reason and the message of what stops all of the pool's
// launches, or nil.
func (r *Record) LoadPool(class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) *status.Condition {
	r.Load(class)
	listed := slices.ContainsFunc(class.Status.Blocks, func(b v1alpha1.Block) bool {
		return b.Pool == v1alpha1.RevisionOf(pool) && policies[b.Source].stopsLaunches
	})
	// An older controller, or one with an older CRD, shows a pause only in the condition.
	if pause := ReportedPause(pool); pause != nil && !listed {
		r.Set(Block{Scope: PoolScope(SourceRefusal, class, pool), Kind: upcloud.Kind(pause.Reason), EndsWhen: "the pause ends"})
		return pause
	}
	if pauses := r.PoolPauses(class, pool); len(pauses) > 0 {
		return &status.Condition{Reason: string(pauses[0].Kind), Message: pauses[0].Message()}
	}
	return nil
}

func (b *Block) toStatus() v1alpha1.Block {
	return v1alpha1.Block{
		BlockScope: v1alpha1.BlockScope(b.Scope), Kind: string(b.Kind), Message: b.Cause, EndsWhen: b.EndsWhen, Trial: b.Trial,
		Strikes: b.Strikes, LastStrike: metav1.NewTime(b.LastStrike.Truncate(time.Second)), Until: metav1.NewTime(b.Until),
	}
}

func fromStatus(b *v1alpha1.Block) Block {
	return Block{
		Scope: Scope(b.BlockScope), Kind: upcloud.Kind(b.Kind), Cause: b.Message, EndsWhen: b.EndsWhen, Trial: b.Trial,
		Strikes: b.Strikes, LastStrike: b.LastStrike.Time, Until: b.Until.Time,
	}
}

func sameWhenStored(a, b *Block) bool { return equality.Semantic.DeepEqual(a.toStatus(), b.toStatus()) }
