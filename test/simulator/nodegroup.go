package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// NodeGroup is one of a UKS cluster's own node groups.
type NodeGroup struct {
	Name                  string
	Template              string // the public image of the cluster's version if empty
	Plan                  string // PREMIUM-2xCPU-4GB if empty; "custom" needs Cores, MemoryMiB and DiskGB
	Count                 int
	Cores, MemoryMiB      int
	DiskGB                int    // for a custom, Cloud Native or GPU plan
	DiskTier              string // likewise
	StorageEncryption     string // data-at-rest or none; the cluster's if empty
	Labels                map[string]string
	Taints                []Taint
	KubeletArgs           map[string]string // by flag, without its dashes
	SSHKeys               []string
	AntiAffinity          bool
	NoUtilityNetwork      bool
	UpdateDay, UpdateTime string // of node_updates, such as Sunday and 06:00; left out of answers if empty

	Servers []string // the UUIDs, filled in when the group is added
}

// Taint is a taint of a node group.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

// unsizedDiskGB is a guess at the disk of a group whose plan bundles none and which asks for none.
const unsizedDiskGB = 25

// AddNodeGroup adds a group with its started servers, which are billed and use quota, and returns it with the defaults
// filled in. Like SeedServer, it ignores quotas and panics on an invalid plan.
func (s *Simulator) AddNodeGroup(clusterUUID string, group NodeGroup) (NodeGroup, error) {
	defer s.lock()()
	c, err := find(s.clusters, "cluster", clusterUUID)
	if err != nil {
		return NodeGroup{}, err
	}
	return s.addNodeGroup(c, group), nil
}

func (s *Simulator) addNodeGroup(c *UKSCluster, g NodeGroup) NodeGroup {
	g.Plan, g.Labels, g.Servers = cmp.Or(g.Plan, "PREMIUM-2xCPU-4GB"), copyLabels(g.Labels), nil
	for range g.Count {
		g.Servers = append(g.Servers, s.seedServer(s.nodeGroupServer(c, g)))
	}
	c.NodeGroups = append(c.NodeGroups, g)
	return g
}

// nodeGroupServer follows the published details of a real worker. Its labels name the cluster and the Node, and not the group.
func (s *Simulator) nodeGroupServer(c *UKSCluster, g NodeGroup) Server {
	plan, _ := s.plan(g.Plan)
	name := fmt.Sprintf("%s-%s-%05d", g.Name, c.UUID[3:8], s.next())
	interfaces := []Interface{{Type: NetworkPrivate, Network: c.Network}}
	if !g.NoUtilityNetwork {
		interfaces = append(interfaces, Interface{Type: NetworkUtility})
	}
	if !c.PrivateNodeGroups {
		interfaces = append(interfaces, Interface{Type: NetworkPublic})
	}
	return Server{
		Hostname: name, Zone: c.Zone, Plan: g.Plan, Cores: g.Cores, MemoryMiB: g.MemoryMiB, Metadata: true,
		Interfaces: interfaces, SSHKeys: slices.Clone(g.SSHKeys),
		Labels: map[string]string{"capu_cluster_id": c.UUID, "capu_cluster_name": c.Name, "capu_generated_name": name},
		Disks: []Disk{{
			Title: name + "-root", SizeGB: cmp.Or(g.DiskGB, plan.StorageGB, unsizedDiskGB), Tier: cmp.Or(g.DiskTier, plan.StorageTier),
			Encrypted: cmp.Or(g.StorageEncryption, c.StorageEncryption) == "data-at-rest",
			Labels:    map[string]string{"_template_uuid": cmp.Or(g.Template, K8sTemplate(c.Version))},
		}},
	}
}

func (s *Simulator) listNodeGroups(r request) (reply, error) {
	if c := s.clusters[r.id]; c != nil {
		return reply{status: http.StatusOK, body: s.nodeGroupList(c)}, nil
	}
	return reply{}, uksNotFound()
}

func (s *Simulator) getNodeGroup(r request) (reply, error) {
	c := s.clusters[r.id]
	if c == nil {
		return reply{}, uksNotFound()
	}
	i := slices.IndexFunc(c.NodeGroups, func(g NodeGroup) bool { return g.Name == r.last })
	if i < 0 {
		return reply{}, uksNotFound()
	}
	nodes := []object{}
	for _, uuid := range c.NodeGroups[i].Servers {
		if srv := s.servers[uuid]; srv != nil {
			nodes = append(nodes, object{"uuid": uuid, "name": srv.Hostname, "state": UKSRunning})
		}
	}
	details := s.nodeGroupEntry(c, c.NodeGroups[i])
	details["nodes"] = nodes
	return ok(details)
}

func (s *Simulator) nodeGroupList(c *UKSCluster) []object {
	return each(c.NodeGroups, func(g NodeGroup) object { return s.nodeGroupEntry(c, g) })
}

// nodeGroupEntry has the keys of the SDK's recordings, and the newer ones of its types and examples.
func (s *Simulator) nodeGroupEntry(c *UKSCluster, g NodeGroup) object {
	entry := object{
		"name": g.Name, "storage": cmp.Or(g.Template, K8sTemplate(c.Version)), "count": g.Count, "plan": g.Plan, "state": UKSRunning,
		"labels": wireLabels(g.Labels), "kubelet_args": wireLabels(g.KubeletArgs), "ssh_keys": append([]string{}, g.SSHKeys...),
		"taints": append([]Taint{}, g.Taints...), "anti_affinity": g.AntiAffinity, "utility_network_access": !g.NoUtilityNetwork,
	}
	if g.StorageEncryption != "" {
		entry["storage_encryption"] = g.StorageEncryption
	}
	if g.UpdateDay != "" {
		entry["node_updates"] = object{"kubernetes_patches": false, "schedule_dow": g.UpdateDay, "schedule_time": g.UpdateTime}
	}
	disk := object{"storage_size": g.DiskGB}
	if g.DiskTier != "" {
		disk["storage_tier"] = g.DiskTier
	}
	switch plan, _ := s.plan(g.Plan); {
	case g.Plan == customPlan:
		disk["cores"], disk["memory"] = g.Cores, g.MemoryMiB
		entry["custom_plan"] = disk
	case g.DiskGB > 0 && plan.GPUs > 0:
		entry["gpu_plan"] = disk
	case g.DiskGB > 0:
		entry["cloud_native_plan"] = disk
	}
	return entry
}
