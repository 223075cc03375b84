package live

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// dottedLabel has the form of the keys that the controller must keep for compatibility.
const dottedLabel = "karpenter.sh/live-test"

// first is the server that most questions are put to.
type first struct {
	*creation
	userDataKiB int
}

// askServer creates the first server, and leaves it running. A failure here would be the controller's too.
func (r *run) askServer(ctx context.Context) (*first, error) {
	server, err := r.createFirst(ctx)
	r.askDebt(err)
	if err != nil {
		return nil, err
	}
	r.timed(qCreateTime, server.began, nil)
	r.askWhileCreating(ctx, server.server)

	r.say("Waiting for it to start.")
	err = r.awaitState(ctx, server.creation, upcloud.ServerStarted)
	if r.timed(qBootTime, server.began, err); err != nil {
		return nil, err
	}
	if err := r.askLists(ctx, server.server); err != nil {
		return nil, err
	}
	disk, err := r.client.GetStorage(ctx, server.disk)
	r.observed(qDiskLabels, disk.Labels[runLabel] == r.name, err)
	r.askLabelKeys(ctx, server.server)
	r.askGuest(ctx, server)
	return server, r.askStopped(ctx, server.creation)
}

// askStopped stops the server, copies its disk, and starts it again.
func (r *run) askStopped(ctx context.Context, made *creation) error {
	r.say("Stopping it, copying its disk and starting it again.")
	began, err := r.change(ctx, made, upcloud.ServerStopped, func() error { return r.client.StopServer(ctx, made.server) })
	if r.timed(qStopTime, began, err); err != nil {
		return err
	}
	if err := r.askCopies(ctx, made.disk); err != nil {
		return err
	}
	began, err = r.change(ctx, made, upcloud.ServerStarted, func() error {
		_, err := post[json.RawMessage](ctx, r.raw, "start server", "/server/"+made.server+"/start", json.RawMessage(`{"server":{"start_type":"async"}}`))
		return err
	})
	r.timed(qStartTime, began, err)
	return ctx.Err()
}

// change sends a call and waits for the state that it leads to. It returns the time at which the accepted call was
// sent.
func (r *run) change(ctx context.Context, made *creation, state upcloud.ServerState, send func() error) (began time.Time, err error) {
	if err := r.await(ctx, fmt.Sprintf("the call that leaves the server %s", state), func(context.Context) (bool, error) {
		began = r.Clock.Now()
		if err := send(); !upcloud.AsError(err).Unclear() {
			return true, err
		}
		// The state will tell whether it took effect.
		return true, nil
	}); err != nil {
		return began, err
	}
	return began, r.awaitState(ctx, made, state)
}

// finishServer removes the first server once its bill has been read.
func (r *run) finishServer(ctx context.Context, server *first) error {
	r.askBill(ctx, server.creation)
	if err := ctx.Err(); err != nil {
		return err
	}
	r.say("Stopping and deleting the first server.")
	began := r.Clock.Now()
	err := r.remove(ctx, server.creation)
	r.timed(qRemoveTime, began, err)
	return err
}

func (r *run) askWhileCreating(ctx context.Context, uuid string) {
	_, listed, err := r.listed(ctx, uuid, r.name)
	r.observed(qListed, listed, err)
	try := func(q *question, err error) {
		if err == nil {
			var after upcloud.Server
			if after, err = r.client.GetServer(ctx, uuid); err == nil && after.State != upcloud.ServerMaintenance {
				err = reason("the server started too soon")
			}
		}
		r.accepted(q, err, upcloud.KindWrongState)
	}
	try(qEarlyLabels, r.client.SetServerLabels(ctx, uuid, r.labels()))
	try(qEarlyRules, r.client.SetFirewallRules(ctx, uuid, admitAll))
}

func (r *run) askLabelKeys(ctx context.Context, uuid string) {
	labels := upcloud.Labels{dottedLabel: r.name}
	maps.Copy(labels, r.labels())
	if err := r.client.SetServerLabels(ctx, uuid, labels); err != nil {
		r.accepted(qLabelKeys, err, upcloud.KindInvalid)
		return
	}
	server, err := r.client.GetServer(ctx, uuid)
	r.observed(qLabelKeys, server.Labels[dottedLabel] == r.name, err)
}

func (r *run) askLists(ctx context.Context, uuid string) error {
	var entry upcloud.Server
	if err := r.await(ctx, "the server to be listed", func(ctx context.Context) (listed bool, err error) {
		entry, listed, err = r.listed(ctx, uuid, r.name)
		return listed, err
	}); err != nil {
		return err
	}
	r.observed(qListLabels, entry.Labels[runLabel] == r.name, nil)
	_, unfiltered, err := r.listed(ctx, uuid, "another-value")
	r.observed(qFilter, !unfiltered, err)
	_, listed, err := r.listed(ctx, uuid, strings.ToUpper(r.name))
	if unfiltered {
		err = reason("the filter has no effect")
	}
	r.observed(qFilterCase, listed, err)
	return nil
}

func (r *run) listed(ctx context.Context, uuid, labelValue string) (upcloud.Server, bool, error) {
	servers, err := r.client.ListServers(ctx, runLabel, labelValue)
	server, found := lo.Find(servers, func(s upcloud.Server) bool { return s.UUID == uuid })
	return server, found, err
}

func (r *run) awaitState(ctx context.Context, made *creation, state upcloud.ServerState) error {
	return r.await(ctx, fmt.Sprintf("the server to be %s", state), func(ctx context.Context) (bool, error) {
		server, err := r.client.GetServer(ctx, made.server)
		if err == nil {
			made.adopt(&server)
		}
		return server.State == state, err
	})
}
