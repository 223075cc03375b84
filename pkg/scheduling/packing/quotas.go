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

// readQuotas reads the account's quotas, and the servers of the cluster that count against them.
func (s *Snapshot) readQuotas(ctx context.Context, p *Planner) error {
	claims, nodes, classes := &karpv1.NodeClaimList{}, &corev1.NodeList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{claims, nodes, classes} {
		if err := s.objects.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing %T, %w", list, err)
		}
	}
	s.account = p.InstanceTypes.Quota.ForPlanning(ctx)
	s.servers = quota.Cluster{
		NodeClaims: claims.Items, Nodes: nodes.Items, NodeLimit: p.NodeLimit, UsageOf: s.market.pricer.QuotaUsage(classes.Items),
	}
	return nil
}

// quotaRoom returns what is free of the quotas and of the limit on nodes, once the servers with these provider IDs are gone.
func (s *Snapshot) quotaRoom(gone sets.Set[string]) quota.Room {
	cluster := s.servers
	cluster.NodeClaims = lo.Reject(cluster.NodeClaims, func(c karpv1.NodeClaim, _ int) bool { return gone.Has(c.Status.ProviderID) })
	cluster.Nodes = lo.Reject(cluster.Nodes, func(node corev1.Node, _ int) bool { return gone.Has(node.Spec.ProviderID) })
	return s.account.Room(cluster)
}

// LeavesReserve reports whether a quarter of each quota would stay free after a purchase.
func (s *Snapshot) LeavesReserve(claims []*scheduler.NodeClaim) bool {
	return s.market.usage(claims).Within(s.quotaRoom(nil).BeyondReserve)
}
