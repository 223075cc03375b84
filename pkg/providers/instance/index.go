package instance

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
