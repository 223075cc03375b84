package provisioning

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// errTakenOver ends core's round before it has recorded or bought anything.
var errTakenOver = errors.New("the planner has taken over this round")

type roundKey struct{}

// round is one call of core's Reconcile.
type round struct {
	// takeOver plans the round, and returns true if core must not carry on with it. It is called at most once.
	takeOver func() bool
}

// Client returns the client that core's provisioner must be built with. Core exports neither its batching window nor a
// hook after it, but its first list of NodePools in a round marks the moment when a batch of pods is ready to schedule.
func Client(kube client.Client) client.Client { return hookedClient{purchase.Client(kube)} }

type hookedClient struct{ client.Client }

func (c hookedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, pools := list.(*karpv1.NodePoolList); pools {
		if r, ok := ctx.Value(roundKey{}).(*round); ok && r.takeOver != nil {
			takeOver := r.takeOver
			if r.takeOver = nil; takeOver() {
				return errTakenOver
			}
		}
	}
	return c.Client.List(ctx, list, options...)
}
