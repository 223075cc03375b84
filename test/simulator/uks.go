package simulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
)

// UKSCluster describes a managed Kubernetes cluster. Empty fields get defaults.
type UKSCluster struct {
	UUID, Name, Zone, State string
	Version                 string // such as 1.35
	Plan                    string // prod-md-ha if empty
	Network                 string // a new private network if empty
	PrivateNodeGroups       bool
	StorageEncryption       string      // data-at-rest or none; left out of answers if empty
	NodeGroups              []NodeGroup // nil is one group of no servers; an empty slice is none
	Kubeconfig              string
	IPFilter                []string // nil is 0.0.0.0/0; an empty slice admits no one
	NullIPFilter            bool     // the filter is null, which admits anyone
	GatewayAddress          string   // the public address of the NAT gateway on its network

	upgradingTo string
}

// The states of a cluster around an upgrade, from UpCloud's OpenAPI description.
const (
	UKSRunning        = "running"
	UKSUpgradePending = "upgrade-pending"
	UKSUpgrading      = "upgrading"
	UKSUpgradeFailed  = "upgrade-failed"
)

// AddUKSCluster adds a cluster, or replaces the one with the same UUID, and returns it with the defaults filled in.
func (s *Simulator) AddUKSCluster(c UKSCluster) UKSCluster {
	defer s.lock()()
	c.UUID, c.Name, c.State = cmp.Or(c.UUID, s.uuid("0d")), cmp.Or(c.Name, "simulated"), cmp.Or(c.State, UKSRunning)
	c.Zone, c.Version, c.NodeGroups = cmp.Or(c.Zone, "fi-hel1"), cmp.Or(c.Version, "1.35"), slices.Clone(c.NodeGroups)
	c.Plan = cmp.Or(c.Plan, "prod-md-ha")
	if c.Network == "" {
		c.Network = s.addNetwork(NetworkPrivate, Network{Name: c.Name, Zone: c.Zone, DefaultRoute: c.PrivateNodeGroups}).UUID
	}
	if c.IPFilter == nil && !c.NullIPFilter {
		c.IPFilter = []string{"0.0.0.0/0"}
	}
	if c.NodeGroups == nil {
		c.NodeGroups = []NodeGroup{{Name: "default"}}
	}
	s.publishK8s(c.Version)
	stored := c
	stored.NodeGroups = nil
	s.clusters[c.UUID] = &stored
	for i, group := range c.NodeGroups {
		c.NodeGroups[i] = s.addNodeGroup(&stored, group)
	}
	return c
}

// BeginUKSUpgrade leaves a cluster in a state of an upgrade to a version, until UpgradeUKSCluster finishes it.
func (s *Simulator) BeginUKSUpgrade(uuid, version, state string) error {
	defer s.lock()()
	c, err := find(s.clusters, "cluster", uuid)
	if err == nil {
		s.publishK8s(version)
		c.State, c.upgradingTo = state, version
	}
	return err
}

// UpgradeUKSCluster moves a cluster to a version, and with it the node groups that name no template.
func (s *Simulator) UpgradeUKSCluster(uuid, version string) error {
	defer s.lock()()
	c, err := find(s.clusters, "cluster", uuid)
	if err == nil {
		s.publishK8s(version)
		c.Version, c.State, c.upgradingTo = version, UKSRunning, ""
	}
	return err
}

func onCluster(view func(*Simulator, *UKSCluster) object) func(*Simulator, request) (reply, error) {
	return func(s *Simulator, r request) (reply, error) {
		if c := s.clusters[r.id]; c != nil {
			return ok(view(s, c))
		}
		return reply{}, uksNotFound()
	}
}

func uksNotFound() error {
	return &apiError{Refusal{http.StatusNotFound, "RESOURCE_NOT_FOUND"}, "The resource you requested does not exist.", Problem}
}

func (s *Simulator) listClusters(request) (reply, error) {
	return reply{status: http.StatusOK, body: each(slices.Sorted(maps.Keys(s.clusters)), func(uuid string) object {
		return s.clusterDetails(s.clusters[uuid])
	})}, nil
}

// listClusterPlans answers in the shape that the SDK reads, with the documented limits. No answer has been recorded.
func (s *Simulator) listClusterPlans(request) (reply, error) {
	return reply{status: http.StatusOK, body: []object{
		{"name": "dev-md", "server_number": 1, "max_nodes": 30, "deprecated": false},
		{"name": "prod-md-ha", "server_number": 3, "max_nodes": cmp.Or(s.config.UKSNodeLimit, 120), "deprecated": false},
	}}, nil
}

func (s *Simulator) clusterDetails(c *UKSCluster) object {
	details := object{
		"uuid": c.UUID, "name": c.Name, "zone": c.Zone, "state": c.State, "version": c.Version, "plan": c.Plan, "network": c.Network,
		"private_node_groups": c.PrivateNodeGroups, "control_plane_ip_filter": c.IPFilter,
		"node_groups": s.nodeGroupList(c),
	}
	if c.upgradingTo != "" && !s.config.Facts.UKSVersionLagsUpgrade {
		details["version"] = c.upgradingTo
	}
	if c.StorageEncryption != "" {
		details["storage_encryption"] = c.StorageEncryption
	}
	if n, err := s.network(c.Network); err == nil {
		details["network_cidr"] = n.CIDR
	}
	return details
}

func (s *Simulator) clusterKubeconfig(c *UKSCluster) object {
	return object{"kubeconfig": c.Kubeconfig}
}
