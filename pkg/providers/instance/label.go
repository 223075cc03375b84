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

// Labeler keeps the labels of servers and root disks.
type Labeler struct{ account }

func NewLabeler(servers *Servers) *Labeler { return &Labeler{servers.account} }

// LabelChange is a change to the labels that come from a class's spec.
type LabelChange struct {
	// Applied were set earlier. Those that are no longer wanted are removed.
	Applied upcloud.Labels
	Wanted  upcloud.Labels
}

// Labelled reports whether a server has the labels that Label would give it.
func (l *Labeler) Labelled(server *upcloud.Server, claim *karpv1.NodeClaim, change LabelChange) bool {
	return maps.Equal(server.Labels, l.mergeLabels(server, claim, change))
}

// Label gives a NodeClaim's server our labels and the class's, and keeps those of other tools. It returns the root disk's
// UUID, or "" if no disk can safely be called ours.
func (l *Labeler) Label(ctx context.Context, uuid string, claim *karpv1.NodeClaim, change LabelChange) (string, error) {
	// UpCloud replaces the whole set, so it must be read just before.
	server, err := l.servers.Get(ctx, uuid, claim)
	if err != nil {
		return "", err
	}
	if !l.Labelled(&server, claim, change) {
		if err := l.relabelRootDisk(ctx, &server, claim); err != nil {
			return "", err
		}
		if err := l.api.SetServerLabels(ctx, uuid, l.mergeLabels(&server, claim, change)); err != nil {
			return "", err
		}
		log.FromContext(ctx).Info("labelled server", "server", uuid)
	}
	if disk, recorded := claim.Annotations[v1alpha1.AnnotationRootDisk]; recorded {
		return disk, nil
	}
	return l.ownRootDisk(ctx, &server, claim)
}

// Quarantine marks an orphaned server as not to be deleted. The mark is a label, so that a later leader sees it too.
func (l *Labeler) Quarantine(ctx context.Context, uuid string) error {
	server, err := l.servers.Get(ctx, uuid, nil)
	if err != nil || IsQuarantined(&server) {
		return err
	}
	return l.api.SetServerLabels(ctx, uuid, lo.Assign(server.Labels, upcloud.Labels{v1alpha1.ServerLabelHeld: "true"}))
}

// IsQuarantined reports whether Quarantine has marked a server.
func IsQuarantined(server *upcloud.Server) bool {
	return lo.HasKey(server.Labels, v1alpha1.ServerLabelHeld)
}

func (l *Labeler) mergeLabels(server *upcloud.Server, claim *karpv1.NodeClaim, change LabelChange) upcloud.Labels {
	ours := lo.Assign(change.Wanted, l.cluster.serverLabels(claim, server.Created))
	if created, ok := server.Labels[v1alpha1.ServerLabelCreatedAt]; ok {
		ours[v1alpha1.ServerLabelCreatedAt] = created
	}
	// Keys that differ only in case would be refused as duplicates.
	replaced := lo.Keyify(lo.Map(lo.Keys(ours, change.Applied), func(key string, _ int) string { return strings.ToLower(key) }))
	// A server that has a NodeClaim again is no longer quarantined.
	replaced[v1alpha1.ServerLabelHeld] = struct{}{}
	others := lo.OmitBy(server.Labels, func(key, _ string) bool { return lo.HasKey(replaced, strings.ToLower(key)) })
	return lo.Assign(others, ours)
}

// ownRootDisk returns the server's root disk, or "". One that an earlier provider made has no labels, and gets ours
// only if it is at the first address, has the title that provider gave, and backs no PersistentVolume.
func (a *account) ownRootDisk(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim) (string, error) {
	if uuid := a.cluster.rootDiskOf(server); uuid != "" {
		return uuid, nil
	}
	leave := func(why string) (string, error) {
		a.warn(ctx, claim, "RootDiskNotRecognised", fmt.Sprintf(
			"no disk of server %s will be deleted with it, because %s; delete its root disk by hand afterwards",
			server.UUID, why))
		return "", nil
	}
	first, found := firstDisk(server)
	if !found || first.Title != rootDiskTitle(server.Hostname) {
		return leave(fmt.Sprintf("none at %s is titled %s", upcloud.RootDiskAddress, rootDiskTitle(server.Hostname)))
	}
	// Older answers about a server leave out its disks' labels.
	disk, err := a.api.GetStorage(ctx, first.UUID)
	if upcloud.IsNotFound(err) {
		// Trusting this answer would leak the disk, and the caller would read a not-found error as the server being
		// gone.
		return "", fmt.Errorf("UpCloud does not find disk %s, although server %s has it", first.UUID, server.UUID)
	}
	if err != nil {
		return "", err
	}
	if a.cluster.marksRootDisk(disk.Labels) {
		return disk.UUID, nil
	}
	volume, err := volumeNaming(ctx, a.kube, disk.UUID)
	switch {
	case err != nil:
		return "", err
	case volume != "":
		return leave("PersistentVolume " + volume + " names its first disk")
	case claim == nil || lo.HasKey(disk.Labels, v1alpha1.ServerLabelClusterID):
		return leave("its first disk does not carry this cluster's labels")
	}
	labels := lo.Assign(disk.Labels, a.cluster.diskLabels(claim, server.Hostname, disk.Created))
	if err := a.api.SetStorageLabels(ctx, disk.UUID, labels); err != nil {
		return "", err
	}
	log.FromContext(ctx).Info("labelled root disk", "server", server.UUID, "disk", disk.UUID)
	return disk.UUID, nil
}

// relabelRootDisk gives an adopted server's root disk the UID of its new NodeClaim. It must come before the server's own
// labels change, since their old UID is the only sign that this is still to do.
func (l *Labeler) relabelRootDisk(ctx context.Context, server *upcloud.Server, claim *karpv1.NodeClaim) error {
	former := server.Labels[v1alpha1.ServerLabelNodeClaimUID]
	first, found := firstDisk(server)
	if !found || former == "" || former == string(claim.UID) {
		return nil
	}
	disk, err := l.api.GetStorage(ctx, first.UUID)
	if err != nil || !l.cluster.marksRootDisk(disk.Labels) || disk.Labels[v1alpha1.ServerLabelNodeClaimUID] != former {
		return err
	}
	return l.api.SetStorageLabels(ctx, disk.UUID, lo.Assign(disk.Labels, l.cluster.identityLabels(claim)))
}
