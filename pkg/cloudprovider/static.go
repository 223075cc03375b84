package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patrickmn/go-cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/injection"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

const (
	staticProvisioner = "static.provisioning"
	// futileInterval is how often a static pool that cannot launch makes a claim all the same, whose events say why.
	futileInterval = 3 * time.Minute
)

// PaceStaticPools returns the client to give to core's controllers. Core makes a static pool's claims without looking
// at the offerings, and replaces a released one at once. While a plan is sold out or the pool is paused, that loop
// would keep an unlaunched claim in the way of every other pool. Waiting in Create would do the same, so the wait comes
// before the claim is made.
func (c *CloudProvider) PaceStaticPools(kube client.Client) client.Client {
	return &pacedClient{Client: kube, cloud: c, futile: cache.New(futileInterval, futileInterval)}
}

type pacedClient struct {
	client.Client
	cloud *CloudProvider
	// futile holds the pools that have lately made a claim that could not launch.
	futile *cache.Cache
}

func (p *pacedClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if claim, ok := object.(*karpv1.NodeClaim); ok && injection.GetControllerName(ctx) == staticProvisioner {
		if err := p.awaitTurn(ctx, claim); err != nil {
			return fmt.Errorf("static NodePool %s is paused or has no available plan, %w", claim.Labels[karpv1.NodePoolLabelKey], err)
		}
	}
	return p.Client.Create(ctx, object, options...)
}

func (p *pacedClient) awaitTurn(ctx context.Context, claim *karpv1.NodeClaim) error {
	name := claim.Labels[karpv1.NodePoolLabelKey]
	var generation int64
	return wait.PollUntilContextTimeout(ctx, time.Second, futileInterval+5*time.Second, true, func(ctx context.Context) (bool, error) {
		pool := &karpv1.NodePool{}
		if err := p.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil {
			return false, err
		}
		if generation != 0 && pool.Generation != generation {
			return false, errors.New("and the pool has changed since")
		}
		generation = pool.Generation
		request, err := p.cloud.request(ctx, claim)
		// Create reports whatever keeps the request from being made.
		futile := err == nil && (!instance.Launchable(request) || len(p.cloud.config.InstanceTypes.Availability.PoolBlocks(request.Class, pool)) > 0)
		return !futile || p.firstInAWhile(name), nil
	})
}

func (p *pacedClient) firstInAWhile(pool string) bool {
	return p.futile.Add(pool, nil, cache.DefaultExpiration) == nil
}
