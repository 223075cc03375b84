package backoff

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// poolState is what the controller knows of one NodePool.
type poolState struct {
	uid    types.UID
	record Record
	// changed holds the NodeClaims whose latest state is not in the record yet. undecided holds those whose outcome is
	// not known yet, which every review looks at again.
	changed, undecided map[types.UID]*karpv1.NodeClaim
	// trial is the one NodeClaim that may launch after a pause, to test whether the NodePool works again.
	trial types.UID
	// slices is what the pool's running nodes say of their GPU slices.
	slices sliceReport
	// enforced is a digest of the block in force. It avoids setting the same block again, because every change to the
	// blocks rebuilds the instance types.
	enforced string
}

func (c *Controller) state(pool string) *poolState {
	if c.pools[pool] == nil {
		c.pools[pool] = &poolState{changed: map[types.UID]*karpv1.NodeClaim{}, undecided: map[types.UID]*karpv1.NodeClaim{}}
	}
	return c.pools[pool]
}

// Observe notes a change to a NodeClaim. It must be called for each change, up to the first that shows the NodeClaim as
// deleted.
func (c *Controller) Observe(claim *karpv1.NodeClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state(claim.Labels[karpv1.NodePoolLabelKey]).changed[claim.UID] = claim
}

// Launching is called before a NodeClaim launches. If the NodePool's pause has ended and it has no trial launch yet,
// this NodeClaim becomes the trial, and the NodePool's other NodeClaims are blocked.
func (c *Controller) Launching(ctx context.Context, claim *karpv1.NodeClaim, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.state(pool.Name)
	if err := c.update(ctx, s, pool, class); err != nil {
		return err
	}
	if verdict, slowed := s.record.Verdict(); slowed && s.trial == "" && !s.slices.short() && !c.Clock.Now().Before(verdict.Until) {
		// A NodeClaim that is already deleted must not become the trial, because no further event would come to end it.
		current := &karpv1.NodeClaim{}
		if err := c.Kube.Get(ctx, client.ObjectKeyFromObject(claim), current); err != nil || !current.DeletionTimestamp.IsZero() {
			return client.IgnoreNotFound(err)
		}
		s.trial = claim.UID
	}
	c.enforce(s, pool, class)
	return nil
}

// review updates a NodePool's record for the time that has passed. It returns the record and, if the NodePool is slowed
// down, the block that describes why.
func (c *Controller) review(ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) (Record, []instancetype.Block, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.state(pool.Name)
	s.changed = lo.Assign(s.undecided, s.changed)
	if err := c.update(ctx, s, pool, class); err != nil {
		return Record{}, nil, err
	}
	return s.record, c.enforce(s, pool, class), nil
}

func (c *Controller) update(ctx context.Context, s *poolState, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) error {
	w := witness{Config: &c.Config, pool: pool, class: class, now: c.Clock.Now()}
	version := v1alpha1.Digest([]any{instancetype.PoolVersionOf(pool), instancetype.VersionOf(class), class.Status.UserDataHash})
	if s.record.Version == "" {
		// With no readable annotation, the pool starts with a clean record.
		s.record.Version = version
		_ = json.Unmarshal([]byte(pool.Annotations[v1alpha1.AnnotationBackoff]), &s.record)
	}
	if s.record.Version != version {
		s.record, s.trial = Edited(version, w.now), ""
	}
	s.record = s.record.At(w.now)
	for _, claim := range slices.SortedFunc(maps.Values(s.changed), func(a, b *karpv1.NodeClaim) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }) {
		life, tells, err := w.lifeOf(ctx, claim)
		if err != nil {
			return err
		}
		delete(s.changed, claim.UID)
		delete(s.undecided, claim.UID)
		if tells {
			s.record = s.record.With(life, w.now)
		}
		if tells && life.Undecided(w.now) {
			s.undecided[claim.UID] = claim
			// This finds the trial again after a restart.
			if verdict, slowed := s.record.Verdict(); slowed && s.trial == "" && claim.Status.ProviderID != "" && !life.Created.Before(verdict.Until) {
				s.trial = claim.UID
			}
		} else if s.trial == claim.UID {
			s.trial = ""
		}
	}
	report, err := w.decidingReport(ctx)
	if err != nil {
		return err
	}
	s.slices, s.record = report, s.record.withSlices(report, w.now)
	return nil
}

// enforce sets or lifts the NodePool's block to match its record. After a pause and before the next trial launch, it
// returns a block that is reported but not enforced.
func (c *Controller) enforce(s *poolState, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) []instancetype.Block {
	verdict, slowed := s.record.Verdict()
	block := instancetype.Block{
		Scope: "servers of NodePool " + pool.Name, Class: instancetype.VersionOf(class), Pool: instancetype.PoolVersionOf(pool),
		Kind: verdict.Kind, Cause: verdict.Cause, Until: verdict.Until,
	}
	paused := slowed && c.Clock.Now().Before(verdict.Until)
	switch {
	case s.slices.short():
		// The running node will show when the device plugin is fixed, so no trial server is needed.
		slowed, paused = true, true
		block.Kind, block.Cause, block.End = instancetype.KindSlicesMissing, s.slices.cause(), "that node reports them all or is gone"
	case !paused:
		block.Scope, block.End, block.Except = "more than one server of NodePool "+pool.Name+" at a time", "one works", s.trial
	}
	if !slowed {
		s.trial = ""
	}
	wanted := lo.Ternary(paused || s.trial != "", &block, nil)
	if digest := v1alpha1.Digest([]any{wanted != nil, block.Message(), block.Pool, block.Class, block.Except}); digest != s.enforced {
		// The new block is set before the old one is lifted, so that no launch can start in between.
		if wanted != nil {
			c.Availability.Block(block)
		}
		c.lift(s.uid, wanted)
		s.uid, s.enforced = pool.UID, digest
	}
	return lo.Ternary(slowed, []instancetype.Block{block}, nil)
}

// lift removes the blocks that this package has set on a NodePool, except for keep, which may be nil.
func (c *Controller) lift(pool types.UID, keep *instancetype.Block) {
	c.Availability.Lift(func(b instancetype.Block) bool {
		ours := b.Kind == instancetype.KindNotJoining || b.Kind == instancetype.KindUnused || b.Kind == instancetype.KindSlicesMissing
		return b.Pool.UID == pool && ours &&
			(keep == nil || b.Kind != keep.Kind || b.Scope != keep.Scope || b.Pool != keep.Pool || b.Class != keep.Class)
	})
}
