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

// doubtTime is how long a server that may exist counts against the caps while neither UpCloud's list nor a NodeClaim
// shows it.
const doubtTime = 2 * time.Minute

// ErrUnsettled means that the rate is not known yet. The launch should be tried again.
var ErrUnsettled = errors.New("under a spend cap, launches wait until those of the previous leader are accounted for")

// Config sets up a Ledger.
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

	mu    sync.Mutex
	holds map[types.UID]*hold
	// credits are those of deleted NodeClaims, by name.
	credits map[string]*credit
	// restored holds the NodePools whose stored credits have been read.
	restored sets.Set[types.UID]

	// saving keeps an older copy of the credits from being written over a newer one.
	saving  sync.Mutex
	waiting waiting
}

// hold counts a launch against the caps until its NodeClaim has a provider ID.
type hold struct {
	claim, pool string
	price       float64
	draws       Draws
	launched    bool
	// until is when the hold expires, and is zero while the launch is under way. After a successful launch the hold
	// does not expire while its NodeClaim exists.
	until time.Time
}

// NewLedger returns a Ledger.
func NewLedger(config Config) *Ledger {
	return &Ledger{config: config, holds: map[types.UID]*hold{}, credits: map[string]*credit{}, restored: sets.New[types.UID]()}
}

// Budgets returns the budgets as they are now. With no cap anywhere, their rates are 0.
func (l *Ledger) Budgets(ctx context.Context) (*Budgets, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.read(ctx, "")
	if err != nil {
		return nil, err
	}
	return r.Budgets, nil
}

// Reserve counts a NodeClaim's launch at a price, in place of any earlier one, or returns a *CapError. An infinite price
// stands for an unknown one. Launched, Doubt or Release must follow.
func (l *Ledger) Reserve(ctx context.Context, claim *karpv1.NodeClaim, price float64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.read(ctx, claim.UID)
	if err != nil {
		return err
	}
	p := r.purchaseOf(claim, price)
	if l.awaitsEarlierLeader(r, p.Pool) {
		return ErrUnsettled
	}
	draws, err := r.Take(p)
	if delete(l.holds, claim.UID); err == nil && !math.IsInf(price, 1) {
		l.holds[claim.UID] = &hold{claim: claim.Name, pool: p.Pool, price: price, draws: draws}
	}
	return err
}

func (l *Ledger) awaitsEarlierLeader(r *reading, pool string) bool {
	for _, claim := range r.claims {
		counts := r.Cluster.Cap.Set || (r.Pools[pool].Cap.Set && claim.Labels[karpv1.NodePoolLabelKey] == pool)
		if counts && claim.Status.ProviderID == "" && claim.DeletionTimestamp.IsZero() && l.holds[claim.UID] == nil &&
			l.config.Unsettled != nil && l.config.Unsettled(claim) {
			return true
		}
	}
	return false
}

// Launched records that a NodeClaim has a server, and returns what it has used of its predecessors' credit. A server
// that was adopted rather than bought is counted even if it exceeds a cap, as it is billed already.
func (l *Ledger) Launched(ctx context.Context, claim *karpv1.NodeClaim, price float64) Draws {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.holds[claim.UID]
	if h == nil {
		h = &hold{claim: claim.Name, pool: claim.Labels[karpv1.NodePoolLabelKey], price: price}
		// The hold keeps the listed server from counting twice.
		l.holds[claim.UID] = h
		if r, err := l.read(ctx, claim.UID); err == nil {
			h.draws = r.count(r.purchaseOf(claim, price))
		}
	}
	h.launched, h.until = true, l.config.Clock.Now().Add(doubtTime)
	l.draw(claim.Name, h.draws)
	return h.draws
}

// Doubt records a launch that was given up although it may have bought a server. Its price counts for doubtTime. Such a
// server is removed once it is listed, so it uses no predecessor's credit.
func (l *Ledger) Doubt(claim *karpv1.NodeClaim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.holds[claim.UID]; h != nil {
		h.draws, h.until = nil, l.config.Clock.Now().Add(doubtTime)
	}
}

// Release drops the reservation of a launch that bought nothing.
func (l *Ledger) Release(claim *karpv1.NodeClaim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holds, claim.UID)
}

func (l *Ledger) draw(successor string, draws Draws) {
	for name, amount := range draws {
		if c := l.credits[name]; c != nil {
			c.draw(successor, amount)
		}
	}
}
