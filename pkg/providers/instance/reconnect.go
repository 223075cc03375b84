package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/object"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// drainPatience is how long adoption waits for a Node that is being deleted. It covers a pod's default grace period.
// Karpenter provisions nothing during the wait.
const drainPatience = time.Minute

// reconnect repairs the links that a restore from backup breaks: from a NodeClaim to its NodePool, and to the Node of
// the server that it adopts.
func (p *Adopter) reconnect(ctx context.Context, claim *karpv1.NodeClaim, server *upcloud.Server) error {
	node, err := p.settledNode(ctx, upcloud.ProviderID(server.UUID))
	if err != nil {
		return err
	}
	if node == nil {
		warn(ctx, p.recorder, claim, "NodeMissing", fmt.Sprintf("adopted server %s has no Node; restart its kubelet within 15 minutes, or the server is replaced", server.UUID))
	} else if err := p.reopen(ctx, node, claim); err != nil {
		return fmt.Errorf("taking Node %s back, %w", node.Name, err)
	}
	if err := p.rejoinPool(ctx, claim); err != nil {
		return fmt.Errorf("making the NodePool the owner of the NodeClaim, %w", err)
	}
	return nil
}

// settledNode waits for a Node that is being deleted to go, as core would delete its new claim along with it. One whose
// drain is blocked for longer is returned as it is, and so replaced within its pods' disruption budgets.
func (p *Adopter) settledNode(ctx context.Context, providerID string) (*corev1.Node, error) {
	for deadline := p.clock.Now().Add(drainPatience); ; {
		node, err := NodeWith(ctx, p.kube, providerID)
		if node == nil || node.DeletionTimestamp.IsZero() || !p.clock.Now().Before(deadline) {
			return node, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-p.clock.After(searchInterval):
		}
	}
}

// reopen lifts the cordon that a Node got as an orphan. It also stops core from putting the startup taints back when it
// registers the Node for the second time: they could evict its pods, and whatever removed them may not run again.
func (p *Adopter) reopen(ctx context.Context, stored *corev1.Node, claim *karpv1.NodeClaim) error {
	node := stored.DeepCopy()
	if lo.HasKey(node.Annotations, v1alpha1.AnnotationCordoned) {
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.AnnotationCordoned)
	}
	if len(claim.Spec.StartupTaints) > 0 && node.Labels[karpv1.NodeRegisteredLabelKey] == "true" {
		node.Labels[karpv1.NodeDoNotSyncTaintsLabelKey] = "true"
	}
	return client.IgnoreNotFound(p.kube.Patch(ctx, node, client.MergeFrom(stored)))
}

// rejoinPool puts back the owner reference that a restore drops, so that deleting the NodePool still deletes the claim.
func (p *Adopter) rejoinPool(ctx context.Context, claim *karpv1.NodeClaim) error {
	name, pool := claim.Labels[karpv1.NodePoolLabelKey], &karpv1.NodePool{}
	if name == "" || len(claim.OwnerReferences) > 0 {
		return nil
	}
	if err := p.kube.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil || !pool.DeletionTimestamp.IsZero() {
		return client.IgnoreNotFound(err)
	}
	owned, kind := claim.DeepCopy(), object.GVK(pool)
	owned.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)},
	}
	return p.kube.Patch(ctx, owned, client.MergeFrom(claim))
}

// relabelRootDisk gives an adopted server's root disk the UID of its new claim. It must come before the server's own
// labels change, since their old UID is the only sign that this is still to do.
func (p *Labeler) relabelRootDisk(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim) error {
	former := server.Labels[v1alpha1.ServerLabelNodeClaimUID]
	first, found := lo.Find(server.Disks, func(disk upcloud.AttachedDisk) bool { return disk.Address == rootDiskAddress })
	if !found || former == "" || former == string(claim.UID) {
		return nil
	}
	disk, err := p.api.GetStorage(ctx, first.UUID)
	if err != nil || !p.cluster.marksRootDisk(disk.Labels) || disk.Labels[v1alpha1.ServerLabelNodeClaimUID] != former {
		return err
	}
	return p.api.SetStorageLabels(ctx, disk.UUID, lo.Assign(disk.Labels, p.cluster.identityLabels(claim)))
}
