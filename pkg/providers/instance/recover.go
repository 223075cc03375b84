package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// searchTime is how long to look for a server that may have been created. It allows for a creation that is still
	// under way and for a late listing. It cannot be longer, as an unlaunched NodeClaim blocks Karpenter.
	searchTime     = 30 * time.Second
	searchInterval = 2 * time.Second
	// outdatedHash makes an adopted server drift when its class has changed since it was bought.
	outdatedHash = "outdated"
	// unlistedScope identifies the block that lasts while the list of servers fails.
	unlistedScope = "any more servers"
)

// ErrNothingToRecover means that no server can have been bought for the claim, so Launch may be called.
var ErrNothingToRecover = errors.New("the NodeClaim has not been sent to UpCloud")

var errNoneAppeared = release("it is unclear whether UpCloud created a server, and none appeared in %s; a late one will be removed", searchTime)

// Lead is called once, on becoming the leader. It notes the claims that an earlier leader may have sent to UpCloud.
// Reading them from the API server, rather than comparing times, does not depend on any clock.
func (p *Launcher) Lead(ctx context.Context, live client.Reader) error {
	claims := &karpv1.NodeClaimList{}
	if err := live.List(ctx, claims); err != nil {
		return fmt.Errorf("listing NodeClaims, %w", err)
	}
	p.inherited = sets.New[types.UID]()
	for i := range claims.Items {
		// Launched ones count too, as core reads a cache that may not show their provider ID yet.
		p.inherited.Insert(claims.Items[i].UID)
	}
	close(p.leading)
	return nil
}

// Recover handles a NodeClaim that may have been sent to UpCloud before. It adopts the server, or returns a
// *ReleaseError if there is none. Any other NodeClaim gets ErrNothingToRecover.
func (p *Launcher) Recover(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	select {
	case <-p.leading:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	outcome, spent := p.spent.Get(string(claim.UID))
	if released, ok := outcome.(error); ok {
		return nil, released
	}
	if !spent && !p.inherited.Has(claim.UID) {
		return nil, ErrNothingToRecover
	}
	return p.adopt(ctx, claim, class)
}

// GaveUp reports whether a server is the late result of a launch that this process gave up.
func (p *Launcher) GaveUp(server *upcloud.Server) bool {
	return p.released(server.Labels[v1alpha1.ServerLabelNodeClaimUID])
}

// released reports whether this process gave up the launch of the NodeClaim with the given UID.
func (p *Launcher) released(uid string) bool {
	outcome, _ := p.spent.Get(uid)
	_, released := outcome.(error)
	return released
}

// settle records that a claim was sent to UpCloud, so that a repeated call adopts its server instead of buying another.
func (p *Launcher) settle(claim *karpv1.NodeClaim) {
	p.spent.SetDefault(string(claim.UID), struct{}{})
}

// adopt looks for the server of a creation whose outcome is unclear. If there is none, garbage collection deals with
// one that appears later.
func (p *Launcher) adopt(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	p.settle(claim)
	for deadline := p.Clock.Now().Add(searchTime); ; {
		if server, found := p.find(ctx, claim, deadline); found {
			log.FromContext(ctx).Info("adopted server", "server", server.UUID)
			origin, confirmed := originOfServer(class, &server)
			if !confirmed {
				origin.Hash = outdatedHash
			}
			return p.launched(&server, origin), nil
		}
		if !p.Clock.Now().Before(deadline) {
			p.spent.SetDefault(string(claim.UID), errNoneAppeared)
			return nil, errNoneAppeared
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-p.Clock.After(searchInterval):
		}
	}
}

// AwaitList unblocks launches once UpCloud's list of servers can be read again. It must be called every few seconds.
func (p *Launcher) AwaitList(ctx context.Context) {
	if len(p.InstanceTypes.Availability.Select(awaitsList)) == 0 {
		return
	}
	if _, err := p.List(ctx, searchInterval); err == nil {
		p.InstanceTypes.Availability.Lift(awaitsList)
	}
}

func awaitsList(block instancetype.Block) bool { return block.Scope == unlistedScope }

// find returns the oldest server with the claim's UID.
func (p *Launcher) find(ctx context.Context, claim *karpv1.NodeClaim, deadline time.Time) (upcloud.Server, bool) {
	ctx, cancel := context.WithTimeout(ctx, max(deadline.Sub(p.Clock.Now()), 2*searchInterval))
	defer cancel()
	inventory, err := p.List(ctx, searchInterval)
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not list servers", "error", err.Error())
		kind := upcloud.KindOf(err)
		// Launches stop, because the server of another unclear creation could not be found either.
		p.InstanceTypes.Availability.Block(instancetype.Block{
			Scope: unlistedScope, Kind: lo.Ternary(kind == upcloud.KindUnauthorized || kind == upcloud.KindForbidden, kind, upcloud.KindUnavailable),
			Cause: "a creation has no clear outcome, and UpCloud's list of servers cannot be read", End: "the list can be read again",
		})
		return upcloud.Server{}, false
	}
	p.InstanceTypes.Availability.Lift(awaitsList)
	uuid, found := lo.Find(inventory.byClaim[string(claim.UID)], func(uuid string) bool {
		labels := inventory.Servers[uuid].Labels
		return labels[v1alpha1.ServerLabelNodeClaimUID] == string(claim.UID) && p.Cluster.Ownership(labels) == Owned
	})
	if !found {
		return upcloud.Server{}, false
	}
	// Only the details name the root disk. Without them, labelling records it later.
	if details, err := p.Client.GetServer(ctx, uuid); err == nil {
		return details, true
	}
	return inventory.Servers[uuid], true
}
