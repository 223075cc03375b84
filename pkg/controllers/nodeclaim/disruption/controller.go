// Package disruption sets the Drifted and Consolidatable conditions of NodeClaims.
package disruption

import (
	"context"

	"github.com/awslabs/operatorpkg/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	controllerutils "sigs.k8s.io/karpenter/pkg/utils/controller"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
)

// Controller lets Karpenter core decide the conditions, and then names the differing fields in the Drifted condition's
// message. Core only repeats the reason there. The reason cannot carry the fields, since it is a label of core's
// metrics and users match it exactly.
type Controller struct {
	core  reconcile.ObjectReconciler[*karpv1.NodeClaim]
	kube  client.Client
	cloud *cloudprovider.CloudProvider
}

// NewController takes core's controller for these conditions, which must not be registered itself.
func NewController(core reconcile.ObjectReconciler[*karpv1.NodeClaim], kube client.Client, cloud *cloudprovider.CloudProvider) *Controller {
	return &Controller{core: core, kube: kube, cloud: cloud}
}

// Name is that of core's controller, so that logs and metrics stay as they are.
func (*Controller) Name() string { return "nodeclaim.disruption" }

// Reconcile writes only what has changed.
func (c *Controller) Reconcile(ctx context.Context, stored *karpv1.NodeClaim) (reconcile.Result, error) {
	// Core gets a copy with its own message. It would take ours for a change, and overwrite it in every pass.
	claim := stored.DeepCopy()
	if condition := drifted(claim); condition != nil {
		condition.Message = condition.Reason
	}
	result, err := c.core.Reconcile(ctx, claim)
	if err != nil || drifted(claim) == nil {
		return result, err
	}
	// The stored NodeClaim has the earlier message, which stands while a lookup fails.
	reason, message, err := c.cloud.Drift(ctx, stored)
	if err != nil {
		return reconcile.Result{}, err
	}
	if claim.ResourceVersion == stored.ResourceVersion {
		// Core wrote nothing.
		claim = stored
	}
	err = c.setMessage(ctx, claim, reason, message)
	// After a conflict, the change that caused it starts another pass.
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	return result, nil
}

func (c *Controller) setMessage(ctx context.Context, stored *karpv1.NodeClaim, reason, message string) error {
	claim := stored.DeepCopy()
	condition := drifted(claim)
	if condition == nil || condition.Reason != reason || condition.Message == message {
		return nil
	}
	condition.Message = message
	return c.kube.Status().Patch(ctx, claim, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// drifted returns a pointer into the NodeClaim, or nil.
func drifted(claim *karpv1.NodeClaim) *status.Condition {
	for i := range claim.Status.Conditions {
		if claim.Status.Conditions[i].Type == karpv1.ConditionTypeDrifted {
			return &claim.Status.Conditions[i]
		}
	}
	return nil
}

func (c *Controller) Register(ctx context.Context, m manager.Manager) error {
	workers := controllerutils.LinearScaleReconciles(controllerutils.CPUCount(ctx), 10, 1000)
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		For(&karpv1.NodeClaim{}, builder.WithPredicates(nodeclaimutils.IsManagedPredicateFuncs(c.cloud))).
		Watches(&karpv1.NodePool{}, nodeclaimutils.NodePoolEventHandler(c.kube, c.cloud)).
		Watches(&v1alpha1.UpCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(c.kube)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}
