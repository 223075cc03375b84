// Package instance launches, finds, labels, restarts and deletes the servers of NodeClaims. It alone decides which
// servers and disks are this cluster's.
package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patrickmn/go-cache"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// ErrForeign is returned for a server that exists but is not this cluster's. Nothing was done to it.
var ErrForeign = errors.New("the server is not this cluster's")

// errOtherIdentity is ErrForeign for a server that has the NodeClaim's UID but another cluster identity, as happens
// after the cluster's identity was changed or the cluster was copied.
var errOtherIdentity = fmt.Errorf("%w, although it was launched for this NodeClaim", ErrForeign)

// Config sets up a Provider.
type Config struct {
	Cluster       Cluster
	Client        *upcloud.Client
	InstanceTypes *instancetype.Provider
	Joins         *join.Provider
	// Kube reads from the manager's cache.
	Kube     client.Client
	Recorder events.Recorder
	Clock    clock.Clock
	// Guard may be nil.
	Guard PoolGuard
	// ClusterCap is the cluster's cap on spend.
	ClusterCap spend.Cap
}

// Provider manages servers. It is safe for concurrent use.
type Provider struct {
	Config
	*servers
	*Launcher
	*Teardown
	*adopter
}

// servers finds, labels and restarts servers. Launch and teardown share it, and nothing else.
type servers struct {
	*Config

	inventory  *lookup.Cache[*Inventory]
	details    *lookup.Cache[upcloud.Server]
	reboots    *cache.Cache
	unlabelled *unlabelled
	indexed    bool
}

// NewProvider returns a provider that launches nothing until Lead has been called.
func NewProvider(config Config) *Provider {
	p := &Provider{Config: config}
	p.servers = &servers{Config: &p.Config, reboots: cache.New(time.Hour, time.Minute)}
	p.unlabelled = &unlabelled{Config: &p.Config, budget: rate.NewLimiter(lookupsPerSecond, lookupBurst)}
	p.inventory = lookup.New(config.Clock, p.fetchInventory)
	p.details = lookup.New(config.Clock, config.Client.GetServer)
	p.Launcher, p.Teardown = newLauncher(p.servers), newTeardown(p.servers)
	p.adopter = &adopter{servers: p.servers}
	p.Spend = p.newLedger()
	return p
}

// warn tells the operator by log and, when there is a claim, by event.
func (p *servers) warn(ctx context.Context, claim *karpv1.NodeClaim, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	if claim != nil {
		p.Recorder.Publish(events.Event{
			InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reason, Message: message, DedupeValues: []string{string(claim.UID), message},
		})
	}
}
