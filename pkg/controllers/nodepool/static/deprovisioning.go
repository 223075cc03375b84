package static

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
)

// commandStartTime is how long core's count may be wrong after a node is disrupted. The node is not left out for longer,
// as core never clears the condition of one that is not initialised.
const commandStartTime = time.Minute

// Deprovisioning lets core shrink a static NodePool only if it really has too many NodeClaims.
//
// Core's own count can include both a node and its replacement for a moment, and core then deletes the replacement or a
// healthy node. The cache is safe to count from, as it shows that a node is disrupted before it shows the replacement.
type Deprovisioning struct {
	// Core must not be registered itself.
	Core  reconcile.ObjectReconciler[*karpv1.NodePool]
	Kube  client.Client
	Cloud cloudprovider.CloudProvider
	Clock clock.PassiveClock
}

// Name is that of core's controller, so that logs and metrics stay as they are.
func (*Deprovisioning) Name() string { return "static.deprovisioning" }

func (d *Deprovisioning) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	claims := &karpv1.NodeClaimList{}
	if err := d.Kube.List(ctx, claims, nodeclaimutils.ForNodePool(pool.Name), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing NodeClaims, %w", err)
	}
	staying := lo.CountBy(claims.Items, func(claim karpv1.NodeClaim) bool {
		disrupted := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDisruptionReason)
		justDisrupted := disrupted.IsTrue() && d.Clock.Since(disrupted.LastTransitionTime.Time) < commandStartTime
		return claim.DeletionTimestamp.IsZero() && !justDisrupted
	})
	if int64(staying) <= lo.FromPtr(pool.Spec.Replicas) {
		return reconcile.Result{RequeueAfter: commandStartTime}, nil
	}
	return d.Core.Reconcile(ctx, pool)
}

func (d *Deprovisioning) Register(_ context.Context, m manager.Manager) error {
	return watchStaticPools(m, d.Cloud).Named(d.Name()).Complete(reconcile.AsReconciler(m.GetClient(), d))
}
