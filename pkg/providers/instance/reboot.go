package instance

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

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
