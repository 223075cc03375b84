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

// ErrNothingToRecover means that no server can have been bought for the NodeClaim, so Launch may be called.
var ErrNothingToRecover = errors.New("the NodeClaim has not been sent to UpCloud")

var errNoneAppeared = release("it is unclear whether UpCloud created a server, and none appeared in %s; a late one will be removed",
	searchTime)

// Recover handles a NodeClaim that may have been sent to UpCloud before. It adopts the server, or returns a
// *ReleaseError if there is none. Any other NodeClaim gets ErrNothingToRecover.
func (p *Launcher) Recover(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	if err := p.attempts.needsSearch(ctx, claim); err != nil {
		return nil, err
	}
	return p.findLaunched(ctx, claim, class)
}

// findLaunched looks for the server of a creation whose outcome is unclear. If there is none, garbage collection deals
// with one that appears later.
func (p *Launcher) findLaunched(ctx context.Context, claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (*Launched, error) {
	p.attempts.markSent(claim)
	deadline := p.clock.Now().Add(searchTime)
	var server upcloud.Server
	if err := poll(ctx, p.clock, searchTime, func() (found bool, _ error) {
		server, found = p.find(ctx, claim, deadline)
		return found, nil
	}); err != nil {
		return nil, err
	}
	if server.UUID == "" {
		p.attempts.markGivenUp(claim, errNoneAppeared)
		return nil, errNoneAppeared
	}
	log.FromContext(ctx).Info("adopted server", "server", server.UUID)
	origin, confirmed := originOfServer(class, &server)
	if !confirmed {
		origin.Hash = outdatedHash
	}
	return p.cluster.launched(&server, origin), nil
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

// find returns the oldest server with the NodeClaim's UID.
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

// Attempts remembers which NodeClaims may have been sent to UpCloud, so that none gets two servers.
type Attempts struct {
	// inherited holds the NodeClaims that the previous leader may have sent. Lead fills it, and then closes leading.
	inherited sets.Set[types.UID]
	leading   chan struct{}
	// record has a block for each NodeClaim that this process has sent. It has a cause if the launch was given up.
	record *availability.Record
}

// NewAttempts returns Attempts that hold back every launch until Lead has been called.
func NewAttempts(record *availability.Record) *Attempts {
	return &Attempts{inherited: sets.New[types.UID](), leading: make(chan struct{}), record: record}
}

// Lead is called once, on becoming the leader. It notes the NodeClaims that an earlier leader may have sent to UpCloud.
// Reading them from the API server, rather than comparing times, does not depend on any clock.
func (a *Attempts) Lead(ctx context.Context, live client.Reader) error {
	claims := &karpv1.NodeClaimList{}
	if err := live.List(ctx, claims); err != nil {
		return fmt.Errorf("listing NodeClaims, %w", err)
	}
	for i := range claims.Items {
		// Launched ones count too, as core reads a cache that may not show their provider ID yet.
		a.inherited.Insert(claims.Items[i].UID)
	}
	close(a.leading)
	return nil
}

// Unsettled reports whether an earlier leader may have bought a server for a NodeClaim that this one has not given up.
func (a *Attempts) Unsettled(claim *karpv1.NodeClaim) bool {
	return a.inherited.Has(claim.UID) && a.releaseError(string(claim.UID)) == nil
}

// GaveUp reports whether a server is the late result of a launch that this process gave up.
func (a *Attempts) GaveUp(server *upcloud.Server) bool {
	return a.releaseError(server.Labels[v1alpha1.ServerLabelNodeClaimUID]) != nil
}

// needsSearch returns nil for a NodeClaim that may have a server, a *ReleaseError for one whose launch was given up, and
// ErrNothingToRecover for any other. It waits for Lead.
func (a *Attempts) needsSearch(ctx context.Context, claim *karpv1.NodeClaim) error {
	select {
	case <-a.leading:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !a.wasSent(claim) && !a.inherited.Has(claim.UID) {
		return ErrNothingToRecover
	}
	return a.releaseError(string(claim.UID))
}

// markSent makes a repeated launch look for the NodeClaim's server instead of buying another.
func (a *Attempts) markSent(claim *karpv1.NodeClaim) {
	a.record.Strike(availability.Block{Scope: claimScope(claim.UID)})
}

// markGivenUp makes a repeated launch fail with the same error.
func (a *Attempts) markGivenUp(claim *karpv1.NodeClaim, err error) {
	a.record.Strike(availability.Block{Scope: claimScope(claim.UID), Cause: err.Error()})
}

func (a *Attempts) wasSent(claim *karpv1.NodeClaim) bool {
	return a.record.InForce(claimScope(claim.UID))
}

func (a *Attempts) releaseError(claimUID string) error {
	if cause := a.record.Get(claimScope(types.UID(claimUID))).Cause; cause != "" {
		return release("%s", cause)
	}
	return nil
}

func claimScope(claim types.UID) availability.Scope {
	return availability.Scope{Source: availability.SourceNodeClaim, NodeClaim: claim}
}
