package instance

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// searchTime is how long to look for a server that may have been created. It allows for a creation that is still
	// under way and for a late listing. It cannot be longer, as an unlaunched NodeClaim blocks Karpenter.
	searchTime     = 30 * time.Second
	searchInterval = 2 * time.Second
	// outdatedHash makes an adopted server drift when its class has changed since it was bought.
	outdatedHash = "outdated"
)

// unlistedScope identifies the block that lasts while the list of servers fails.
var unlistedScope = availability.Scope{Source: availability.SourceServerList}

// ErrNothingToRecover means that no server can have been bought for the claim, so Launch may be called.
var ErrNothingToRecover = errors.New("the NodeClaim has not been sent to UpCloud")

var errNoneAppeared = release("it is unclear whether UpCloud created a server, and none appeared in %s; a late one will be removed", searchTime)

// Recover handles a NodeClaim that may have been sent to UpCloud before. It adopts the server, or returns a
// *ReleaseError if there is none. Any other NodeClaim gets ErrNothingToRecover.
func (p *Launcher) Recover(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	if err := p.attempts.needsSearch(ctx, claim); err != nil {
		return nil, err
	}
	return p.adopt(ctx, claim, class)
}

// adopt looks for the server of a creation whose outcome is unclear. If there is none, garbage collection deals with
// one that appears later.
func (p *Launcher) adopt(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	p.attempts.markSent(claim)
	for deadline := p.clock.Now().Add(searchTime); ; {
		if server, found := p.find(ctx, claim, deadline); found {
			log.FromContext(ctx).Info("adopted server", "server", server.UUID)
			origin, confirmed := originOfServer(class, &server)
			if !confirmed {
				origin.Hash = outdatedHash
			}
			return p.cluster.launched(&server, origin), nil
		}
		if !p.clock.Now().Before(deadline) {
			p.attempts.markGivenUp(claim, errNoneAppeared)
			return nil, errNoneAppeared
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-p.clock.After(searchInterval):
		}
	}
}

// AwaitList unblocks launches once UpCloud's list of servers can be read again. It must be called every few seconds.
func (p *Launcher) AwaitList(ctx context.Context) {
	if !p.availability.InForce(unlistedScope) {
		return
	}
	if _, err := p.servers.List(ctx, searchInterval); err == nil {
		p.availability.Clear(unlistedScope)
	}
}

// find returns the oldest server with the claim's UID.
func (p *Launcher) find(ctx context.Context, claim *karpv1.NodeClaim, deadline time.Time) (upcloud.Server, bool) {
	ctx, cancel := context.WithTimeout(ctx, max(deadline.Sub(p.clock.Now()), 2*searchInterval))
	defer cancel()
	inventory, err := p.servers.List(ctx, searchInterval)
	if err != nil {
		log.FromContext(ctx).V(1).Info("could not list servers", "error", err.Error())
		block := availability.Block{
			Scope:    unlistedScope,
			Kind:     upcloud.KindOf(err),
			Cause:    "a creation has no clear outcome, and UpCloud's list of servers cannot be read",
			EndsWhen: "the list can be read again",
		}
		if !availability.AboutCredentials(block) {
			block.Kind = upcloud.KindUnavailable
		}
		// Launches stop, because the server of another unclear creation could not be found either.
		p.availability.Set(block)
		return upcloud.Server{}, false
	}
	p.availability.Clear(unlistedScope)
	uuid, found := lo.Find(inventory.byClaim[string(claim.UID)], func(uuid string) bool {
		labels := inventory.Servers[uuid].Labels
		return labels[v1alpha1.ServerLabelNodeClaimUID] == string(claim.UID) && p.cluster.Ownership(labels) == Owned
	})
	if !found {
		return upcloud.Server{}, false
	}
	// Only the details name the root disk. Without them, labelling records it later.
	if details, err := p.api.GetServer(ctx, uuid); err == nil {
		return details, true
	}
	return inventory.Servers[uuid], true
}
