package instance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// detachWait is how long a dead server's Node is kept for Kubernetes to begin detaching its volumes. It first has to
// remove the dead node's pods, which it looks for every 20 s.
const detachWait = 50 * time.Second

// UntilCached retries a conflict for three seconds, in which the cache should show the other write.
var UntilCached = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}

// MarkOutOfService taints a Node so that Kubernetes removes its pods and detaches its volumes without waiting for the
// kubelet. The server must not be running, or a volume could be written from two nodes.
func (d *Deleter) MarkOutOfService(ctx context.Context, node *corev1.Node) error {
	taint := corev1.Taint{
		Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute,
		TimeAdded: new(metav1.NewTime(d.clock.Now())),
	}
	err := retry.RetryOnConflict(UntilCached, func() error {
		if err := d.kube.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil {
			return err
		}
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			return nil
		}
		stored := node.DeepCopy()
		node.Spec.Taints = append(node.Spec.Taints, taint)
		return d.kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("tainting Node %s, %w", node.Name, err)
	}
	return nil
}

// KubeletMayLive reports whether Kubernetes has recently heard from a Node's kubelet, be the Node Ready or not.
func KubeletMayLive(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	ready := nodeutils.GetCondition(node, corev1.NodeReady).Status
	return ready == corev1.ConditionTrue || ready == corev1.ConditionFalse
}

// ReleaseVolumes frees the volumes of a server that UpCloud did not find. It reports whether the Node may be removed
// without a drain.
func (d *Deleter) ReleaseVolumes(ctx context.Context, uuid string) (bool, error) {
	if d.Deleted(uuid) {
		return true, nil
	}
	claims := &karpv1.NodeClaimList{}
	if err := d.kube.List(ctx, claims, nodeclaimutils.ForProviderID(upcloud.ProviderID(uuid))); err != nil {
		return false, fmt.Errorf("listing NodeClaims, %w", err)
	}
	if len(claims.Items) == 0 {
		node, err := nodeWith(ctx, d.kube, upcloud.ProviderID(uuid))
		return err == nil && !KubeletMayLive(node), err
	}
	claim := &claims.Items[0]
	if node, err := d.nodeOf(ctx, claim); err != nil || KubeletMayLive(node) {
		return false, err
	}
	state := d.deletionOf(uuid)
	state.Lock()
	defer state.Unlock()
	if !state.confirmedMissing {
		if _, err := d.api.GetServer(ctx, uuid); !upcloud.IsNotFound(err) {
			return false, err
		}
		state.confirmedMissing = true
	}
	return d.releaseVolumes(ctx, claim, state)
}

// releaseVolumes frees the volumes that a dead server's kubelet never unmounted, and reports whether the deletion may
// go on. Kubernetes heeds the taint only while the Node exists, and otherwise keeps the volumes from their pods for six
// minutes.
func (d *Deleter) releaseVolumes(ctx context.Context, claim *karpv1.NodeClaim, state *deletion) (bool, error) {
	node, err := d.nodeOf(ctx, claim)
	if node == nil || len(node.Status.VolumesInUse) == 0 || len(node.Status.VolumesAttached) == 0 {
		return err == nil, err
	}
	if state.tainted.IsZero() {
		// A token for the wrong account makes a running server look gone, so nothing is freed while its kubelet
		// reports.
		if state.serverGone && KubeletMayLive(node) {
			return false, nil
		}
		// A volume that is freed from a running server could be written from two nodes, so the state is read again.
		uuid, _ := upcloud.ParseProviderID(claim.Status.ProviderID)
		server, err := d.api.GetServer(ctx, uuid)
		notRunning := upcloud.IsNotFound(err) || server.State == upcloud.ServerStopped || server.State == upcloud.ServerPendingDelete
		if !notRunning {
			return false, err
		}
		if err := d.MarkOutOfService(ctx, node); err != nil {
			return false, err
		}
		state.tainted = d.clock.Now()
	}
	return d.clock.Since(state.tainted) > detachWait, nil
}

// nodeOf returns a NodeClaim's Node, or nil if it has none or the NodeClaim is nil.
func (d *Deleter) nodeOf(ctx context.Context, claim *karpv1.NodeClaim) (*corev1.Node, error) {
	node := &corev1.Node{}
	if claim == nil || claim.Status.NodeName == "" {
		return nil, nil
	}
	err := d.kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node)
	if err != nil || node.Spec.ProviderID != claim.Status.ProviderID {
		return nil, client.IgnoreNotFound(err)
	}
	return node, nil
}

// VolumeHandleIndex is the index of PersistentVolumes that the client of a Labeler or a Deleter must have.
const VolumeHandleIndex = "spec.csi.volumeHandle"

// VolumeHandle returns a PersistentVolume's value for VolumeHandleIndex.
func VolumeHandle(volume client.Object) []string {
	return []string{strings.ToLower(lo.FromPtr(volume.(*corev1.PersistentVolume).Spec.CSI).VolumeHandle)}
}

// volumeNaming returns the name of a PersistentVolume that is backed by the disk, or "".
func volumeNaming(ctx context.Context, kube client.Reader, uuid string) (string, error) {
	volumes := &corev1.PersistentVolumeList{}
	if err := kube.List(ctx, volumes, client.MatchingFields{VolumeHandleIndex: strings.ToLower(uuid)}); err != nil {
		return "", fmt.Errorf("listing PersistentVolumes, %w", err)
	}
	return lo.FirstOrEmpty(volumes.Items).Name, nil
}

// nodeWith returns the Node that has a provider ID, or nil.
func nodeWith(ctx context.Context, kube client.Reader, providerID string) (*corev1.Node, error) {
	nodes := &corev1.NodeList{}
	if err := kube.List(ctx, nodes, client.MatchingFields{"spec.providerID": providerID}); err != nil {
		return nil, fmt.Errorf("listing Nodes, %w", err)
	}
	return lo.FirstOrEmpty(lo.ToSlicePtr(nodes.Items)), nil
}
