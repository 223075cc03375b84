package provisioning

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	// longestWait keeps one slow or broken server from holding up the rest of its purchase.
	longestWait = time.Minute
	// bindingTime is how long kube-scheduler gets to fill a node that has just initialised. It allows for a condition's
	// time being rounded down to whole seconds.
	bindingTime = 3 * time.Second
)

// OpeningOrder delays the registration of a purchase's large nodes until its small ones have taken their pods.
// kube-scheduler does not follow the plan, and would fill a large node with small pods before the pod that needs it.
type OpeningOrder struct {
	kube  client.Client
	clock clock.PassiveClock
}

var _ cloudprovider.NodeLifecycleHook = (*OpeningOrder)(nil)

// NewOpeningOrder returns a registration hook for core.
func NewOpeningOrder(kube client.Client, clk clock.PassiveClock) *OpeningOrder {
	return &OpeningOrder{kube: kube, clock: clk}
}

// Name appears in the NodeClaim's Registered condition while it waits.
func (*OpeningOrder) Name() string { return "packing.opening-order" }

// Registered asks core to try again while the NodeClaim should wait.
func (o *OpeningOrder) Registered(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.NodeLifecycleHookResult, error) {
	var result cloudprovider.NodeLifecycleHookResult
	batch := claim.Annotations[v1alpha1.AnnotationOpensAfter]
	if batch == "" {
		return result, nil
	}
	nodes, err := nodeclaimutils.AllNodesForNodeClaim(ctx, o.kube, claim)
	if err != nil {
		return result, err
	}
	for _, node := range nodes {
		// A firewall delay holds back the small nodes too, so the wait begins when it ends.
		waitingSince := lo.Latest(node.CreationTimestamp.Time, v1alpha1.FirewallSettles(claim))
		if o.clock.Since(waitingSince) > longestWait {
			return result, nil
		}
	}
	claims := &karpv1.NodeClaimList{}
	if err := o.kube.List(ctx, claims, client.UnsafeDisableDeepCopy); err != nil {
		return result, fmt.Errorf("listing NodeClaims, %w", err)
	}
	for _, other := range lo.ToSlicePtr(claims.Items) {
		opensFirst := other.Annotations[v1alpha1.AnnotationOpensFirst] == batch && other.DeletionTimestamp.IsZero()
		if opensFirst && !o.filled(other) {
			result.RequeueAfter = time.Second
		}
	}
	return result, nil
}

func (o *OpeningOrder) filled(claim *karpv1.NodeClaim) bool {
	initialized := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeInitialized)
	return initialized.IsTrue() && o.clock.Since(initialized.LastTransitionTime.Time) >= bindingTime
}
