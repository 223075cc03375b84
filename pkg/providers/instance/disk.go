package instance

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// diskOutcome is zero when the disk is gone.
type diskOutcome struct {
	// busy means that a later try may succeed.
	busy bool
	// attached means that its server is not gone after all.
	attached bool
	// kept says why the disk must not be deleted.
	kept string
}

// removeDisk is the only caller of UpCloud's disk deletion, and checks fresh details first on every path.
func (p *Deleter) removeDisk(ctx context.Context, uuid, formerServer string) (diskOutcome, error) {
	disk, outcome, err := p.inspectDisk(ctx, uuid, formerServer)
	if err != nil || outcome != (diskOutcome{}) || disk == nil {
		return outcome, err
	}
	if err := p.api.DeleteStorage(ctx, uuid); err != nil && !upcloud.IsNotFound(err) {
		return outcome, err
	}
	p.account(disk.Labels, uuid)
	log.FromContext(ctx).Info("deleted root disk", "disk", uuid)
	return outcome, nil
}

// inspectDisk returns a nil disk if it is gone already.
func (p *Deleter) inspectDisk(ctx context.Context, uuid, formerServer string) (*upcloud.Storage, diskOutcome, error) {
	disk, err := p.api.GetStorage(ctx, uuid)
	if err != nil {
		return nil, diskOutcome{}, lo.Ternary(upcloud.IsNotFound(err), nil, err)
	}
	volume, err := volumeNaming(ctx, p.kube, uuid)
	var outcome diskOutcome
	switch {
	case err != nil:
	case slices.Contains(disk.Servers, formerServer):
		outcome.busy, outcome.attached = true, true
	case !p.cluster.marksRootDisk(disk.Labels):
		outcome.kept = "it does not carry this cluster's labels"
	case disk.Type != upcloud.StorageDisk || disk.Origin != "":
		outcome.kept = "it is a backup or a template"
	case volume != "":
		outcome.kept = "PersistentVolume " + volume + " names it"
	case len(disk.Servers) > 0:
		outcome.kept = "it is attached to another server"
	case disk.State != "online":
		outcome.busy = true
	}
	return &disk, outcome, err
}

func (p *Deleter) account(labels upcloud.Labels, disk string) {
	p.accounted.SetDefault(labels[v1alpha1.ServerLabelNodeClaimUID], disk)
}

// LooseDisks are the disks with this cluster's labels that no NodeClaim accounts for.
type LooseDisks struct {
	// Orphans are root disks as far as a list can tell.
	Orphans []upcloud.Storage
	// Copies inherited a root disk's labels, and are the user's.
	Copies []upcloud.Storage
}

// ListDisks returns the plain disks that carry both the cluster's name and its identity.
func (p *Deleter) ListDisks(ctx context.Context) ([]upcloud.Storage, error) {
	disks, err := p.api.ListStorages(ctx, v1alpha1.ServerLabelClusterID, p.cluster.ID)
	return slices.DeleteFunc(disks, func(disk upcloud.Storage) bool {
		return p.cluster.Ownership(disk.Labels) != Owned || disk.Type != upcloud.StorageDisk || disk.Origin != ""
	}), err
}

// SortDisks picks out the loose disks. The claims must have been listed after the disks.
func (p *Deleter) SortDisks(disks []upcloud.Storage, claims []karpv1.NodeClaim) LooseDisks {
	claimed := map[string]bool{}
	for i := range claims {
		claimed[string(claims[i].UID)] = true
		if disk := claims[i].Annotations[v1alpha1.AnnotationRootDisk]; disk != "" {
			claimed[disk] = true
			p.accounted.SetDefault(string(claims[i].UID), disk)
		}
	}
	var loose LooseDisks
	// A root disk is older than its copies, so sorting by age puts it before them.
	for _, disk := range slices.SortedFunc(slices.Values(disks), func(a, b upcloud.Storage) int { return a.Created.Compare(b.Created) }) {
		claim := disk.Labels[v1alpha1.ServerLabelNodeClaimUID]
		root, known := p.accounted.Get(claim)
		switch {
		case claimed[disk.UUID] || claimed[claim]:
		case root == disk.UUID || (!known && isOriginal(&disk)):
			p.account(disk.Labels, disk.UUID)
			loose.Orphans = append(loose.Orphans, disk)
		default:
			if known {
				p.accounted.SetDefault(claim, root)
			}
			loose.Copies = append(loose.Copies, disk)
		}
	}
	return loose
}

// DeleteOrphanedDisk deletes one of SortDisks' orphans if nothing uses it, and reports whether it did or, in a dry
// run, would.
func (p *Deleter) DeleteOrphanedDisk(ctx context.Context, uuid string, dryRun bool) (bool, error) {
	if dryRun {
		disk, outcome, err := p.inspectDisk(ctx, uuid, "")
		return disk != nil && err == nil && outcome == diskOutcome{}, err
	}
	outcome, err := p.removeDisk(ctx, uuid, "")
	return err == nil && outcome == diskOutcome{}, err
}
