package upcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
)

// NodeGroup is a fixed set of identical servers that UKS runs for a cluster.
type NodeGroup struct {
	Name string `json:"name"`
	// Plan is the name of a plan, or "custom".
	Plan  string `json:"plan"`
	Count int    `json:"-"`
	// Cores and MemoryMiB are set for a custom plan only.
	Cores, MemoryMiB int `json:"-"`
	// DiskGB and DiskTier are empty where the group leaves the root disk to its plan or to UKS.
	DiskGB   int    `json:"-"`
	DiskTier string `json:"-"`
	// Template is the UUID of the image.
	Template string `json:"storage"`
	// StorageEncryption is empty where the group follows its cluster.
	StorageEncryption string `json:"storage_encryption"`
	// Labels and Taints are those of the group's Kubernetes Nodes.
	Labels      Labels       `json:"labels"`
	Taints      []Taint      `json:"taints"`
	KubeletArgs []KubeletArg `json:"kubelet_args"`
	SSHKeys     []string     `json:"ssh_keys"`
	// AntiAffinity spreads the servers over hosts, where there is room.
	AntiAffinity   bool `json:"anti_affinity"`
	UtilityNetwork bool `json:"utility_network_access"`
	// Updates is zero for a group whose packages UKS does not update.
	Updates NodeUpdates       `json:"node_updates"`
	Servers []NodeGroupServer `json:"nodes"`
}

// NodeUpdates says when UKS updates the packages on a group's nodes.
type NodeUpdates struct {
	// Day is a day of the week, or "daily".
	Day string `json:"schedule_dow"`
	// Time is in UTC, such as 06:00.
	Time string `json:"schedule_time"`
}

type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

// KubeletArg is a flag of the kubelet. The key has no leading dashes.
type KubeletArg struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type NodeGroupServer struct {
	// UUID is the server's.
	UUID string `json:"uuid"`
	// Name is the Node's.
	Name string `json:"name"`
	// State is the member's state in UKS, such as "running" or "terminating". It is not a ServerState.
	State string `json:"state"`
}

// EncryptsStorage reports whether the group's disks are encrypted, by its own setting or else by its cluster's.
func (g *NodeGroup) EncryptsStorage(cluster *ManagedCluster) bool {
	return cmp.Or(g.StorageEncryption, cluster.StorageEncryption) == encryptionAtRest
}

func (g *NodeGroup) UnmarshalJSON(data []byte) error {
	type size struct {
		Cores    number `json:"cores"`
		Memory   number `json:"memory"`
		DiskGB   number `json:"storage_size"`
		DiskTier string `json:"storage_tier"`
	}
	type plain NodeGroup
	// The utility network is on by default, and answers from before it could be turned off do not mention it.
	*g = NodeGroup{UtilityNetwork: true}
	wire := struct {
		*plain
		Count       number `json:"count"`
		Custom      size   `json:"custom_plan"`
		CloudNative size   `json:"cloud_native_plan"`
		GPU         size   `json:"gpu_plan"`
	}{plain: (*plain)(g)}
	if err := json.Unmarshal(data, &wire); err != nil || g.Name == "" {
		return errShape
	}
	g.Count = int(wire.Count)
	g.Cores, g.MemoryMiB = int(wire.Custom.Cores), int(wire.Custom.Memory)
	disk := cmp.Or(wire.Custom, wire.CloudNative, wire.GPU)
	g.DiskGB, g.DiskTier = int(disk.DiskGB), disk.DiskTier
	return nil
}

// ListNodeGroups returns a UKS cluster's node groups. Only a group's details name its servers, so each takes a call.
func (c *Client) ListNodeGroups(ctx context.Context, clusterUUID string) ([]NodeGroup, error) {
	list := call{operation: "list node groups", path: "/node-groups"}
	listed, err := readResource(ctx, c, clusterCollection, clusterUUID, list, at[[]NodeGroup]())
	if err != nil {
		return nil, err
	}
	groups := make([]NodeGroup, 0, len(listed))
	for _, group := range listed {
		request := call{operation: "get node group", path: "/node-groups/" + url.PathEscape(group.Name)}
		details, err := readResource(ctx, c, clusterCollection, clusterUUID, request, at[NodeGroup]())
		if IsNotFound(err) {
			// It was deleted since the list was read.
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading the node group %q, %w", group.Name, err)
		}
		group.Servers = details.Servers
		groups = append(groups, group)
	}
	return groups, nil
}
