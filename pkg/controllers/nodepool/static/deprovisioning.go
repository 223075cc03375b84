package static

import (
	"context"
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
)

// Deprovisioning lets core shrink a static NodePool only if it really has too many NodeClaims.
//
// Core's own count can include both a node and its replacement for a moment, and core then deletes the replacement or a
// healthy node. The cache is safe to count from, as it shows that a node is disrupted before it shows the replacement.
type Deprovisioning struct {
	// Core must not be registered itself.
	Core  reconcile.ObjectReconciler[*karpv1.NodePool]
	Kube  client.Client
	Cloud cloudprovider.CloudProvider
}

// Name is that of core's controller, so that logs and metrics stay as they are.
func (*Deprovisioning) Name() string { return "static.deprovisioning" }

func (d *Deprovisioning) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	claims := &karpv1.NodeClaimList{}
	if err := d.Kube.List(ctx, claims, nodeclaimutils.ForNodePool(pool.Name), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing NodeClaims, %w", err)
	}
	staying := lo.CountBy(claims.Items, func(claim karpv1.NodeClaim) bool {
		disrupted := claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeDisruptionReason)
		return claim.DeletionTimestamp.IsZero() && !disrupted
	})
	if int64(staying) <= lo.FromPtr(pool.Spec.Replicas) {
		return reconcile.Result{}, nil
	}
	return d.Core.Reconcile(ctx, pool)
}

func (d *Deprovisioning) Register(_ context.Context, m manager.Manager) error {
	return watchStaticPools(m, d.Cloud).Named(d.Name()).Complete(reconcile.AsReconciler(m.GetClient(), d))
}
