package backoff

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
)

// poolState is what the controller knows of one NodePool.
type poolState struct {
	history *History
	// changed holds the NodeClaims whose latest state is not in the history yet. undecided holds those whose outcome is
	// not known yet, which every reconciliation looks at again.
	changed, undecided map[types.UID]*karpv1.NodeClaim
	// trials holds, for each place that is slowed down, the one NodeClaim that may launch there.
	trials map[Place]types.UID
	// slices is what the pool's running nodes say of their GPU slices.
	slices sliceReport
}

func (c *Controller) state(pool string) *poolState {
	if c.pools[pool] == nil {
		c.pools[pool] = &poolState{
			changed: map[types.UID]*karpv1.NodeClaim{}, undecided: map[types.UID]*karpv1.NodeClaim{}, trials: map[Place]types.UID{},
		}
	}
	return c.pools[pool]
}

func (c *Controller) newReview(pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) *review {
	return &review{Controller: c, poolState: c.state(pool.Name), pool: pool, class: class, now: c.Clock.Now()}
}

// Launching is called before a NodeClaim is sent to UpCloud with a plan and a zone, and brings its NodePool's blocks up
// to date. Where a pause has ended and there is no trial yet, this NodeClaim becomes the trial, and others are blocked.
func (c *Controller) Launching(
	ctx context.Context, claim *karpv1.NodeClaim, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, plan, zone string,
) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.newReview(pool, class)
	if err := r.update(ctx); err != nil {
		return err
	}
	// The NodeClaim may have been the trial for an offering that UpCloud then refused.
	r.endTrial(claim.UID)
	if places := r.trialPlaces(claim, placeOf(class, pool, plan, zone), r.now); len(places) > 0 {
		// A NodeClaim that is already deleted must not become the trial, because no further event would come to end it.
		current := &karpv1.NodeClaim{}
		err := c.Kube.Get(ctx, client.ObjectKeyFromObject(claim), current)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && current.DeletionTimestamp.IsZero() {
			r.beginTrial(claim.UID, places)
		}
	}
	r.enforce(ctx)
	return nil
}

// trialPlaces returns the places that a NodeClaim launched at the given time would be the trial for. It returns none if
// any of them is paused or has a trial already.
func (s *poolState) trialPlaces(claim *karpv1.NodeClaim, offering Place, launched time.Time) []Place {
	var places, suspects []Place
	for _, place := range offering.andWider() {
		block, slowed := s.history.In(place).Block()
		if !slowed {
			continue
		}
		if launched.Before(block.Until) || s.trials[place] != "" || s.slices.short() {
			return nil
		}
		// A trial in a place that takes the blame, or in the only zone that its pods allow, must not hold up a wider
		// place that has not been paused itself.
		if block.Strikes > 0 || !slices.ContainsFunc(suspects, place.contains) {
			places = append(places, place)
		}
		if block.Strikes > 0 || (place.Plan == "" && needsOneZone(claim)) {
			suspects = append(suspects, place)
		}
	}
	return places
}

func needsOneZone(claim *karpv1.NodeClaim) bool {
	return scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...).Get(corev1.LabelTopologyZone).Len() == 1
}

func (s *poolState) beginTrial(claim types.UID, places []Place) {
	for _, place := range places {
		s.trials[place] = claim
	}
}

func (s *poolState) endTrial(claim types.UID) {
	maps.DeleteFunc(s.trials, func(_ Place, trial types.UID) bool { return trial == claim })
}

// update adds the changed NodeClaims to the history.
func (r *review) update(ctx context.Context) error {
	r.openHistory()
	r.history.Forget(r.now)
	oldestFirst := func(a, b *karpv1.NodeClaim) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }
	for _, claim := range slices.SortedFunc(maps.Values(r.changed), oldestFirst) {
		if err := r.add(ctx, claim); err != nil {
			return err
		}
		delete(r.changed, claim.UID)
		if !claim.DeletionTimestamp.IsZero() {
			delete(r.nodes, claim.Status.NodeName)
		}
	}
	report, err := r.decidingReport(ctx)
	if err != nil {
		return err
	}
	r.slices = report
	r.history.addSlices(report, r.now)
	return nil
}

// openHistory reads the history that an earlier leader stored, and starts a new one after an edit.
func (r *review) openHistory() {
	// Earlier releases stored a digest of exactly this form.
	type revision struct {
		UID        types.UID
		Generation int64
	}
	version := v1alpha1.Digest([]any{
		revision{r.pool.UID, r.pool.Generation}, revision{r.class.UID, r.class.Generation}, r.class.Status.UserDataHash,
	})
	if r.history == nil {
		r.history = &History{Version: version}
		// With no readable annotation, the pool starts with no failures.
		_ = json.Unmarshal([]byte(r.pool.Annotations[v1alpha1.AnnotationBackoff]), r.history)
	}
	if r.history.Version != version {
		r.history = NewHistory(version, r.now)
		clear(r.trials)
	}
}

func (r *review) add(ctx context.Context, claim *karpv1.NodeClaim) error {
	if isEvidence(claim) {
		life, err := r.lifeOf(ctx, claim)
		if err != nil {
			return err
		}
		r.history.Add(life, r.now)
		if life.Undecided(r.now) {
			r.undecided[claim.UID] = claim
			// This finds the trial again after a restart.
			if claim.Status.ProviderID != "" {
				r.beginTrial(claim.UID, r.trialPlaces(claim, life.Place, life.Created))
			}
			return nil
		}
	}
	delete(r.undecided, claim.UID)
	r.endTrial(claim.UID)
	return nil
}

// enforce makes the NodePool's blocks in the availability record match its history.
func (r *review) enforce(ctx context.Context) {
	var blocks []availability.Block
	for _, place := range r.history.places() {
		block, slowed := r.block(place)
		if !slowed {
			delete(r.trials, place)
			continue
		}
		// The condition is only for the whole pool, so each new pause of a plan or zone gets an event.
		if place != wholePool && block.EndsWhen == "" && !block.Until.Equal(r.Availability.Get(block.Scope).Until) {
			r.warn(ctx, r.pool, string(block.Kind), block.Message())
		}
		if block.EndsWhen == availability.UntilOneWorks && block.Trial == "" {
			// The next launch may go ahead. The block stays only so that launches try the other offerings first.
			block.EndsWhen = ""
			if block.Strikes == 0 {
				continue
			}
		}
		blocks = append(blocks, block)
	}
	r.Availability.Replace(failedNodesOf(r.pool.Name), blocks)
}

// block describes how a place is slowed down, or returns false if it is not.
func (r *review) block(place Place) (availability.Block, bool) {
	block, slowed := r.history.In(place).Block()
	block.Scope = availability.PoolScope(availability.SourceFailedNodes, r.class, r.pool).Narrowed(place.Plan, place.Zone)
	if place == wholePool && r.slices.short() {
		// The running node will show when the device plugin is fixed, so no trial server is needed.
		block.Kind = availability.KindSlicesMissing
		block.Cause = r.slices.cause()
		block.EndsWhen = "that node reports them all or is gone"
		return block, true
	}
	if !r.now.Before(block.Until) {
		block.EndsWhen = availability.UntilOneWorks
		block.Trial = r.trials[place]
	}
	return block, slowed
}

// failedNodesOf matches the blocks that this package has set for a NodePool, in any of its generations.
func failedNodesOf(pool string) func(availability.Block) bool {
	return func(b availability.Block) bool {
		return b.Source == availability.SourceFailedNodes && b.Pool.Name == pool
	}
}
