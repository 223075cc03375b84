// Package instance launches, finds, labels, restarts and deletes the servers of NodeClaims. It alone decides which
// servers and disks are this cluster's. Its types are safe for concurrent use.
package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/patrickmn/go-cache"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// PollInterval is how often servers are listed while there are NodeClaims. Whoever accepts an inventory this old shares
// that call.
const PollInterval = 15 * time.Second

// Inventory is one listing of the servers that carry the cluster's name. It is shared, and must not be changed. A
// server that is missing from it may still exist.
type Inventory struct {
	// Servers are those with our identity or none, by UUID.
	Servers map[string]upcloud.Server
	// Strangers belong to another cluster of the same name.
	Strangers []upcloud.Server
	// Taken is when the listing began.
	Taken time.Time
	// Partial means that UpCloud listed servers without their labels, and that some have yet to be looked up.
	Partial bool

	// byClaim holds the UUIDs of Servers by the name and by the UID of their NodeClaim, oldest first.
	byClaim map[string][]string
}

// ErrForeign is returned for a server that exists but is not this cluster's. Nothing was done to it.
var ErrForeign = errors.New("the server is not this cluster's")

// errOtherIdentity is ErrForeign for a server that has the NodeClaim's UID but another cluster identity, as happens
// after the cluster's identity was changed or the cluster was copied.
var errOtherIdentity = fmt.Errorf("%w, although it was launched for this NodeClaim", ErrForeign)

// account is the cluster's part of an UpCloud account, with the clients that every type of this package needs. The other
// types take it from Servers.
type account struct {
	cluster Cluster
	api     *upcloud.Client
	// kube reads from the manager's cache.
	kube     client.Client
	recorder events.Recorder
	clock    clock.Clock
	servers  *Servers
}

// Servers finds and restarts the cluster's servers.
type Servers struct {
	account
	inventory *lookup.Cache[*Inventory]
	details   *lookup.Cache[upcloud.Server]
	// reboots holds, by server and operation, whether UpCloud accepted a restart or its answer was lost.
	reboots      *cache.Cache
	labels       map[string]knownLabels
	labelLookups *rate.Limiter
}

// NewServers makes no call to UpCloud.
func NewServers(cluster Cluster, api *upcloud.Client, kube client.Client, recorder events.Recorder, clk clock.Clock) *Servers {
	s := &Servers{
		details:      lookup.New(clk, api.GetServer),
		reboots:      cache.New(time.Hour, 0),
		labelLookups: rate.NewLimiter(lookupsPerSecond, lookupBurst),
	}
	s.account = account{cluster: cluster, api: api, kube: kube, recorder: recorder, clock: clk, servers: s}
	s.inventory = lookup.New(clk, s.fetchInventory)
	return s
}

// cached returns the latest inventory without calling UpCloud. It is empty if there is none younger than maxAge.
func (s *Servers) cached(maxAge time.Duration) *Inventory {
	if inventory, ok := s.inventory.Peek("", maxAge); ok {
		return inventory
	}
	return &Inventory{}
}

// List returns an inventory that is at most maxAge old, or fails.
func (s *Servers) List(ctx context.Context, maxAge time.Duration) (*Inventory, error) {
	return s.inventory.Get(ctx, "", maxAge)
}

// Get asks UpCloud for a NodeClaim's server. It returns ErrForeign if that is not this cluster's.
func (s *Servers) Get(ctx context.Context, uuid string, claim *karpv1.NodeClaim) (upcloud.Server, error) {
	server, err := s.api.GetServer(ctx, uuid)
	switch {
	case err != nil || s.cluster.manages(&server, claim):
		return server, err
	case claim != nil && claim.UID != "" && server.Labels[v1alpha1.ServerLabelNodeClaimUID] == string(claim.UID):
		return upcloud.Server{}, errOtherIdentity
	default:
		return upcloud.Server{}, ErrForeign
	}
}

func (s *Servers) fetchInventory(ctx context.Context, _ string) (*Inventory, error) {
	inventory := &Inventory{Servers: map[string]upcloud.Server{}, Taken: s.clock.Now(), byClaim: map[string][]string{}}
	servers, err := s.api.ListServers(ctx, v1alpha1.ServerLabelManagedBy, s.cluster.Name)
	if err != nil {
		return nil, err
	}
	if inventory.Partial, err = s.fillLabels(ctx, servers); err != nil {
		return nil, err
	}
	slices.SortFunc(servers, func(a, b upcloud.Server) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.UUID, b.UUID))
	})
	for _, server := range servers {
		switch s.cluster.Ownership(server.Labels) {
		case Owned, Unidentified:
			inventory.Servers[server.UUID] = server
			for _, label := range []string{v1alpha1.ServerLabelNodeClaim, v1alpha1.ServerLabelNodeClaimUID} {
				key := server.Labels[label]
				inventory.byClaim[key] = append(inventory.byClaim[key], server.UUID)
			}
		case Stranger:
			inventory.Strangers = append(inventory.Strangers, server)
		case Unrelated:
		}
	}
	return inventory, nil
}

// Find asks UpCloud for a server without checking who owns it. It is for callers that only need to know whether the
// server still exists.
func (s *Servers) Find(ctx context.Context, uuid string) (upcloud.Server, error) {
	// Core asks every second while it drains a node that is not Ready.
	return s.details.Get(ctx, uuid, 5*time.Second)
}

// MayBeUnlisted reports whether a NodeClaim was launched so shortly before the inventory that its absence means nothing.
func MayBeUnlisted(claim *karpv1.NodeClaim, inventory *Inventory) bool {
	launched := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeLaunched)
	return launched != nil && inventory.Taken.Sub(launched.LastTransitionTime.Time) < searchTime
}

// ErrNotRunning means that a server is in a state from which it cannot be restarted.
var ErrNotRunning = errors.New("the server is not running")

// Reboot restarts a NodeClaim's server once for each operation, and returns when UpCloud has accepted that.
func (s *Servers) Reboot(ctx context.Context, uuid string, claim *karpv1.NodeClaim, operation string) error {
	key := uuid + "/" + operation
	accepted, sent := s.reboots.Get(key)
	if accepted == true {
		return nil
	}
	server, err := s.Get(ctx, uuid, claim)
	notStarted := err == nil && server.State != upcloud.ServerStarted
	if notStarted || upcloud.IsNotFound(err) || errors.Is(err, ErrForeign) {
		// Karpenter core replaces a node that cannot be restarted, so a second lookup must confirm the first.
		server, err = s.Get(ctx, uuid, claim)
	}
	switch {
	case err != nil:
		return err
	case sent && (server.State == upcloud.ServerMaintenance || server.State == upcloud.ServerStopped):
		// The answer was lost, but the restart is under way.
		return nil
	case server.State == upcloud.ServerMaintenance:
		return errors.New("the server is in maintenance")
	case server.State != upcloud.ServerStarted:
		return fmt.Errorf("%w: its state is %s", ErrNotRunning, server.State)
	}
	err = s.api.RestartServer(ctx, uuid)
	if upcloud.IsNotFound(err) {
		return errors.New("UpCloud found the server, and then did not")
	}
	if err == nil || upcloud.AsError(err).Unclear() {
		s.reboots.DeleteExpired()
		s.reboots.SetDefault(key, err == nil)
	}
	if err == nil {
		log.FromContext(ctx).Info("restarting server", "server", uuid)
	}
	return err
}

// warn logs a message and, if there is a NodeClaim, publishes it as an event.
func (a *account) warn(ctx context.Context, claim *karpv1.NodeClaim, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	if claim != nil {
		a.recorder.Publish(events.Event{
			InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
			DedupeValues: []string{string(claim.UID), message},
		})
	}
}
