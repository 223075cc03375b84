package instance

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// diskOutcome is what stands in the way of deleting a disk. It is zero for a disk that is free to delete, or gone.
type diskOutcome struct {
	// busy means that a later try may succeed.
	busy bool
	// attached means that its server is not gone after all.
	attached bool
	// kept says why the disk must not be deleted.
	kept string
}

func (o diskOutcome) free() bool { return o == diskOutcome{} }

// removeDisk is the only caller of UpCloud's disk deletion, and checks fresh details first on every path.
func (d *Deleter) removeDisk(ctx context.Context, uuid, formerServer string) (diskOutcome, error) {
	disk, outcome, err := d.inspectDisk(ctx, uuid, formerServer)
	if disk == nil || !outcome.free() {
		return outcome, err
	}
	if err := d.api.DeleteStorage(ctx, uuid); upcloud.IgnoreNotFound(err) != nil {
		return outcome, err
	}
	d.rootDisks.SetDefault(disk.Labels[v1alpha1.ServerLabelNodeClaimUID], uuid)
	log.FromContext(ctx).Info("deleted root disk", "disk", uuid)
	return outcome, nil
}

// inspectDisk returns a nil disk on an error, and if the disk is gone already.
func (d *Deleter) inspectDisk(ctx context.Context, uuid, formerServer string) (*upcloud.Storage, diskOutcome, error) {
	var outcome diskOutcome
	disk, err := d.api.GetStorage(ctx, uuid)
	if err != nil {
		return nil, outcome, upcloud.IgnoreNotFound(err)
	}
	volume, err := volumeNaming(ctx, d.kube, uuid)
	switch {
	case err != nil:
		return nil, outcome, err
	case slices.Contains(disk.Servers, formerServer):
		outcome = diskOutcome{busy: true, attached: true}
	case !d.cluster.marksRootDisk(disk.Labels):
		outcome.kept = "it does not carry this cluster's labels"
	case !isPlainDisk(&disk):
		outcome.kept = "it is a backup or a template"
	case volume != "":
		outcome.kept = "PersistentVolume " + volume + " names it"
	case len(disk.Servers) > 0:
		outcome.kept = "it is attached to another server"
	case disk.State != "online":
		outcome.busy = true
	}
	return &disk, outcome, nil
}

func isPlainDisk(disk *upcloud.Storage) bool {
	return disk.Type == upcloud.StorageDisk && disk.Origin == ""
}

// LooseDisks are the disks with this cluster's labels that no NodeClaim accounts for.
type LooseDisks struct {
	// Orphans are root disks as far as a list can tell.
	Orphans []upcloud.Storage
	// Copies inherited a root disk's labels, and are the user's.
	Copies []upcloud.Storage
}

// ListDisks returns the plain disks that carry both the cluster's name and its identity.
func (d *Deleter) ListDisks(ctx context.Context) ([]upcloud.Storage, error) {
	disks, err := d.api.ListStorages(ctx, v1alpha1.ServerLabelClusterID, d.cluster.ID)
	return slices.DeleteFunc(disks, func(disk upcloud.Storage) bool {
		return d.cluster.Ownership(disk.Labels) != Owned || !isPlainDisk(&disk)
	}), err
}

// SortDisks picks out the loose disks. The NodeClaims must have been listed after the disks.
func (d *Deleter) SortDisks(disks []upcloud.Storage, claims []karpv1.NodeClaim) LooseDisks {
	claimed := map[string]bool{}
	for i := range claims {
		claimed[string(claims[i].UID)] = true
		if disk := claims[i].Annotations[v1alpha1.AnnotationRootDisk]; disk != "" {
			claimed[disk] = true
			d.rootDisks.SetDefault(string(claims[i].UID), disk)
		}
	}
	var loose LooseDisks
	// A root disk is older than its copies, so sorting by age puts it before them.
	byAge := func(x, y upcloud.Storage) int { return x.Created.Compare(y.Created) }
	for _, disk := range slices.SortedFunc(slices.Values(disks), byAge) {
		claim := disk.Labels[v1alpha1.ServerLabelNodeClaimUID]
		root, known := d.rootDisks.Get(claim)
		switch {
		case claimed[disk.UUID] || claimed[claim]:
		case root == disk.UUID || (!known && isOriginal(&disk)):
			d.rootDisks.SetDefault(claim, disk.UUID)
			loose.Orphans = append(loose.Orphans, disk)
		default:
			if known {
				// This keeps the entry from expiring while a copy exists.
				d.rootDisks.SetDefault(claim, root)
			}
			loose.Copies = append(loose.Copies, disk)
		}
	}
	return loose
}

// DeleteOrphanedDisk deletes one of SortDisks' orphans if nothing uses it, and reports whether it did or, in a dry
// run, would.
func (d *Deleter) DeleteOrphanedDisk(ctx context.Context, uuid string, dryRun bool) (bool, error) {
	if dryRun {
		disk, outcome, err := d.inspectDisk(ctx, uuid, "")
		return disk != nil && outcome.free(), err
	}
	outcome, err := d.removeDisk(ctx, uuid, "")
	return err == nil && outcome.free(), err
}
