package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patrickmn/go-cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/injection"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

const (
	provisioner       = "provisioner"
	staticProvisioner = "static.provisioning"
	// futileInterval is how often a static NodePool that cannot launch may still create a NodeClaim, so that the
	// NodeClaim's events tell the user why.
	futileInterval = 3 * time.Minute
)

// PaceStaticPools returns the client to give to Karpenter core's controllers. Core creates a static NodePool's
// NodeClaims without checking the offerings, and replaces a failed one at once. While a plan is sold out or the
// NodePool is paused there would always be an unlaunched NodeClaim, which blocks provisioning in all other NodePools.
// Waiting in CloudProvider.Create would block them too, so this client waits before it creates the NodeClaim. It also
// keeps any NodePool from creating a NodeClaim that a spend cap would refuse.
func (c *CloudProvider) PaceStaticPools(kube client.Client) client.Client {
	return &pacedClient{Client: kube, cloud: c, futile: cache.New(futileInterval, futileInterval), allowances: cache.New(allowanceLifetime, time.Hour)}
}

type pacedClient struct {
	client.Client
	cloud *CloudProvider
	// futile holds the pools that have lately made a claim that could not launch.
	futile *cache.Cache
	// allowances holds an *allowance for each static pool, which mu guards.
	mu         sync.Mutex
	allowances *cache.Cache
}

func (p *pacedClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	claim, ok := object.(*karpv1.NodeClaim)
	switch controller := injection.GetControllerName(ctx); {
	case ok && controller == staticProvisioner:
		if err := p.awaitTurn(ctx, claim); err != nil {
			return fmt.Errorf("static NodePool %s is paused, is at a spend cap or has no available plan, %w", claim.Labels[karpv1.NodePoolLabelKey], err)
		}
	case ok && controller == provisioner:
		// The planner keeps within the spend caps, but if it fails, Karpenter core provisions without it.
		if refused := p.cloud.allowanceFor(ctx, claim).take(claim); refused != nil {
			return refused
		}
	}
	return p.Client.Create(ctx, object, options...)
}

func (p *pacedClient) awaitTurn(ctx context.Context, claim *karpv1.NodeClaim) error {
	name := claim.Labels[karpv1.NodePoolLabelKey]
	var generation int64
	began := time.Now()
	return wait.PollUntilContextTimeout(ctx, time.Second, futileInterval+5*time.Second, true, func(ctx context.Context) (bool, error) {
		pool := &karpv1.NodePool{}
		if err := p.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil {
			return false, err
		}
		if generation != 0 && pool.Generation != generation {
			return false, errors.New("and the pool has changed since")
		}
		generation = pool.Generation
		if refused := p.takeShared(ctx, claim); refused != nil {
			p.cloud.config.Ledger.StaticPoolWaits(refused)
			// Karpenter core backs off ever longer after an error from this call, but retries at once when a launch
			// fails. So the wait ends by letting a NodeClaim through rather than by timing out.
			return time.Since(began) >= futileInterval && p.firstInAWhile(name), nil
		}
		request, err := p.cloud.request(ctx, claim)
		// If the request cannot be built, the NodeClaim is let through, so that CloudProvider.Create reports why.
		futile := err == nil && (!instance.Launchable(request) || len(p.cloud.config.InstanceTypes.Availability.PoolBlocks(request.Class, pool)) > 0)
		return !futile || p.firstInAWhile(name), nil
	})
}

func (p *pacedClient) firstInAWhile(pool string) bool {
	return p.futile.Add(pool, nil, cache.DefaultExpiration) == nil
}
