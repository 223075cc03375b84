package servingcert

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// answerLifetime is how long UpCloud's answer about a server, or its failure, serves all of that node's requests.
	answerLifetime   = 30 * time.Second
	lookupsPerSecond = 1
	lookupBurst      = 20
)

var errRateLimited = errors.New("too many servers were looked up just now")

type answer struct {
	server upcloud.Server
	err    error
	at     time.Time
}

// serverOf returns a launched NodeClaim's server, if that is this cluster's. Lookups are cached and rate limited, so that
// a flood of certificate requests cannot use up the API calls that launches need. It is not safe for concurrent use.
func (c *Controller) serverOf(ctx context.Context, claim *karpv1.NodeClaim) (upcloud.Server, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok {
		return upcloud.Server{}, errors.New("the NodeClaim's provider ID is not UpCloud's")
	}
	now := c.clock.Now()
	maps.DeleteFunc(c.answers, func(_ types.UID, a answer) bool { return now.Sub(a.at) >= answerLifetime })
	if known, ok := c.answers[claim.UID]; ok {
		return known.server, known.err
	}
	if !c.lookups.AllowN(now, 1) {
		return upcloud.Server{}, errRateLimited
	}
	server, err := c.servers.Get(ctx, uuid, claim)
	c.answers[claim.UID] = answer{server: server, err: err, at: c.clock.Now()}
	return server, err
}
