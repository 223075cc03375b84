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

// nodeDeletionTimeout is how long adoption waits for a Node that is being deleted. It covers a pod's default grace period.
// Karpenter provisions nothing during the wait.
const nodeDeletionTimeout = time.Minute

// reconnect repairs the links that a restore from backup breaks: from a NodeClaim to its NodePool, and to the Node of
// the server that it adopts.
func (a *Adopter) reconnect(ctx context.Context, claim *karpv1.NodeClaim, server *upcloud.Server) error {
	node, err := a.awaitNodeDeletion(ctx, upcloud.ProviderID(server.UUID))
	if err != nil {
		return err
	}
	if node == nil {
		warn(ctx, a.recorder, claim, "NodeMissing",
			fmt.Sprintf("adopted server %s has no Node; restart its kubelet within 15 minutes, or the server is replaced", server.UUID))
	} else if err := a.uncordon(ctx, node, claim); err != nil {
		return fmt.Errorf("taking Node %s back, %w", node.Name, err)
	}
	if err := a.rejoinPool(ctx, claim); err != nil {
		return fmt.Errorf("making the NodePool the owner of the NodeClaim, %w", err)
	}
	return nil
}

// awaitNodeDeletion waits for a Node that is being deleted to go, as core would delete its new NodeClaim along with it. One whose
// drain is blocked for longer is returned as it is, and so replaced within its pods' disruption budgets.
func (a *Adopter) awaitNodeDeletion(ctx context.Context, providerID string) (node *corev1.Node, err error) {
	err = poll(ctx, a.clock, nodeDeletionTimeout, func() (done bool, err error) {
		node, err = nodeWith(ctx, a.kube, providerID)
		return node == nil || node.DeletionTimestamp.IsZero(), err
	})
	return node, err
}

// uncordon lifts the cordon that a Node got as an orphan. It also stops core from putting the startup taints back when it
// registers the Node for the second time: they could evict its pods, and whatever removed them may not run again.
func (a *Adopter) uncordon(ctx context.Context, stored *corev1.Node, claim *karpv1.NodeClaim) error {
	node := stored.DeepCopy()
	if lo.HasKey(node.Annotations, v1alpha1.AnnotationCordoned) {
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.AnnotationCordoned)
	}
	if len(claim.Spec.StartupTaints) > 0 && node.Labels[karpv1.NodeRegisteredLabelKey] == "true" {
		node.Labels[karpv1.NodeDoNotSyncTaintsLabelKey] = "true"
	}
	return client.IgnoreNotFound(a.kube.Patch(ctx, node, client.MergeFrom(stored)))
}

// rejoinPool puts back the owner reference that a restore drops, so that deleting the NodePool still deletes the NodeClaim.
func (a *Adopter) rejoinPool(ctx context.Context, claim *karpv1.NodeClaim) error {
	name := claim.Labels[karpv1.NodePoolLabelKey]
	if name == "" || len(claim.OwnerReferences) > 0 {
		return nil
	}
	pool := &karpv1.NodePool{}
	if err := a.kube.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil || !pool.DeletionTimestamp.IsZero() {
		return client.IgnoreNotFound(err)
	}
	kind := object.GVK(pool)
	owned := claim.DeepCopy()
	owned.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)},
	}
	return a.kube.Patch(ctx, owned, client.MergeFrom(claim))
}
