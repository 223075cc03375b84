package packing

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

// quotas is the account's quotas, with the cluster whose servers count against them.
type quotas struct {
	account quota.Account
	cluster quota.Cluster
}

func (p *Planner) readQuotas(ctx context.Context, kube client.Reader, market *Market) (quotas, error) {
	claims, nodes, classes := &karpv1.NodeClaimList{}, &corev1.NodeList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{claims, nodes, classes} {
		if err := kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return quotas{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	cluster := quota.Cluster{
		NodeClaims: claims.Items, Nodes: nodes.Items, NodeLimit: p.NodeLimit, UsageOf: market.pricer.QuotaUsage(classes.Items),
	}
	return quotas{account: p.InstanceTypes.Quota.ForPlanning(ctx), cluster: cluster}, nil
}

// room returns what is free of the quotas and of the limit on nodes, once the servers with the given provider IDs are gone.
func (q *quotas) room(gone sets.Set[string]) quota.Room {
	cluster := q.cluster
	cluster.NodeClaims = lo.Reject(cluster.NodeClaims, func(c karpv1.NodeClaim, _ int) bool { return gone.Has(c.Status.ProviderID) })
	cluster.Nodes = lo.Reject(cluster.Nodes, func(node corev1.Node, _ int) bool { return gone.Has(node.Spec.ProviderID) })
	return q.account.Room(cluster)
}

// LeavesReserve reports whether a quarter of each quota would stay free after a purchase.
func (p *Planner) LeavesReserve(ctx context.Context, market *Market, claims []*scheduler.NodeClaim) bool {
	quotas, err := p.readQuotas(ctx, p.Kube, market)
	return err == nil && market.usage(claims).Within(quotas.room(nil).BeyondReserve)
}
