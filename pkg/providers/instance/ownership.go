package instance

import (
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// rootDiskWindow allows for the creation call and for the difference between our clock and UpCloud's.
const rootDiskWindow = 2 * time.Minute

// Cluster is what this cluster's servers and disks are labelled with.
type Cluster struct {
	Name string
	// ID tells this cluster from another of the same name.
	ID string
}

// Ownership is what labels say about whose a server or disk is.
type Ownership int

const (
	// Unrelated resources do not carry the cluster's name.
	Unrelated Ownership = iota
	// Stranger resources belong to another cluster of the same name.
	Stranger
	// Unidentified resources have the name and no identity, as an earlier provider left them.
	Unidentified
	// Owned resources have both the name and the identity.
	Owned
)

// Ownership reads labels. It never relies on a filter having been applied.
func (c Cluster) Ownership(labels upcloud.Labels) Ownership {
	id, identified := labels[v1alpha1.ServerLabelClusterID]
	switch {
	case labels[v1alpha1.ServerLabelManagedBy] != c.Name:
		return Unrelated
	case !identified:
		return Unidentified
	case id == c.ID:
		return Owned
	default:
		return Stranger
	}
}

// manages reports whether the controller may act on a server. Without a NodeClaim, the server must be Owned. With the
// NodeClaim that points at it, less is enough: the cluster's identity alone (the cluster was renamed), the cluster's
// name and no identity, or, if another tool removed both labels, the NodeClaim's hostname or root disk.
func (c Cluster) manages(server *upcloud.Server, claim *karpv1.NodeClaim) bool {
	if claim == nil {
		return c.Ownership(server.Labels) == Owned
	}
	if id, identified := server.Labels[v1alpha1.ServerLabelClusterID]; identified {
		return id == c.ID
	}
	if name, named := server.Labels[v1alpha1.ServerLabelManagedBy]; named {
		return name == c.Name
	}
	endsIn := func(part string) bool { return strings.HasSuffix("-"+server.Hostname, "-"+part) }
	hasHostname := claim.Name != "" && (endsIn(claim.Name) || endsIn(hostnameDigest(claim)))
	first, _ := firstDisk(server)
	hasRootDisk := first.UUID != "" && first.UUID == claim.Annotations[v1alpha1.AnnotationRootDisk]
	return hasHostname || hasRootDisk
}

func firstDisk(server *upcloud.Server) (upcloud.AttachedDisk, bool) {
	return lo.Find(server.Disks, func(disk upcloud.AttachedDisk) bool { return disk.Address == upcloud.RootDiskAddress })
}

func (c Cluster) identityLabels(claim *karpv1.NodeClaim) upcloud.Labels {
	return upcloud.Labels{
		v1alpha1.ServerLabelManagedBy:    c.Name,
		v1alpha1.ServerLabelClusterID:    c.ID,
		v1alpha1.ServerLabelNodeClaimUID: string(claim.UID),
	}
}

func (c Cluster) serverLabels(claim *karpv1.NodeClaim, created time.Time) upcloud.Labels {
	labels := c.identityLabels(claim)
	labels[v1alpha1.ServerLabelNodeClaim] = claim.Name
	labels[v1alpha1.ServerLabelNodeClass] = claim.Spec.NodeClassRef.Name
	labels[v1alpha1.ServerLabelCreatedAt] = unixLabel(created)
	if pool := claim.Labels[karpv1.NodePoolLabelKey]; pool != "" {
		labels[v1alpha1.ServerLabelNodePool] = pool
	}
	return labels
}

func (c Cluster) diskLabels(claim *karpv1.NodeClaim, hostname string, created time.Time) upcloud.Labels {
	labels := c.identityLabels(claim)
	labels[v1alpha1.DiskLabelRootOf] = hostname
	labels[v1alpha1.ServerLabelCreatedAt] = unixLabel(created)
	return labels
}

// marksRootDisk reports whether labels are those of one of our root disks. Copies of the disk may have them too.
func (c Cluster) marksRootDisk(labels upcloud.Labels) bool {
	return labels[v1alpha1.ServerLabelClusterID] == c.ID && labels[v1alpha1.DiskLabelRootOf] != ""
}

// rootDiskOf returns the UUID of the disk that we made for a server, or "". A clone of it that is attached too has the
// same labels, but not the first address.
func (c Cluster) rootDiskOf(server *upcloud.Server) string {
	if disk, _ := firstDisk(server); c.marksRootDisk(disk.Labels) && disk.Labels[v1alpha1.DiskLabelRootOf] == server.Hostname {
		return disk.UUID
	}
	return ""
}

// isOriginal tells a root disk from a copy that inherited its labels, when no record of its UUID is left. The labels
// say what the original was called and when it was made.
func isOriginal(disk *upcloud.Storage) bool {
	seconds, err := strconv.ParseInt(disk.Labels[v1alpha1.ServerLabelCreatedAt], 10, 64)
	return err == nil && disk.Title == rootDiskTitle(disk.Labels[v1alpha1.DiskLabelRootOf]) &&
		disk.Created.Sub(time.Unix(seconds, 0)).Abs() <= rootDiskWindow
}

func rootDiskTitle(hostname string) string { return hostname + "-root" }

func unixLabel(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }
