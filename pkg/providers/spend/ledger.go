package spend

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// unlistedTime is how long a server that may exist counts against the caps while neither UpCloud's list nor a NodeClaim
// shows it.
const unlistedTime = 2 * time.Minute

// ErrUnsettled means that the rate is not known yet. The launch should be tried again.
var ErrUnsettled = errors.New("under a spend cap, launches wait until those of the previous leader are accounted for")

type Config struct {
	// Kube reads from the manager's cache.
	Kube          client.Reader
	InstanceTypes *instancetype.Provider
	Clock         clock.PassiveClock
	ClusterCap    Cap
	// Servers returns the cluster's servers from memory. It may be nil.
	Servers func() []upcloud.Server
	// Unsettled reports whether an earlier leader may have bought a server for an unlaunched NodeClaim. It may be nil.
	Unsettled func(*karpv1.NodeClaim) bool
}

// Ledger adds to the cluster's objects what only the leader knows: its launches under way, and the servers that are gone
// but not yet replaced. It is safe for concurrent use.
type Ledger struct {
	config Config

	mu sync.Mutex
	// launches are by the UID of their NodeClaim.
	launches map[types.UID]*launch
	// deleted holds the NodeClaims that are being deleted or are gone, by name.
	deleted map[string]*predecessor
	// restored holds the NodePools whose AnnotationPredecessors has been read.
	restored sets.Set[types.UID]
	// waitingPods and waitingPools are the pods and the static NodePools that a cap keeps from getting a node.
	waitingPods  map[types.UID]*CapError
	waitingPools map[string]refusal

	// saving keeps an older copy of deleted from being written over a newer one.
	saving sync.Mutex
}

// launch counts against the caps until its NodeClaim has a provider ID.
type launch struct {
	claim, pool string
	price       float64
	shares      Shares
	succeeded   bool
	// until is when the launch stops counting, and is zero while it is under way. One that succeeded counts for longer,
	// while its NodeClaim exists.
	until time.Time
}

func (l *launch) expired(now time.Time) bool { return !l.until.IsZero() && now.After(l.until) }

func NewLedger(config Config) *Ledger {
	return &Ledger{
		config: config, launches: map[types.UID]*launch{}, deleted: map[string]*predecessor{}, restored: sets.New[types.UID](),
		waitingPools: map[string]refusal{},
	}
}

// Budgets returns the budgets as they are now. With no cap anywhere, their rates are 0.
func (l *Ledger) Budgets(ctx context.Context) (*Budgets, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, err := l.read(ctx, "")
	if err != nil {
		return nil, err
	}
	return s.Budgets, nil
}

// Reserve counts a NodeClaim's launch at a price, in place of any earlier one, or returns a *CapError. An infinite price
// stands for an unknown one. Launched, MaybeLaunched or Release must follow.
func (l *Ledger) Reserve(ctx context.Context, claim *karpv1.NodeClaim, price float64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, err := l.read(ctx, claim.UID)
	if err != nil {
		return err
	}
	purchase := s.purchaseOf(claim, price)
	if l.awaitsEarlierLeader(s, purchase.Pool) {
		return ErrUnsettled
	}
	delete(l.launches, claim.UID)
	shares, err := s.Take(purchase)
	priceKnown := !math.IsInf(price, 1)
	if err == nil && priceKnown {
		l.launches[claim.UID] = &launch{claim: claim.Name, pool: purchase.Pool, price: price, shares: shares}
	}
	return err
}

// awaitsEarlierLeader reports whether an earlier leader may have bought a server that counts against one of the NodePool's
// caps, and that the ledger does not know of.
func (l *Ledger) awaitsEarlierLeader(s *snapshot, pool string) bool {
	if l.config.Unsettled == nil {
		return false
	}
	for _, claim := range s.claims {
		underPoolCap := s.Pools[pool].Cap.Set && claim.Labels[karpv1.NodePoolLabelKey] == pool
		underCap := s.Cluster.Cap.Set || underPoolCap
		uncounted := claim.Status.ProviderID == "" && l.launches[claim.UID] == nil
		if underCap && uncounted && claim.DeletionTimestamp.IsZero() && l.config.Unsettled(claim) {
			return true
		}
	}
	return false
}

// Launched records that a NodeClaim has a server, and returns what it has used of its predecessors' allowances. A server
// that was adopted rather than bought is counted even if it exceeds a cap, as it is billed already.
func (l *Ledger) Launched(ctx context.Context, claim *karpv1.NodeClaim, price float64) Shares {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := l.launches[claim.UID]
	if entry == nil {
		entry = &launch{claim: claim.Name, pool: claim.Labels[karpv1.NodePoolLabelKey], price: price}
		// The entry is added before the read, which would otherwise count the listed server as one without a NodeClaim.
		l.launches[claim.UID] = entry
		if s, err := l.read(ctx, claim.UID); err == nil {
			entry.shares = s.count(s.purchaseOf(claim, price))
		}
	}
	entry.succeeded = true
	entry.until = l.config.Clock.Now().Add(unlistedTime)
	l.give(claim.Name, entry.shares)
	return entry.shares
}

// MaybeLaunched records a launch that was given up although it may have bought a server. Its price counts for unlistedTime.
// Such a server is removed once it is listed, so it uses no predecessor's allowance.
func (l *Ledger) MaybeLaunched(claim *karpv1.NodeClaim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry := l.launches[claim.UID]; entry != nil {
		entry.shares = nil
		entry.until = l.config.Clock.Now().Add(unlistedTime)
	}
}

// Release stops counting a launch that bought nothing.
func (l *Ledger) Release(claim *karpv1.NodeClaim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.launches, claim.UID)
}

// give takes a replacement's shares off the allowances of its deleted predecessors.
func (l *Ledger) give(replacement string, shares Shares) {
	for name, share := range shares {
		if p := l.deleted[name]; p != nil {
			p.give(replacement, share)
		}
	}
}
