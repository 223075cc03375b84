package servingcert

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// answerLife is how long UpCloud's answer about a server, or its failure, serves all of that node's requests.
	answerLife       = 30 * time.Second
	lookupsPerSecond = 1
	lookupBurst      = 20
)

var errBusy = errors.New("too many servers were looked up just now")

// host is a server's hostname and addresses according to UpCloud.
type host struct {
	name      string
	addresses []netip.Addr
}

type answer struct {
	host host
	err  error
	at   time.Time
}

// hosts looks servers up under a rate limit, so that a flood of certificate requests cannot use up the API calls that
// launches need. It is not safe for concurrent use.
type hosts struct {
	config  *Config
	budget  *rate.Limiter
	answers map[types.UID]answer
}

func newHosts(config *Config) *hosts {
	return &hosts{config: config, budget: rate.NewLimiter(lookupsPerSecond, lookupBurst), answers: map[types.UID]answer{}}
}

// of returns a launched claim's server, if that is this cluster's.
func (h *hosts) of(ctx context.Context, claim *karpv1.NodeClaim) (host, error) {
	now := h.config.Clock.Now()
	maps.DeleteFunc(h.answers, func(_ types.UID, a answer) bool { return now.Sub(a.at) >= answerLife })
	known, ok := h.answers[claim.UID]
	if !ok {
		if !h.budget.AllowN(now, 1) {
			return host{}, errBusy
		}
		known.host, known.err = h.fetch(ctx, claim)
		known.at = h.config.Clock.Now()
		h.answers[claim.UID] = known
	}
	return known.host, known.err
}

func (h *hosts) fetch(ctx context.Context, claim *karpv1.NodeClaim) (host, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok {
		return host{}, errors.New("the NodeClaim's provider ID is not UpCloud's")
	}
	server, err := h.config.Servers.Get(ctx, uuid, claim)
	if err != nil {
		return host{}, err
	}
	addresses, err := h.config.Client.GetServerAddresses(ctx, uuid)
	return host{name: server.Hostname, addresses: addresses}, err
}
