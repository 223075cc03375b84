// Package renewal approves the client certificates that UKS nodes ask for.
package renewal

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
)

const (
	renewalInterval = 10 * time.Second
	// joinInterval applies while a new node may be waiting for its first certificate.
	joinInterval = time.Second
)

// Controller polls, because a watch would need access to signing requests in every mode.
type Controller struct {
	Kube  client.Client
	Joins *join.Provider
}

// Reconcile approves the requests of every launched NodeClaim's node.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	classes := &v1alpha1.UpCloudNodeClassList{}
	if err := c.Kube.List(ctx, classes, client.UnsafeDisableDeepCopy); err != nil {
		return reconciler.Result{}, fmt.Errorf("listing NodeClasses: %w", err)
	}
	prefixes := map[string]string{}
	for i := range classes.Items {
		if class := &classes.Items[i]; class.Spec.UKS() != nil {
			prefixes[class.Name] = class.Spec.HostnamePrefix
		}
	}
	claims := &karpv1.NodeClaimList{}
	if len(prefixes) > 0 {
		if err := c.Kube.List(ctx, claims, client.UnsafeDisableDeepCopy); err != nil {
			return reconciler.Result{}, fmt.Errorf("listing NodeClaims: %w", err)
		}
	}
	var nodeNames []string
	interval := renewalInterval
	for i := range claims.Items {
		// A kubelet does not register until it has its own certificate, so a launched NodeClaim counts too.
		claim := &claims.Items[i]
		if !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) || claim.Status.ProviderID == "" {
			continue
		}
		if prefix, uks := prefixes[claim.Spec.NodeClassRef.Name]; uks {
			nodeNames = append(nodeNames, instance.NodeName(prefix, claim))
			if claim.Status.NodeName == "" && claim.DeletionTimestamp.IsZero() {
				interval = joinInterval
			}
		}
	}
	if err := c.Joins.ApproveRenewals(ctx, nodeNames); err != nil {
		return reconciler.Result{}, fmt.Errorf("approving certificate renewals: %w", err)
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named("nodeclaim.renewal").
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
