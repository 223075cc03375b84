package instance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patrickmn/go-cache"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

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
	account
	onDeleted func()

	// underWay, stuck and deleted are by server UUID. A stuck deletion is also under way.
	underWay, stuck, deleted *cache.Cache
	// rootDisks maps a NodeClaim's UID to its root disk's UUID, so that a copy with the same labels is not mistaken for
	// that disk.
	rootDisks *cache.Cache
}

// NewDeleter returns a Deleter. It calls onDeleted after each deletion.
func NewDeleter(servers *Servers, onDeleted func()) *Deleter {
	d := &Deleter{
		account: servers.account, onDeleted: onDeleted,
		underWay: cache.New(10*time.Minute, 0), stuck: cache.New(cache.NoExpiration, 0),
		// A server that was wrongly thought gone is collected as an orphan after this.
		deleted: cache.New(2*time.Minute, 0), rootDisks: cache.New(24*time.Hour, 0),
	}
	d.underWay.OnEvicted(func(uuid string, _ any) {
		d.stuck.Delete(uuid)
		metrics.StuckDeletions.Set(float64(d.stuck.ItemCount()))
	})
	return d
}

// deletion is the progress of one server's deletion. It only saves calls to UpCloud, so it is safe to lose in a
// restart.
type deletion struct {
	sync.Mutex
	began, stopSent, deleteSent time.Time
	// refused is when UpCloud last refused both to stop and to delete a server in state error.
	refused time.Time
	// tainted is when the Node was marked out of service.
	tainted time.Time
	// disk is the root disk's UUID, or "" for none, once diskKnown.
	disk       string
	diskKnown  bool
	serverGone bool
	// confirmedMissing means that ReleaseVolumes looked the server up, and UpCloud did not find it.
	confirmedMissing bool
}

// Delete takes the next steps that need no waiting towards removing a server and its root disk, and reports whether
// both are gone. The NodeClaim is nil for an orphan. A server that is not this cluster's gives ErrForeign.
func (d *Deleter) Delete(ctx context.Context, uuid string, claim *karpv1.NodeClaim) (bool, error) {
	if d.Deleted(uuid) {
		return true, nil
	}
	state := d.deletionOf(uuid)
	state.Lock()
	defer state.Unlock()
	if d.Deleted(uuid) {
		d.underWay.Delete(uuid)
		return true, nil
	}
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("server", uuid))
	if disk := lo.FromPtr(claim).Annotations[v1alpha1.AnnotationRootDisk]; disk != "" {
		state.disk, state.diskKnown = disk, true
	}
	done, err := d.advance(ctx, uuid, claim, state)
	kind := upcloud.KindOf(err)
	switch {
	case done:
		d.deleted.SetDefault(uuid, true)
		d.underWay.Delete(uuid)
		d.onDeleted()
	case errors.Is(err, errOtherIdentity):
		// Reporting the deletion as done would remove the NodeClaim and leak its server.
		d.markStuck(ctx, uuid, claim, fmt.Sprintf("it has another cluster identity; set settings.clusterIdentity to its label %s, "+
			"or remove the NodeClaim's finalizer to leave it", v1alpha1.ServerLabelClusterID))
		return false, nil
	case errors.Is(err, ErrForeign):
		d.underWay.Delete(uuid)
	case kind != "" && !kind.Temporary() && kind != upcloud.KindWrongState:
		d.markStuck(ctx, uuid, claim, fmt.Sprintf("%s; %s", err, kind.Advice()))
	case d.clock.Since(state.began) > stuckAfter:
		d.markStuck(ctx, uuid, claim,
			fmt.Sprintf("it has taken over %s; look at the server and its disk in UpCloud's control panel", stuckAfter))
	}
	if kind == upcloud.KindWrongState {
		return false, nil
	}
	return done, err
}

func (d *Deleter) deletionOf(uuid string) *deletion {
	fresh := &deletion{began: d.clock.Now()}
	_ = d.underWay.Add(uuid, fresh, cache.DefaultExpiration) // keeps one that is under way
	stored, _ := d.underWay.Get(uuid)
	state, ok := stored.(*deletion)
	if !ok {
		state = fresh
	}
	d.underWay.SetDefault(uuid, state)
	return state
}

// advance takes the next steps of a deletion. It does not trust a single "not found" for the server: the root disk must
// also show that it is detached or, if no root disk is known, a second lookup must agree.
func (d *Deleter) advance(ctx context.Context, uuid string, claim *karpv1.NodeClaim, state *deletion) (bool, error) {
	if !state.serverGone {
		err := d.stepServer(ctx, uuid, claim, state)
		if upcloud.IsNotFound(err) && state.disk == "" && state.deleteSent.IsZero() {
			_, err = d.api.GetServer(ctx, uuid)
		}
		if upcloud.IsNotFound(err) {
			state.serverGone = true
		} else if err != nil || !state.serverGone {
			return false, err
		}
	}
	if ready, err := d.releaseVolumes(ctx, claim, state); !ready || state.disk == "" {
		// While the server's absence is unconfirmed, the next call looks the server up again.
		state.serverGone = ready
		return ready, err
	}
	outcome, err := d.removeDisk(ctx, state.disk, uuid)
	state.serverGone = !outcome.attached
	if outcome.kept != "" {
		d.warn(ctx, claim, "RootDiskKept", fmt.Sprintf(
			"disk %s is kept for as long as %s; to keep it for good, remove its label %s",
			state.disk, outcome.kept, v1alpha1.ServerLabelClusterID))
	}
	return err == nil && !outcome.busy, err
}

func (d *Deleter) stepServer(ctx context.Context, uuid string, claim *karpv1.NodeClaim, state *deletion) error {
	server, err := d.observe(ctx, uuid, claim, state)
	if err != nil || state.serverGone {
		return err
	}
	due := func(sent time.Time) bool { return d.clock.Since(sent) > repeatAfter }
	switch server.State {
	case upcloud.ServerStarted:
		if due(state.stopSent) {
			return d.stop(ctx, &server, state)
		}
	case upcloud.ServerStopped:
		if ready, err := d.releaseVolumes(ctx, claim, state); !ready {
			return err
		}
		if due(state.deleteSent) {
			return d.deleteServer(ctx, &server, claim, state)
		}
	case upcloud.ServerError:
		// It is unknown whether UpCloud accepts a stop or a delete in this state, so both are tried at intervals.
		if due(state.stopSent) && due(state.refused) {
			return d.stopOrDelete(ctx, &server, claim, state)
		}
	case upcloud.ServerMaintenance, upcloud.ServerPendingDelete:
	}
	return nil
}

func (d *Deleter) stopOrDelete(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim, state *deletion) error {
	err := d.stop(ctx, server, state)
	if err != nil {
		err = d.deleteServer(ctx, server, claim, state)
	}
	if err == nil || upcloud.IsNotFound(err) || upcloud.KindOf(err).Temporary() {
		return err
	}
	state.refused = d.clock.Now()
	d.markStuck(ctx, server.UUID, claim, "the server is in state error, which only UpCloud's support can mend")
	return nil
}

// observe returns the server's state. Absence from a list counts only after UpCloud has accepted the deletion.
func (d *Deleter) observe(ctx context.Context, uuid string, claim *karpv1.NodeClaim, state *deletion) (upcloud.Server, error) {
	// An orphan has no NodeClaim to confirm that it is ours, so its first step uses a fresh lookup, not the list.
	knownOurs := claim != nil || !state.stopSent.IsZero() || !state.deleteSent.IsZero()
	if d.inBulk() && knownOurs {
		if inventory, err := d.servers.List(ctx, bulkListAge); err == nil {
			server, listed := inventory.Servers[uuid]
			if listed && d.cluster.manages(&server, claim) {
				return server, nil
			}
			listedAfterDelete := !state.deleteSent.IsZero() && inventory.Taken.After(state.deleteSent)
			if !listed && listedAfterDelete && state.disk != "" {
				// advance confirms this by checking that the root disk is detached from the server.
				state.serverGone = true
				return server, nil
			}
		}
	}
	return d.servers.Get(ctx, uuid, claim)
}

func (d *Deleter) stop(ctx context.Context, server *upcloud.Server, state *deletion) error {
	if err := d.api.StopServer(ctx, server.UUID); err != nil {
		return err
	}
	state.stopSent = d.clock.Now()
	log.FromContext(ctx).Info("stopping server", "plan", server.Plan, "zone", server.Zone)
	return nil
}

func (d *Deleter) deleteServer(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim, state *deletion) error {
	if !state.diskKnown {
		// Once the server is gone, nothing says which disk was its own.
		details, err := d.servers.Get(ctx, server.UUID, claim)
		if err != nil {
			return err
		}
		if state.disk, err = d.ownRootDisk(ctx, &details, claim); err != nil {
			return err
		}
		state.diskKnown = true
	}
	if err := d.api.DeleteServer(ctx, server.UUID); err != nil {
		return err
	}
	state.deleteSent = d.clock.Now()
	log.FromContext(ctx).Info("deleted server", "plan", server.Plan, "zone", server.Zone)
	if d.inBulk() {
		return nil
	}
	// If the server is gone at once, the not-found error lets this same call go on to the disk.
	_, err := d.api.GetServer(ctx, server.UUID)
	return err
}

func (d *Deleter) inBulk() bool { return d.underWay.ItemCount() >= bulkDeletions }

func (d *Deleter) markStuck(ctx context.Context, uuid string, claim *karpv1.NodeClaim, why string) {
	if d.stuck.Add(uuid, true, cache.NoExpiration) == nil {
		metrics.StuckDeletions.Set(float64(d.stuck.ItemCount()))
		d.warn(ctx, claim, "DeletionStuck", "the server cannot be deleted yet and is still billed: "+why)
	}
}

// Deleted reports whether this process deleted the server in the last two minutes.
func (d *Deleter) Deleted(uuid string) bool {
	_, deleted := d.deleted.Get(uuid)
	return deleted
}

// Remaining returns the recently listed servers that have not been deleted since. It makes no call to UpCloud.
func (d *Deleter) Remaining() []upcloud.Server {
	listed := lo.Values(d.servers.cached(listingLifetime).Servers)
	return lo.Reject(listed, func(server upcloud.Server, _ int) bool { return d.Deleted(server.UUID) })
}

// Deletions maps the UUID of each server that is being deleted to false, and of each recently deleted one to true.
func (d *Deleter) Deletions() map[string]bool {
	// Every lifecycle pass calls this, so the caches need no goroutines of their own to drop old entries.
	d.underWay.DeleteExpired()
	d.deleted.DeleteExpired()
	d.rootDisks.DeleteExpired()
	deletions := lo.MapValues(d.underWay.Items(), func(cache.Item, string) bool { return false })
	for uuid := range d.deleted.Items() {
		deletions[uuid] = true
	}
	return deletions
}
