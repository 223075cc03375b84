package cloudprovider

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
)

// GetDriftStatus reports whether the class would now launch a different node. It answers from memory, and whatever is
// unknown counts as unchanged. A reboot cures no drift, so a drifted node is always replaced.
func (c *CloudProvider) GetDriftStatus(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftStatus, error) {
	reason, _, err := c.Drift(ctx, claim)
	if err != nil || reason == "" {
		return cloudprovider.NotDrifted, err
	}
	return cloudprovider.DriftStatus{Action: cloudprovider.ReplaceNode, Reason: cloudprovider.DriftReason(reason)}, nil
}

// Drift returns the reason and the message for a NodeClaim's Drifted condition. Both are empty if it has not drifted.
func (c *CloudProvider) Drift(ctx context.Context, claim *karpv1.NodeClaim) (reason, message string, err error) {
	class, err := c.nodeClass(ctx, claim.Spec.NodeClassRef)
	if err != nil {
		return "", "", client.IgnoreNotFound(err)
	}
	reason, message = c.driftNode(class, claim).Verdict(c.config.ClusterZone)
	return reason, message, nil
}

func (c *CloudProvider) driftNode(class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim) *drift.Node {
	return drift.NodeOf(class, claim, c.config.InstanceTypes, c.config.Joins)
}
