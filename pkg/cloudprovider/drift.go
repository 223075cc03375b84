package cloudprovider

import (
	"context"
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
)

// GetDriftStatus reports whether the class would now launch a different node. It answers from memory, and whatever is
// unknown counts as unchanged. A reboot cures no drift, so a drifted node is always replaced.
func (c *CloudProvider) GetDriftStatus(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftStatus, error) {
	reason, _, err := c.drift(ctx, claim)
	if err != nil || reason == "" {
		return cloudprovider.NotDrifted, err
	}
	return cloudprovider.DriftStatus{Action: cloudprovider.ReplaceNode, Reason: cloudprovider.DriftReason(reason)}, nil
}

func (c *CloudProvider) drift(ctx context.Context, claim *karpv1.NodeClaim) (reason, message string, err error) {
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

// NameDriftedFields returns a client for Karpenter core's controllers that puts the differing fields in the message of a
// Drifted condition. Core only repeats the reason there, and the reason cannot carry them: it is a label of core's
// metrics, and users match it exactly.
func (c *CloudProvider) NameDriftedFields(kube client.Client) client.Client {
	return &namingClient{Client: kube, cloud: c}
}

type namingClient struct {
	client.Client
	cloud *CloudProvider
}

func (n *namingClient) Status() client.SubResourceWriter {
	return &namingWriter{SubResourceWriter: n.Client.Status(), cloud: n.cloud}
}

type namingWriter struct {
	client.SubResourceWriter
	cloud *CloudProvider
}

func (w *namingWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	claim, ok := object.(*karpv1.NodeClaim)
	// Core resets the message on every pass, so once it has been put back there is mostly nothing left to write.
	if ok && w.name(ctx, claim) && !changesStatus(patch, claim) {
		return nil
	}
	return w.SubResourceWriter.Patch(ctx, object, patch, options...)
}

// name reports whether it has replaced a message of core's.
func (w *namingWriter) name(ctx context.Context, claim *karpv1.NodeClaim) bool {
	for i := range claim.Status.Conditions {
		condition := &claim.Status.Conditions[i]
		if condition.Type != karpv1.ConditionTypeDrifted || condition.Message != condition.Reason {
			continue
		}
		// The stored NodeClaim still has the earlier message, which stands while the verdict is uncertain.
		stored := &karpv1.NodeClaim{}
		if w.cloud.config.Kube.Get(ctx, client.ObjectKeyFromObject(claim), stored) != nil {
			return false
		}
		if reason, message, err := w.cloud.drift(ctx, stored); err == nil && reason == condition.Reason {
			condition.Message = message
			return true
		}
	}
	return false
}

func changesStatus(patch client.Patch, claim *karpv1.NodeClaim) bool {
	var changes struct {
		Status json.RawMessage `json:"status"`
	}
	data, err := patch.Data(claim)
	return err != nil || json.Unmarshal(data, &changes) != nil || changes.Status != nil
}
