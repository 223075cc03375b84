package packing

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
)

// room returns what is free of the account's quotas and of the limit on nodes.
func (p *Planner) room(ctx context.Context) (quota.Room, error) {
	account := p.InstanceTypes.Quota.ForPlanning(ctx)
	claims, nodes, classes := &karpv1.NodeClaimList{}, &corev1.NodeList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{claims, nodes, classes} {
		if err := p.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return quota.Room{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	return account.Room(quota.Cluster{
		NodeClaims: claims.Items, Nodes: nodes.Items, NodeLimit: p.NodeLimit, UsageOf: p.InstanceTypes.QuotaUsage(classes.Items),
	}), nil
}
