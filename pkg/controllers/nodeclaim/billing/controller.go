// Package billing keeps on each NodeClaim what its server is billed for, and what that costs now.
package billing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const interval = time.Minute

// Controller writes v1alpha1.AnnotationBilling.
type Controller struct {
	kube          client.Client
	servers       *instance.Servers
	instanceTypes *instancetype.Provider
}

// NewController returns a Controller.
func NewController(kube client.Client, servers *instance.Servers, instanceTypes *instancetype.Provider) *Controller {
	return &Controller{kube: kube, servers: servers, instanceTypes: instanceTypes}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "nodeclaim.billing" }

// Reconcile brings a NodeClaim's record up to date with the price list. It calls UpCloud only for a NodeClaim that has
// no record yet, such as one that an earlier release launched.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok || !v1alpha1.IsLive(claim) {
		return reconcile.Result{}, nil
	}
	class := &v1alpha1.UpCloudNodeClass{}
	if err := c.kube.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("getting the UpCloudNodeClass, %w", err)
	}
	later := reconcile.Result{RequeueAfter: wait.Jitter(interval, 0.1)}
	shape, known := c.instanceTypes.RunningShape(claim, class)
	if !known {
		return later, nil
	}
	before, recorded := instancetype.RecordedBilling(claim)
	if !recorded {
		server, err := c.servers.Get(ctx, uuid, claim)
		// Other controllers report and handle these.
		if upcloud.IsNotFound(err) || upcloud.KindOf(err).Temporary() || errors.Is(err, instance.ErrForeign) {
			return later, nil
		}
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("getting the server, %w", err)
		}
		shape.Node = shape.WithSize(server.Size)
	}
	now := c.instanceTypes.Billing(shape.Node)
	// A server that has left the price list keeps its last price.
	if recorded && (now == before || now.Hourly == 0) {
		return later, nil
	}
	stored := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationBilling, now.String())
	if err := c.kube.Patch(ctx, claim, client.MergeFrom(stored)); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("recording the price, %w", err)
	}
	return later, nil
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodeClaim{}).
		WithOptions(controller.Options{RateLimiter: reasonable.RateLimiter(), MaxConcurrentReconciles: 2}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
