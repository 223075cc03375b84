package instance

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// LabelChange is a change to the labels that come from a class's spec.
type LabelChange struct {
	// Applied were set earlier. Those that are no longer wanted are removed.
	Applied upcloud.Labels
	Wanted  upcloud.Labels
}

// Labelled reports whether a server has the labels that Label would give it.
func (p *servers) Labelled(server *upcloud.Server, claim *karpv1.NodeClaim, change LabelChange) bool {
	return maps.Equal(server.Labels, p.mergeLabels(server, claim, change))
}

// Label gives a claim's server our labels and the class's, and keeps those of other tools. It returns the root disk's
// UUID, or "" if no disk can safely be called ours.
func (p *servers) Label(ctx context.Context, uuid string, claim *karpv1.NodeClaim, change LabelChange) (string, error) {
	// UpCloud replaces the whole set, so it must be read just before.
	server, err := p.Get(ctx, uuid, claim)
	if err != nil {
		return "", err
	}
	if !p.Labelled(&server, claim, change) {
		if err := p.relabelRootDisk(ctx, &server, claim); err != nil {
			return "", err
		}
		if err := p.Client.SetServerLabels(ctx, uuid, p.mergeLabels(&server, claim, change)); err != nil {
			return "", err
		}
		log.FromContext(ctx).Info("labelled server", "server", uuid)
	}
	if disk, recorded := claim.Annotations[v1alpha1.AnnotationRootDisk]; recorded {
		return disk, nil
	}
	return p.ownRootDisk(ctx, &server, claim)
}

// Quarantine marks an orphaned server as not to be deleted. The mark is a label, so that a later leader sees it too.
func (p *servers) Quarantine(ctx context.Context, uuid string) error {
	server, err := p.Get(ctx, uuid, nil)
	if err != nil || IsQuarantined(&server) {
		return err
	}
	return p.Client.SetServerLabels(ctx, uuid, lo.Assign(server.Labels, upcloud.Labels{v1alpha1.ServerLabelHeld: "true"}))
}

// IsQuarantined reports whether Quarantine has marked a server.
func IsQuarantined(server *upcloud.Server) bool {
	return lo.HasKey(server.Labels, v1alpha1.ServerLabelHeld)
}

func (p *servers) mergeLabels(server *upcloud.Server, claim *karpv1.NodeClaim, change LabelChange) upcloud.Labels {
	ours := lo.Assign(change.Wanted, p.Cluster.serverLabels(claim, server.Created))
	if created, ok := server.Labels[v1alpha1.ServerLabelCreatedAt]; ok {
		ours[v1alpha1.ServerLabelCreatedAt] = created
	}
	// Keys that differ only in case would be refused as duplicates.
	replaced := lo.Keyify(lo.Map(lo.Keys(ours, change.Applied), func(key string, _ int) string { return strings.ToLower(key) }))
	// A server that has a claim again is no longer quarantined.
	replaced[v1alpha1.ServerLabelHeld] = struct{}{}
	return lo.Assign(lo.OmitBy(server.Labels, func(key, _ string) bool { return lo.HasKey(replaced, strings.ToLower(key)) }), ours)
}

// ownRootDisk returns the server's root disk, or "". One that an earlier provider made has no labels, and gets ours
// only if it is at the first address, has the title that provider gave, and backs no PersistentVolume.
func (p *servers) ownRootDisk(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim) (string, error) {
	if uuid := p.Cluster.rootDiskOf(server); uuid != "" {
		return uuid, nil
	}
	leave := func(why string) (string, error) {
		p.warn(ctx, claim, "RootDiskNotRecognised", fmt.Sprintf("no disk of server %s will be deleted with it, because %s; delete its root disk by hand afterwards", server.UUID, why))
		return "", nil
	}
	first, found := lo.Find(server.Disks, func(disk upcloud.AttachedDisk) bool { return disk.Address == rootDiskAddress })
	if !found || first.Title != rootDiskTitle(server.Hostname) {
		return leave(fmt.Sprintf("none at %s is titled %s", rootDiskAddress, rootDiskTitle(server.Hostname)))
	}
	// Older answers about a server leave out its disks' labels.
	disk, err := p.Client.GetStorage(ctx, first.UUID)
	if upcloud.IsNotFound(err) {
		// Trusting this answer would leak the disk, and the caller would read a not-found error as the server being
		// gone.
		return "", fmt.Errorf("UpCloud does not find disk %s, although server %s has it", first.UUID, server.UUID)
	}
	if err != nil {
		return "", err
	}
	if p.Cluster.marksRootDisk(disk.Labels) {
		return disk.UUID, nil
	}
	volume, err := p.volumeNaming(ctx, disk.UUID)
	switch {
	case err != nil:
		return "", err
	case volume != "":
		return leave("PersistentVolume " + volume + " names its first disk")
	case claim == nil || lo.HasKey(disk.Labels, v1alpha1.ServerLabelClusterID):
		return leave("its first disk does not carry this cluster's labels")
	}
	if err := p.Client.SetStorageLabels(ctx, disk.UUID, lo.Assign(disk.Labels, p.Cluster.diskLabels(claim, server.Hostname, disk.Created))); err != nil {
		return "", err
	}
	log.FromContext(ctx).Info("labelled root disk", "server", server.UUID, "disk", disk.UUID)
	return disk.UUID, nil
}
