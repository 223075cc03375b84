package provisioning

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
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
	// A firewall delay holds back the small nodes too, so the wait begins when it ends.
	if err != nil || slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		return o.clock.Since(lo.Latest(node.CreationTimestamp.Time, v1alpha1.FirewallSettles(claim))) > longestWait
	}) {
		return result, err
	}
	claims := &karpv1.NodeClaimList{}
	if err := o.kube.List(ctx, claims, client.UnsafeDisableDeepCopy); err != nil {
		return result, fmt.Errorf("listing NodeClaims, %w", err)
	}
	for i := range claims.Items {
		if other := &claims.Items[i]; other.Annotations[v1alpha1.AnnotationOpensFirst] == batch && other.DeletionTimestamp.IsZero() && !o.filled(other) {
			result.RequeueAfter = time.Second
		}
	}
	return result, nil
}

func (o *OpeningOrder) filled(claim *karpv1.NodeClaim) bool {
	initialized := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeInitialized)
	return initialized.IsTrue() && o.clock.Since(initialized.LastTransitionTime.Time) >= bindingTime
}
