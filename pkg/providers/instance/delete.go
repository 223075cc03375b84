package instance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patrickmn/go-cache"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// From this many deletions at once, one list is cheaper than asking about each server.
	bulkDeletions = 4
	bulkListAge   = 3 * time.Second
	// A server goes on reporting "started" for a while after it was told to stop.
	repeatAfter = upcloud.StopTimeout + 30*time.Second
	stuckAfter  = 10 * time.Minute
	// listingLifetime is how long a list of servers counts against the caps on spend.
	listingLifetime = 2 * time.Minute
)

// Deleter deletes servers and their root disks.
type Deleter struct {
	servers   *Servers
	labeler   *Labeler
	cluster   Cluster
	api       *upcloud.Client
	clock     clock.Clock
	kube      client.Client
	recorder  events.Recorder
	onDeleted func()

	// underWay, stuck and deleted are by server UUID. A stuck deletion is also under way.
	underWay, stuck, deleted *cache.Cache
	// accounted maps a NodeClaim's UID to its root disk's UUID, so that a copy with the same labels is not mistaken for
	// that disk.
	accounted *cache.Cache
}

// NewDeleter returns a Deleter for the cluster and the account of servers. It calls onDeleted after each deletion.
func NewDeleter(servers *Servers, labeler *Labeler, kube client.Client, recorder events.Recorder, onDeleted func()) *Deleter {
	p := &Deleter{
		servers: servers, labeler: labeler, cluster: servers.cluster, api: servers.api, clock: servers.clock,
		kube: kube, recorder: recorder, onDeleted: onDeleted,
		underWay: cache.New(10*time.Minute, time.Minute), stuck: cache.New(cache.NoExpiration, 0),
		// A server that was wrongly thought gone is collected as an orphan after this.
		deleted: cache.New(2*time.Minute, time.Minute), accounted: cache.New(24*time.Hour, time.Hour),
	}
	p.underWay.OnEvicted(func(uuid string, _ any) {
		p.stuck.Delete(uuid)
		metrics.StuckDeletions.Set(float64(p.stuck.ItemCount()))
	})
	return p
}

// deletion is the progress of one server's deletion. It only saves calls to UpCloud, so it is safe to lose in a
// restart.
type deletion struct {
	sync.Mutex
	began      time.Time
	stopSent   time.Time
	deleteSent time.Time
	refused    time.Time
	released   time.Time
	// disk is the root disk's UUID, or "" for none, once diskKnown.
	disk       string
	diskKnown  bool
	serverGone bool
	// missed means that ReleaseVolumes looked the server up, and UpCloud did not find it.
	missed bool
}

// Delete takes the next steps that need no waiting towards removing a server and its root disk, and reports whether
// both are gone. The claim is nil for an orphan. A server that is not this cluster's gives ErrForeign.
func (p *Deleter) Delete(ctx context.Context, uuid string, claim *karpv1.NodeClaim) (bool, error) {
	if p.Deleted(uuid) {
		return true, nil
	}
	d := p.deletionOf(uuid)
	d.Lock()
	defer d.Unlock()
	if p.Deleted(uuid) {
		p.underWay.Delete(uuid)
		return true, nil
	}
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("server", uuid))
	if claim != nil && claim.Annotations[v1alpha1.AnnotationRootDisk] != "" {
		d.disk, d.diskKnown = claim.Annotations[v1alpha1.AnnotationRootDisk], true
	}
	done, err := p.advance(ctx, uuid, claim, d)
	switch kind := upcloud.KindOf(err); {
	case done:
		p.deleted.SetDefault(uuid, true)
		p.underWay.Delete(uuid)
		p.onDeleted()
	case errors.Is(err, errOtherIdentity):
		// Reporting the deletion as done would remove the NodeClaim and leak its server.
		p.markStuck(ctx, uuid, claim, fmt.Sprintf("it has another cluster identity; set settings.clusterIdentity to its label %s, "+
			"or remove the NodeClaim's finalizer to leave it", v1alpha1.ServerLabelClusterID))
		return false, nil
	case errors.Is(err, ErrForeign):
		p.underWay.Delete(uuid)
	case kind != "" && !kind.Passing() && kind != upcloud.KindWrongState:
		p.markStuck(ctx, uuid, claim, fmt.Sprintf("%s; %s", err, kind.Advice()))
	case p.clock.Since(d.began) > stuckAfter:
		p.markStuck(ctx, uuid, claim, fmt.Sprintf("it has taken over %s; look at the server and its disk in UpCloud's control panel", stuckAfter))
	}
	if upcloud.KindOf(err) == upcloud.KindWrongState {
		return false, nil
	}
	return done, err
}

func (p *Deleter) deletionOf(uuid string) *deletion {
	fresh := &deletion{began: p.clock.Now()}
	_ = p.underWay.Add(uuid, fresh, cache.DefaultExpiration) // keeps one that is under way
	stored, _ := p.underWay.Get(uuid)
	d, ok := stored.(*deletion)
	if !ok {
		d = fresh
	}
	p.underWay.SetDefault(uuid, d)
	return d
}

// advance takes the next steps of a deletion. It does not trust a single "not found" for the server: the root disk must
// also show that it is detached or, if no root disk is known, a second lookup must agree.
func (p *Deleter) advance(ctx context.Context, uuid string, claim *karpv1.NodeClaim, d *deletion) (bool, error) {
	if !d.serverGone {
		err := p.stepServer(ctx, uuid, claim, d)
		if upcloud.IsNotFound(err) && d.disk == "" && d.deleteSent.IsZero() {
			_, err = p.api.GetServer(ctx, uuid)
		}
		if upcloud.IsNotFound(err) {
			d.serverGone = true
		} else if err != nil || !d.serverGone {
			return false, err
		}
	}
	if ready, err := p.releaseVolumes(ctx, claim, d); !ready || d.disk == "" {
		// While the server's absence is unconfirmed, the next call looks the server up again.
		d.serverGone = ready
		return ready, err
	}
	outcome, err := p.removeDisk(ctx, d.disk, uuid)
	d.serverGone = !outcome.attached
	if outcome.kept != "" {
		warn(ctx, p.recorder, claim, "RootDiskKept", fmt.Sprintf("disk %s is kept for as long as %s; to keep it for good, remove its label %s", d.disk, outcome.kept, v1alpha1.ServerLabelClusterID))
	}
	return err == nil && !outcome.busy, err
}

func (p *Deleter) stepServer(ctx context.Context, uuid string, claim *karpv1.NodeClaim, d *deletion) error {
	server, err := p.observe(ctx, uuid, claim, d)
	if err != nil || d.serverGone {
		return err
	}
	due := func(sent time.Time) bool { return p.clock.Since(sent) > repeatAfter }
	switch server.State {
	case upcloud.ServerStarted:
		if due(d.stopSent) {
			return p.stop(ctx, &server, d)
		}
	case upcloud.ServerStopped:
		if ready, err := p.releaseVolumes(ctx, claim, d); !ready {
			return err
		}
		if due(d.deleteSent) {
			return p.deleteServer(ctx, &server, claim, d)
		}
	case upcloud.ServerError:
		// It is unknown whether UpCloud accepts a stop or a delete in this state, so both are tried at intervals.
		if due(d.stopSent) && due(d.refused) {
			return p.dislodge(ctx, &server, claim, d)
		}
	case upcloud.ServerMaintenance, upcloud.ServerPendingDelete:
	}
	return nil
}

func (p *Deleter) dislodge(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim, d *deletion) error {
	err := p.stop(ctx, server, d)
	if err != nil {
		err = p.deleteServer(ctx, server, claim, d)
	}
	if err == nil || upcloud.IsNotFound(err) || upcloud.KindOf(err).Passing() {
		return err
	}
	d.refused = p.clock.Now()
	p.markStuck(ctx, server.UUID, claim, "the server is in state error, which only UpCloud's support can mend")
	return nil
}

// observe returns the server's state. Absence from a list counts only after UpCloud has accepted the deletion.
func (p *Deleter) observe(ctx context.Context, uuid string, claim *karpv1.NodeClaim, d *deletion) (upcloud.Server, error) {
	// An orphan has no NodeClaim to confirm that it is ours, so its first step uses a fresh lookup, not the list.
	if p.inBulk() && (claim != nil || !d.stopSent.IsZero() || !d.deleteSent.IsZero()) {
		if inventory, err := p.servers.List(ctx, bulkListAge); err == nil {
			server, listed := inventory.Servers[uuid]
			if listed && p.cluster.manages(&server, claim) {
				return server, nil
			}
			if !listed && !d.deleteSent.IsZero() && inventory.Taken.After(d.deleteSent) && d.disk != "" {
				// advance confirms this by checking that the root disk is detached from the server.
				d.serverGone = true
				return server, nil
			}
		}
	}
	return p.servers.Get(ctx, uuid, claim)
}

func (p *Deleter) stop(ctx context.Context, server *upcloud.Server, d *deletion) error {
	if err := p.api.StopServer(ctx, server.UUID); err != nil {
		return err
	}
	d.stopSent = p.clock.Now()
	log.FromContext(ctx).Info("stopping server", "plan", server.Plan, "zone", server.Zone)
	return nil
}

func (p *Deleter) deleteServer(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim, d *deletion) error {
	if !d.diskKnown {
		// Once the server is gone, nothing says which disk was its own.
		details, err := p.servers.Get(ctx, server.UUID, claim)
		if err != nil {
			return err
		}
		if d.disk, err = p.labeler.ownRootDisk(ctx, &details, claim); err != nil {
			return err
		}
		d.diskKnown = true
	}
	if err := p.api.DeleteServer(ctx, server.UUID); err != nil {
		return err
	}
	d.deleteSent = p.clock.Now()
	log.FromContext(ctx).Info("deleted server", "plan", server.Plan, "zone", server.Zone)
	if p.inBulk() {
		return nil
	}
	_, err := p.api.GetServer(ctx, server.UUID)
	return err
}

func (p *Deleter) inBulk() bool { return p.underWay.ItemCount() >= bulkDeletions }

func (p *Deleter) markStuck(ctx context.Context, uuid string, claim *karpv1.NodeClaim, why string) {
	if p.stuck.Add(uuid, true, cache.NoExpiration) == nil {
		metrics.StuckDeletions.Set(float64(p.stuck.ItemCount()))
		warn(ctx, p.recorder, claim, "DeletionStuck", "the server cannot be deleted yet and is still billed: "+why)
	}
}

// Deleted reports whether this process deleted the server in the last two minutes.
func (p *Deleter) Deleted(uuid string) bool {
	_, deleted := p.deleted.Get(uuid)
	return deleted
}

// Remaining returns the recently listed servers that have not been deleted since. It makes no call to UpCloud.
func (p *Deleter) Remaining() []upcloud.Server {
	listed := lo.Values(p.servers.cached(listingLifetime).Servers)
	return lo.Reject(listed, func(server upcloud.Server, _ int) bool { return p.Deleted(server.UUID) })
}

// Deletions maps the UUID of each server that is being deleted to false, and of each recently deleted one to true.
func (p *Deleter) Deletions() map[string]bool {
	return lo.Assign(lo.MapValues(p.underWay.Items(), func(cache.Item, string) bool { return false }),
		lo.MapValues(p.deleted.Items(), func(cache.Item, string) bool { return true }))
}
