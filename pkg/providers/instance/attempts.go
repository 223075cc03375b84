package instance

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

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
