package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// PoolGuard pauses NodePools for reasons that a launch cannot see.
type PoolGuard interface {
	// Launching is called before each offering is tried, and brings the blocks of the claim's pool up to date.
	Launching(
		ctx context.Context, claim *karpv1.NodeClaim, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, plan, zone string,
	) error
}

// order is a Request with its NodePool, which is nil for a claim that has none.
type order struct {
	*Request
	pool *karpv1.NodePool
	// asked is when the latest creation left the queue.
	asked   *time.Time
	tooDear *tooDear
}

func (p *Launcher) orderFor(ctx context.Context, request *Request) (order, error) {
	name, pool := request.Claim.Labels[karpv1.NodePoolLabelKey], &karpv1.NodePool{}
	if name == "" {
		return order{Request: request}, nil
	}
	if err := p.kube.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil {
		return order{Request: request}, client.IgnoreNotFound(err)
	}
	return order{Request: request, pool: pool}, nil
}

// obstacle returns an error if a block or a cap on spend forbids the launch, and otherwise counts the launch against
// the caps. If the NodePool is paused, the error is a *ReleaseError.
func (p *Launcher) obstacle(ctx context.Context, o order, shape *instancetype.Shape) error {
	server := availability.Server{Node: shape.Node, Class: shape.Class, NodeClaim: o.Claim.UID}
	if o.pool != nil {
		server.Pool = v1alpha1.RevisionOf(o.pool)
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
func (p *Launcher) checkPool(ctx context.Context, o order, shape *instancetype.Shape) error {
	if o.Guard != nil {
		if err := o.Guard.Launching(ctx, o.Claim, o.pool, o.Class, shape.Plan.Name, shape.Zone); err != nil {
			return fmt.Errorf("checking NodePool %s, %w", o.pool.Name, err)
		}
	}
	for _, block := range p.availability.PoolPauses(o.Class, o.pool) {
		if block.Trial != o.Claim.UID {
			return release("%s", block.Message())
		}
	}
	return nil
}

// blamePool releases a claim for a fault in its labels or taints, and pauses the pool that would repeat the fault.
func (p *Launcher) blamePool(ctx context.Context, o order, cause string) error {
	// A claim from before an edit says nothing about the pool as it is now.
	if hash, ok := o.Claim.Annotations[karpv1.NodePoolHashAnnotationKey]; o.pool != nil && (!ok || hash == o.pool.Hash()) {
		block := p.availability.Strike(availability.Block{
			Scope: availability.PoolScope(availability.SourceRefusal, o.Class, o.pool), Kind: availability.KindPoolInvalid, Cause: cause,
		})
		cause = block.Message()
	}
	p.report(ctx, o.Claim, upcloud.KindInvalid, cause)
	return release("%s", cause)
}

// claimAtFault reports whether user data could not be made because of the claim, rather than the class or a credential.
func (p *Launcher) claimAtFault(
	ctx context.Context, class *v1alpha1.UpCloudNodeClass, node bootstrap.Node, invalid *join.InvalidError,
) bool {
	isInvalid := func(err error) bool {
		_, ok := errors.AsType[*join.InvalidError](err)
		return ok
	}
	if _, err := p.joins.Resolve(ctx, class); isInvalid(err) {
		return false
	}
	_, err := p.joins.Preview(ctx, class, node)
	// A preview leaves out the text of a Secret, and so may fit where the real thing does not.
	return invalid.Reason == join.ReasonUserData || isInvalid(err)
}

// classHasOtherPool reports whether the class has another NodePool, whose user data has not been refused.
func (p *Launcher) classHasOtherPool(ctx context.Context, o order) bool {
	pools := &karpv1.NodePoolList{}
	// If the list fails, the class is blamed.
	_ = p.kube.List(ctx, pools, client.UnsafeDisableDeepCopy)
	return slices.ContainsFunc(pools.Items, func(pool karpv1.NodePool) bool {
		ref := pool.Spec.Template.Spec.NodeClassRef
		return pool.Name != o.Claim.Labels[karpv1.NodePoolLabelKey] && v1alpha1.IsNodeClassRef(ref) && ref.Name == o.Class.Name &&
			!slices.ContainsFunc(p.availability.PoolPauses(o.Class, &pool), availability.OfKind(availability.KindPoolInvalid))
	})
}
