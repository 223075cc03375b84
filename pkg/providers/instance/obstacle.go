package instance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// PoolGuard pauses NodePools for reasons that a launch cannot see.
type PoolGuard interface {
	// Launching is called before each offering is tried, and brings the blocks of the NodeClaim's pool up to date.
	Launching(
		ctx context.Context, claim *karpv1.NodeClaim, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, plan, zone string,
	) error
}

// obstacle returns an error if a block or a cap on spend forbids the launch, and otherwise counts the launch against
// the caps. If the NodePool is paused, the error is a *ReleaseError.
func (p *Launcher) obstacle(ctx context.Context, o *order, shape *instancetype.Shape) error {
	server := availability.Server{Node: shape.Node, Class: shape.Class, NodeClaim: o.Claim.UID}
	if o.Pool != nil {
		server.Pool = v1alpha1.RevisionOf(o.Pool)
		if err := p.checkPool(ctx, o, shape); err != nil {
			return err
		}
	}
	if p.availability.Obstacle(&server) != nil {
		return errBlocked
	}
	return p.reserve(ctx, o, shape)
}

// checkPool returns a *ReleaseError if the whole NodePool is paused.
func (p *Launcher) checkPool(ctx context.Context, o *order, shape *instancetype.Shape) error {
	if o.Guard != nil {
		if err := o.Guard.Launching(ctx, o.Claim, o.Pool, o.Class, shape.Plan.Name, shape.Zone); err != nil {
			return fmt.Errorf("checking NodePool %s, %w", o.Pool.Name, err)
		}
	}
	for _, block := range p.availability.PoolPauses(o.Class, o.Pool) {
		if block.Trial != o.Claim.UID {
			return release("%s", block.Message())
		}
	}
	return nil
}

// blamePool releases a NodeClaim for a fault in its labels or taints, and pauses the pool that would repeat the fault.
func (p *Launcher) blamePool(ctx context.Context, o *order, cause string) error {
	// A NodeClaim from before an edit says nothing about the pool as it is now.
	hash, ok := o.Claim.Annotations[karpv1.NodePoolHashAnnotationKey]
	if o.Pool != nil && (!ok || hash == o.Pool.Hash()) {
		block := p.availability.Strike(availability.Block{
			Scope: availability.PoolScope(availability.SourceRefusal, o.Class, o.Pool), Kind: availability.KindPoolInvalid, Cause: cause,
		})
		cause = block.Message()
	}
	p.report(ctx, o.Claim, upcloud.KindInvalid, cause)
	return release("%s", cause)
}

// claimAtFault reports whether user data could not be made because of the NodeClaim, rather than the class or a credential.
func (p *Launcher) claimAtFault(ctx context.Context, o *order, node bootstrap.Node, invalid *join.InvalidError) bool {
	if _, err := p.joins.Resolve(ctx, o.Class); isError[*join.InvalidError](err) {
		return false
	}
	_, err := p.joins.Preview(ctx, o.Class, node)
	// A preview leaves out the text of a Secret, and so may fit where the real thing does not.
	return invalid.Reason == join.ReasonUserData || isError[*join.InvalidError](err)
}

// classHasOtherPool reports whether the class has another NodePool, whose user data has not been refused.
func (p *Launcher) classHasOtherPool(ctx context.Context, o *order) bool {
	pools := &karpv1.NodePoolList{}
	// If the list fails, the class is blamed.
	_ = p.kube.List(ctx, pools, client.UnsafeDisableDeepCopy)
	return slices.ContainsFunc(pools.Items, func(pool karpv1.NodePool) bool {
		ref := pool.Spec.Template.Spec.NodeClassRef
		return pool.Name != o.Claim.Labels[karpv1.NodePoolLabelKey] && v1alpha1.IsNodeClassRef(ref) && ref.Name == o.Class.Name &&
			!slices.ContainsFunc(p.availability.PoolPauses(o.Class, &pool), availability.OfKind(availability.KindPoolInvalid))
	})
}

// Quote is what Launch could do for a NodeClaim now.
type Quote struct {
	// Launchable is false if the NodePool is paused, or if no plan that it allows is available.
	Launchable bool
	// Price is the real hourly price of the cheapest offering. Priced is false if there is none.
	Price  float64
	Priced bool
}

// Quote answers from memory, for a NodeClaim of the pool that need not exist yet.
func (p *Launcher) Quote(request *Request, pool *karpv1.NodePool) Quote {
	blocks := p.availability.PoolBlocks(request.Class, pool)
	var launchable bool
	var prices []float64
	for _, c := range rank(request) {
		quote, _ := p.quote(request, c)
		prices = append(prices, p.billed(&quote.Shape))
		blocked := slices.ContainsFunc(blocks, func(b availability.Block) bool { return b.CoversOffering(c.plan, c.zone) })
		launchable = launchable || !blocked
	}
	return Quote{Launchable: launchable, Price: lo.Min(prices), Priced: len(prices) > 0}
}

// reserve counts an offering against the caps on spend, or returns a *spend.CapError.
func (p *Launcher) reserve(ctx context.Context, o *order, s *shape) error {
	price := p.billed(s)
	if o.capErr != nil && price >= o.refusedPrice {
		return o.capErr
	}
	err := p.ledger.Reserve(ctx, o.Claim, price)
	if isError[*spend.CapError](err) {
		o.capErr, o.refusedPrice = err, price
	}
	return err
}

// billed is what UpCloud charges, whatever a NodeOverlay says. It is infinite if that is unknown.
func (p *Launcher) billed(s *shape) float64 {
	if price, priced := p.instanceTypes.PriceOf(s.Node); priced {
		return price.Hourly
	}
	return math.Inf(1)
}

func isError[T error](err error) bool {
	_, is := errors.AsType[T](err)
	return is
}
