package nodegroups

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// The limits and defaults of a NodeClass.
const (
	minDiskGB, maxDiskGB       = 10, 4096
	unbundledDiskGB            = 50
	maxSSHKeys, maxSSHKeyBytes = 32, 16 << 10
)

// publicKey matches a type and its data, which options may precede and a comment may follow.
var publicKey = regexp.MustCompile(`(^| )(ssh|ecdsa|sk)-\S+ AAAA[A-Za-z0-9+/=]+( |$)`)

func (c *Conversion) keepImage() {
	image := c.group.Image
	setting := fmt.Sprintf("template %q", c.group.Template)
	const fix = "set spec.storage.template, unless the cluster's own node image will do"
	switch {
	case c.group.Template == "", c.group.FollowsCluster:
		c.chose("Nodes use UpCloud's image for the cluster's version, and are replaced after an upgrade.")
	case image == nil || image.Type != upcloud.StorageTemplate:
		c.omit(setting, "this account can read no such template", fix)
	case image.Native:
		c.omit(setting, "it does not run cloud-init, which joining needs", fix)
	default:
		c.Class.Spec.Storage.Template = image.UUID
		c.chose("Nodes use the group's template %q, also after an upgrade of the cluster.", image.Title)
	}
}

func (c *Conversion) omitUpdates() {
	if updates := c.group.Updates; updates != (upcloud.NodeUpdates{}) {
		c.omit(fmt.Sprintf("node_updates (%s at %s UTC)", updates.Day, updates.Time), "UKS updates the packages of its own nodes only",
			"schedule package updates from spec.userData; or set the pool's expireAfter, and a new node gets the image as it is then")
	}
}

// keepDisk carries over the root disk's size, tier and encryption. It must run after keepImage, as it depends on the
// template.
func (c *Conversion) keepDisk(cluster *upcloud.ManagedCluster) {
	storage, group := &c.Class.Spec.Storage, c.group
	var image upcloud.Storage
	if storage.Template != "" || group.FollowsCluster {
		image = lo.FromPtr(group.Image)
	}
	switch least := max(minDiskGB, image.SizeGB); {
	case group.DiskGB >= least && group.DiskGB <= maxDiskGB:
		storage.Size = group.DiskGB
	case group.DiskGB != 0:
		c.omit(fmt.Sprintf("disk size of %d GB", group.DiskGB),
			fmt.Sprintf("a root disk of this template has %d to %d GB", least, maxDiskGB), "set spec.storage.size")
	default:
		// A fixed size would be billed in full on every plan that bundles less.
		c.chose("The root disk is the one that each plan bundles, or else %d GB.", unbundledDiskGB)
		if c.plan.DiskGB > unbundledDiskGB {
			storage.MaxSize = min(c.plan.DiskGB, maxDiskGB)
			c.chose("It grows to the group's %d GB only for pods that request ephemeral storage. "+
				"Set spec.storage.size if images or other files need that room.", storage.MaxSize)
		}
	}

	switch setting := fmt.Sprintf("disk tier %q", group.DiskTier); {
	case group.DiskTier == "":
	case !slices.Contains([]string{upcloud.TierMaxIOPS, upcloud.TierStandard, upcloud.TierHDD}, group.DiskTier):
		c.omit(setting, "a NodeClass knows maxiops, standard and hdd", "set spec.storage.tier")
	case image.Zone != "" && image.Tier != group.DiskTier:
		c.omit(setting, fmt.Sprintf("clones of a private template keep its tier, %q", image.Tier),
			"use a template of the tier that you want")
	default:
		storage.Tier = group.DiskTier
	}

	storage.Encrypted = group.EncryptsStorage(cluster)
	if !storage.Encrypted && cluster.EncryptsStorage() {
		c.omit("unencrypted disks", "every new node of a cluster with storage encryption is encrypted",
			"keep the node group if its disks must not be")
	}
}

func (c *Conversion) keepSSHKeys() {
	// A key that was read from a file keeps its line end, and the file may hold several.
	lines := strings.Split(strings.Join(c.group.SSHKeys, "\n"), "\n")
	keys := lo.Map(lines, func(line string, _ int) string { return strings.Join(strings.Fields(line), " ") })
	var kept []string
	for i, key := range lo.Uniq(lo.Compact(keys)) {
		setting := fmt.Sprintf("SSH key number %d", i+1)
		switch {
		case strings.HasPrefix(key, "#"):
		case !publicKey.MatchString(key) || !printable(key) || len(key) > maxSSHKeyBytes:
			c.omit(setting, "it is not a public key in authorized_keys format", "add the key to spec.loginUser.sshKeys")
		case len(kept) == maxSSHKeys:
			c.omit(setting, fmt.Sprintf("a NodeClass has at most %d", maxSSHKeys), "install it from spec.userData")
		default:
			kept = append(kept, key)
		}
	}
	if len(kept) > 0 {
		c.Class.Spec.LoginUser = &v1alpha1.LoginUser{SSHKeys: kept}
		c.chose("The SSH keys are for root, as the group names no user. Set spec.loginUser.username for another.")
	}
}

func printable(text string) bool { return advice.Printable(text) == text }

func (c *Conversion) keepNetwork(source *Source) {
	spec, private := &c.Class.Spec, source.Cluster.PrivateNodes
	if !c.group.UtilityNetwork {
		spec.Network.Interfaces = []v1alpha1.Interface{{Type: v1alpha1.InterfacePrivate}}
		if !private {
			spec.Network.Interfaces = append(spec.Network.Interfaces, v1alpha1.Interface{Type: v1alpha1.InterfacePublic})
		}
	}
	switch {
	case private:
		c.chose("Nodes have no public address, as in the group.")
	case source.Trial:
		spec.Firewall = new(true)
		c.chose("The firewall is on with UpCloud's own rules, as a trial account cannot set any. Import again once the trial has ended.")
	default:
		c.chose("The public address is closed, but for SSH if the class has keys. List other ports in spec.openPorts.")
	}
	if c.group.AntiAffinity {
		c.omit("anti-affinity", "UKS manages the group's server group, so these nodes may share a host",
			"create a server group with anti-affinity, and set spec.serverGroup to its UUID")
	}
}
