// Package billing keeps on each NodeClaim what its server is billed for, and what that costs now.
package billing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const interval = time.Minute

// Controller writes v1alpha1.AnnotationBilling.
type Controller struct {
	Kube          client.Client
	Servers       *instance.Servers
	InstanceTypes *instancetype.Provider
}

// Reconcile brings a NodeClaim's record up to date with the price list. It calls UpCloud only for a NodeClaim that has
// no record yet, such as one that an earlier release launched.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok || !v1alpha1.IsLive(claim) {
		return reconcile.Result{}, nil
	}
	class, err := nodeclaim.ClassOf(ctx, c.Kube, claim)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("getting the UpCloudNodeClass, %w", err)
	}
	later := reconcile.Result{RequeueAfter: wait.Jitter(interval, 0.1)}
	shape, known := c.InstanceTypes.RunningShape(claim, class)
	if !known {
		return later, nil
	}
	before, recorded := instancetype.RecordedBilling(claim)
	if !recorded {
		server, err := c.Servers.Get(ctx, uuid, claim)
		// Other controllers report and handle these.
		if upcloud.IsNotFound(err) || upcloud.KindOf(err).Temporary() || errors.Is(err, instance.ErrForeign) {
			return later, nil
		}
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("getting the server, %w", err)
		}
		shape.Node = shape.WithSize(server.Size)
	}
	now := c.InstanceTypes.Billing(shape.Node)
	// A server that has left the price list keeps its last price.
	if recorded && (now == before || now.Hourly == 0) {
		return later, nil
	}
	err = nodeclaim.Annotate(ctx, c.Kube, claim, map[string]string{v1alpha1.AnnotationBilling: now.String()})
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("recording the price, %w", err)
	}
	return later, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return nodeclaim.Register(m, "nodeclaim.billing", 2, c, nodeclaim.ClassEdits)
}
