// Package interruption has a controller that runs the part of the lifecycle controller that replaces or parks the nodes
// whose servers stop, fail or vanish.
//
// Deprecated: the operator runs the whole of that controller, and this remains for programs that register it.
package interruption

import (
	"context"

	"github.com/awslabs/operatorpkg/reconciler"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/fate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/lifecycle"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Config sets up a Controller.
type Config struct {
	Kube         client.Client
	Recorder     events.Recorder
	Clock        clock.Clock
	Client       *upcloud.Client
	Instances    *instance.Provider
	Availability *instancetype.Availability
}

// Controller polls the servers of all NodeClaims with one list.
type Controller struct {
	Config
	engine *lifecycle.Controller
	live   client.Reader
}

// NewController returns a Controller.
func NewController(config Config) *Controller {
	return &Controller{Config: config, live: config.Kube}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "nodeclaim.interruption" }

// Reconcile makes one poll.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if c.engine == nil {
		c.engine = lifecycle.NewController(lifecycle.Config{
			Kube: c.Kube, Live: c.live, Recorder: c.Recorder, Clock: c.Clock, Client: c.Client, Instances: c.Instances, Availability: c.Availability,
			Only: fate.Interruption,
		}, fate.Policy{})
	}
	return c.engine.Reconcile(ctx)
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	c.live = m.GetAPIReader()
	return lifecycle.Register(m, c.Name(), c)
}
