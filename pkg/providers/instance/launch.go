package instance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Launcher buys servers.
type Launcher struct {
	account
	attempts      *Attempts
	instanceTypes *instancetype.Provider
	availability  *availability.Record
	joins         *join.Provider
	ledger        *spend.Ledger

	gate  *gate
	turns turns
	// striking is held while an unclear creation is counted. busyZones holds the scopes of the zones with such strikes in
	// which a creation is under way.
	striking  sync.Mutex
	busyZones sync.Map
}

// NewLauncher returns a Launcher that counts each launch in the ledger. The caller must tell the ledger of each server
// that Launch or Recover returns.
func NewLauncher(servers *Servers, attempts *Attempts, types *instancetype.Provider, joins *join.Provider, ledger *spend.Ledger) *Launcher {
	return &Launcher{
		account: servers.account, attempts: attempts, instanceTypes: types, availability: types.Availability, joins: joins, ledger: ledger,
		gate: newGate(), turns: turns{record: types.Availability, clock: servers.clock, pools: map[availability.Scope]*turn{}},
	}
}

const (
	// Core deletes a NodeClaim that has not registered 15 minutes after its creation, and a server may need 5 to join.
	latestLaunch = 10 * time.Minute
	// An unlaunched NodeClaim blocks all of Karpenter, so after this many refusals the remaining offerings are left to
	// the next NodeClaim.
	maxRefusals = 25
)

// order is a Request during one call of Launch.
type order struct {
	*Request
	// asked is when the latest creation left the queue.
	asked time.Time
	// capErr is a spend cap's refusal of refusedPrice. It also answers for offerings that cost as much or more.
	capErr       error
	refusedPrice float64
}

// Launched is a NodeClaim's new server.
type Launched struct {
	Server upcloud.Server
	// RootDisk is empty if UpCloud did not keep the disk's labels.
	RootDisk string
	Origin   Origin
}

// ReleaseError means that the NodeClaim has no server and must be given up, so that its pods can be placed anew.
type ReleaseError struct{ message string }

func (e *ReleaseError) Error() string { return e.message }

func release(format string, args ...any) error {
	return &ReleaseError{message: fmt.Sprintf(format, args...)}
}

// ErrUserData wraps a failure to make the user data. Nothing was sent to UpCloud.
var ErrUserData = errors.New("preparing user data")

var errBlocked = errors.New("the offering was taken out of use while the launch waited")

var errTooLate = release("the NodeClaim waited so long for its turn that a server could not register in time; none was bought")

// Launch buys the cheapest offering that UpCloud accepts, and returns as soon as the server has a UUID. Recover must
// have been called first. After any error but a *ReleaseError, the call may be repeated.
func (p *Launcher) Launch(ctx context.Context, request *Request) (*Launched, error) {
	p.availability.Restore(request.Class)
	o := &order{Request: request}
	launched, err := p.tryOfferings(ctx, o)
	switch {
	case err == nil:
		p.attempts.markSent(o.Claim)
		if o.Pool != nil {
			p.turns.clear(o)
		}
	case p.attempts.wasSent(o.Claim):
		// A server may have been bought, so the launch goes on counting against the spend caps.
		p.ledger.MaybeLaunched(o.Claim)
	default:
		p.ledger.Release(o.Claim)
	}
	if isError[*ReleaseError](err) {
		p.attempts.markGivenUp(o.Claim, err)
	}
	return launched, err
}

// tryOfferings buys the first offering that UpCloud accepts, and records each refusal.
func (p *Launcher) tryOfferings(ctx context.Context, o *order) (*Launched, error) {
	seen := &refusals{class: o.Class}
	why := "no available plan meets the NodeClaim's requirements; see the conditions of UpCloudNodeClass " + o.Class.Name
	for _, candidate := range p.candidates(o) {
		// The quote is made anew, as an earlier attempt may have shown that a disk tier is refused.
		quote, known := p.quote(o.Request, candidate)
		if !known {
			continue
		}
		shape := quote.Shape
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("plan", candidate.plan, "zone", candidate.zone))
		launched, err := p.buyOnAnyTier(ctx, o, &shape)
		failure := upcloud.AsError(err)
		switch {
		case errors.Is(err, errBlocked):
			continue
		case isError[*spend.CapError](err):
			// A later candidate may still fit the cap, as a NodeOverlay can hide that its plan is really cheaper.
			why = err.Error()
			continue
		case failure.Kind == "":
			return launched, err
		case failure.Kind.Temporary():
			p.report(ctx, o.Claim, failure.Kind, failure.Error()+"; "+failure.Kind.Advice())
			return nil, err
		case failure.AboutUserData() && p.classHasOtherPool(ctx, o):
			// Labels and taints add to the user data, so another pool's may be accepted.
			return nil, p.blamePool(ctx, o, failure.Error())
		}
		block := p.recordRefusal(ctx, seen, failure, &shape)
		why = block.Message()
		p.report(ctx, o.Claim, block.Kind, why)
		if block.StopsClass() || block.Kind == upcloud.KindQuota {
			break
		}
		p.turns.refused(o, block.Kind, candidate.offering)
		if seen.count >= maxRefusals {
			break
		}
	}
	return nil, release("%s", why)
}

// candidates returns the offerings in the order to try them.
func (p *Launcher) candidates(o *order) []candidate {
	candidates := p.rankWithDisks(o.Request)
	if o.Pool != nil {
		candidates = failedNodesLast(candidates, p.availability.TriedLast(o.Pool))
		candidates = p.turns.resume(o, candidates)
	}
	return lastIf(candidates, func(c candidate) bool { return p.keepsFailing(v1alpha1.RevisionOf(o.Class), c.offering) })
}

// buy tries one offering. If it is unclear whether UpCloud created the server, it looks for the server.
func (p *Launcher) buy(ctx context.Context, o *order, shape *instancetype.Shape) (*Launched, error) {
	leave, err := p.enterZone(ctx, shape)
	if err != nil {
		return nil, err
	}
	defer leave()
	sent := p.clock.Now()
	launched, err := p.attempt(ctx, o, shape)
	failure := upcloud.AsError(err)
	if failure.Unclear() {
		p.report(ctx, o.Claim, failure.Kind, failure.Error()+"; looking for the server, which may exist")
		launched, err = p.findLaunched(ctx, o.Claim, o.Class)
	}
	if err == nil {
		p.clearUnclear(shape)
	} else if errors.Is(err, errNoneAppeared) {
		p.strikeUnclear(ctx, o, shape, failure, sent)
	}
	return launched, err
}

// attempt sends one offering to UpCloud, and repeats the request for as long as UpCloud throttles it.
func (p *Launcher) attempt(ctx context.Context, o *order, shape *instancetype.Shape) (*Launched, error) {
	queueing, cancel := context.WithTimeout(ctx, latestLaunch-p.clock.Since(o.Claim.CreationTimestamp.Time))
	defer cancel()
	for reported := false; ; reported = true {
		if err := p.obstacle(ctx, o, shape); err != nil {
			return nil, err
		}
		if queueing.Err() != nil || p.gate.enter(queueing) != nil {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			return nil, errTooLate
		}
		o.asked = p.clock.Now()
		launched, err := p.create(ctx, o, shape)
		p.gate.leave()
		failure := upcloud.AsError(err)
		if failure.Kind != upcloud.KindThrottled {
			return launched, err
		}
		p.gate.throttled(time.Now(), failure.RetryAfter)
		if !reported {
			p.report(ctx, o.Claim, failure.Kind, failure.Error()+"; the launch waits and is tried again")
		}
	}
}

// create checks that the launch is still wanted, as it may have queued for minutes, and sends it.
func (p *Launcher) create(ctx context.Context, o *order, shape *instancetype.Shape) (*Launched, error) {
	if err := p.obstacle(ctx, o, shape); err != nil {
		return nil, err
	}
	current := &karpv1.NodeClaim{}
	err := p.kube.Get(ctx, client.ObjectKeyFromObject(o.Claim), current)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("checking the NodeClaim, %w", err)
	}
	if apierrors.IsNotFound(err) || current.UID != o.Claim.UID || !current.DeletionTimestamp.IsZero() {
		return nil, release("the NodeClaim was deleted while it waited for its turn; no server was bought")
	}
	userData, err := p.userData(ctx, o, shape)
	if err != nil {
		return nil, err
	}
	// The deadline is checked again, because minting the join credential may have waited in a queue too.
	if p.clock.Since(o.Claim.CreationTimestamp.Time) > latestLaunch {
		return nil, errTooLate
	}
	spec := p.cluster.ServerSpec(o.Class, o.Claim, shape, p.clock.Now())
	spec.UserData = userData.Text
	server, err := p.api.CreateServer(ctx, spec)
	if err != nil {
		return nil, err
	}
	log.FromContext(ctx).Info("created server", "server", server.UUID)
	origin := originOf(o.Class, shape.Zone)
	origin.KubernetesVersion = userData.KubernetesVersion
	return p.cluster.launched(&server, origin), nil
}

func (p *Launcher) userData(ctx context.Context, o *order, shape *instancetype.Shape) (join.UserData, error) {
	node := Node(p.instanceTypes, o.Class, o.Claim, shape)
	userData, err := p.joins.UserData(ctx, o.Class, o.Claim, node)
	if invalid, ok := errors.AsType[*join.InvalidError](err); ok {
		if p.claimAtFault(ctx, o, node, invalid) {
			return userData, p.blamePool(ctx, o, invalid.Message)
		}
		// The cause is newer than the class's status, or shows only when a credential is made.
		block := p.availability.Strike(availability.Block{
			Scope: availability.ClassScope(availability.SourceRefusal, o.Class), Kind: upcloud.KindInvalid, Cause: invalid.Message,
		})
		p.report(ctx, o.Claim, block.Kind, block.Message())
		return userData, release("%s", block.Message())
	}
	if err == nil && userData.UserDataHash != o.Class.Status.UserDataHash {
		// A node launched now would look drifted until the status caught up.
		p.availability.Recheck()
		err = errors.New("the user data Secret has just changed")
	}
	if err != nil {
		// The cause is not wrapped, or a failed lookup would be taken for a failed creation.
		return userData, fmt.Errorf("%w, %s", ErrUserData, err.Error())
	}
	return userData, nil
}

func (c Cluster) launched(server *upcloud.Server, origin Origin) *Launched {
	return &Launched{Server: *server, RootDisk: c.rootDiskOf(server), Origin: origin}
}

func (p *Launcher) report(ctx context.Context, claim *karpv1.NodeClaim, kind upcloud.Kind, message string) {
	metrics.LaunchFailures.WithLabelValues(string(kind)).Inc()
	p.warn(ctx, claim, string(kind), message)
}
