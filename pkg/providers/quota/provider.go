package quota

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// minAge is how old a reading must be before Stale asks for another.
const minAge = 30 * time.Second

type Config struct {
	Client *upcloud.Client
	// Kube lists the NodeClaims at each reading. It is nil where there is no cluster.
	Kube  client.Reader
	Clock clock.PassiveClock
	// OnRefresh, if set, is given each reading.
	OnRefresh func(Account)
}

// Provider keeps the latest reading of the account in memory.
type Provider struct {
	config Config
	// reading is held during a reading, so that an older one never overwrites a newer one. It is a channel, so that a
	// caller can stop waiting for it.
	reading chan struct{}
	state   atomic.Pointer[state]
	warned  sync.Once
}

// state is the outcome of the readings so far.
type state struct {
	// at is zero before the first reading.
	at     time.Time
	err    error
	latest Account
	// lastGood is nil until the limits have been read once.
	lastGood *Account
}

// NewProvider returns a provider that has not read the account yet.
func NewProvider(config Config) *Provider {
	p := &Provider{config: config, reading: make(chan struct{}, 1)}
	p.state.Store(&state{})
	return p
}

// Refresh reads the account.
func (p *Provider) Refresh(ctx context.Context) error { return p.RefreshIfOlder(ctx, 0) }

// RefreshIfOlder reads the account unless that was tried less than maxAge ago. Concurrent callers share one reading.
func (p *Provider) RefreshIfOlder(ctx context.Context, maxAge time.Duration) error {
	select {
	case p.reading <- struct{}{}:
		defer func() { <-p.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	previous := p.state.Load()
	if !previous.at.IsZero() && p.config.Clock.Since(previous.at) < maxAge {
		return previous.err
	}
	claims := p.claims(ctx)
	account, err := p.config.Client.GetAccount(ctx)
	if err != nil {
		p.store(&state{err: err, latest: Account{Trial: previous.latest.Trial}, lastGood: previous.lastGood})
		return err
	}
	usage, err := p.config.Client.GetUsage(ctx)
	latest := newAccount(account, usage, claims)
	next := &state{err: err, latest: latest, lastGood: &latest}
	if upcloud.KindOf(err).Temporary() && previous.lastGood != nil {
		next.lastGood = previous.lastGood
	}
	p.store(next)
	return err
}

// Set replaces the reading, for a command that works with an assumed account.
func (p *Provider) Set(account Account) { p.store(&state{latest: account, lastGood: &account}) }

func (p *Provider) store(next *state) {
	next.at = p.config.Clock.Now()
	p.state.Store(next)
	if p.config.OnRefresh != nil {
		p.config.OnRefresh(next.latest)
	}
}

// Account returns the latest reading. After a failure it keeps only Trial, so that old figures rule out no launch.
func (p *Provider) Account() Account { return p.state.Load().latest }

// ForPlanning returns the last good reading, or SmallLimits if there has been none. It answers from memory, except that
// a call at start-up waits for the first reading, and makes it if no one else has begun to.
func (p *Provider) ForPlanning(ctx context.Context) Account {
	if p.state.Load().at.IsZero() {
		// A failure is kept in the state.
		_ = p.RefreshIfOlder(ctx, minAge)
	}
	current := p.state.Load()
	if current.lastGood != nil {
		return *current.lastGood
	}
	if current.err != nil {
		p.warned.Do(func() {
			log.FromContext(ctx).Info(
				"packing within a small account's quotas, as this one's cannot be read; allow the UpCloud account to read them",
				"error", current.err.Error())
		})
	}
	return SmallAccount()
}

// Stale reports whether the account should be read again before the usual time. That is so after a temporary failure that
// left the planner without the usage, and once a launch or deletion that was under way during the reading has ended.
// Account.Room corrects for all other launches and deletions.
func (p *Provider) Stale(ctx context.Context) bool {
	current := p.state.Load()
	if p.config.Clock.Since(current.at) < minAge {
		return false
	}
	if current.lastGood == nil || len(current.lastGood.Quotas) == 0 {
		return upcloud.KindOf(current.err).Temporary()
	}
	if current.err != nil && !upcloud.KindOf(current.err).Temporary() {
		return false
	}
	now := launchedUIDs(p.claims(ctx))
	return slices.ContainsFunc(current.lastGood.claims, func(claim karpv1.NodeClaim) bool {
		return inTransition(&claim) && launched(&claim) != now.Has(claim.UID)
	})
}

// claims returns nothing if the NodeClaims cannot be listed, as for a command that runs without a cluster. At worst the
// cluster's servers then count twice, which leaves more of the quota free.
func (p *Provider) claims(ctx context.Context) []karpv1.NodeClaim {
	claims := &karpv1.NodeClaimList{}
	if p.config.Kube == nil || p.config.Kube.List(ctx, claims, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return claims.Items
}
