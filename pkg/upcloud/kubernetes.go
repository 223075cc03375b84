package upcloud

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"
)

const encryptionAtRest = "data-at-rest"

// ManagedCluster is an UpCloud Managed Kubernetes (UKS) cluster.
type ManagedCluster struct {
	Name    string `json:"name"`
	Zone    string `json:"zone"`
	Network string `json:"network"`
	Plan    string `json:"plan"`
	// Version is the minor version, such as 1.35.
	Version string `json:"version"`
	// State is "running" when no creation or upgrade is under way.
	State        string `json:"state"`
	PrivateNodes bool   `json:"private_node_groups"`
	// StorageEncryption is the default of the cluster's node groups.
	StorageEncryption string `json:"storage_encryption"`
	UUID              string `json:"uuid"`
	// IPFilter has the addresses and blocks that may reach the API server. If it is nil anyone may, and if it is empty no one.
	IPFilter []string `json:"control_plane_ip_filter"`
}

// EncryptsStorage reports whether the cluster's nodes get encrypted disks by default.
func (c *ManagedCluster) EncryptsStorage() bool { return c.StorageEncryption == encryptionAtRest }

// Running reports whether the control plane is known to run Version.
func (c *ManagedCluster) Running() bool { return c.State == "running" }

// InUpgrade is true in the states upgrade-pending, upgrading and upgrade-failed. UpCloud does not say whether Version is
// then the old one or the new one.
func (c *ManagedCluster) InUpgrade() bool { return strings.Contains(c.State, "upgrad") }

// AwaitsUpgrade reports whether an upgrade has been asked for and is not under way.
func (c *ManagedCluster) AwaitsUpgrade() bool { return c.State == "upgrade-pending" }

// Ending reports whether the cluster is being deleted, or has been.
func (c *ManagedCluster) Ending() bool { return c.State == "terminating" || c.State == "terminated" }

func (c *Client) GetManagedCluster(ctx context.Context, uuid string) (ManagedCluster, error) {
	return readResource(ctx, c, clusterCollection, uuid, call{operation: "get managed cluster"}, func(data []byte) (ManagedCluster, error) {
		var cluster ManagedCluster
		if err := json.Unmarshal(data, &cluster); err != nil || cluster.Zone == "" || cluster.Network == "" {
			return ManagedCluster{}, errShape
		}
		return cluster, nil
	})
}

func (c *Client) ListManagedClusters(ctx context.Context) ([]ManagedCluster, error) {
	return read(ctx, c, "list managed clusters", "/kubernetes", at[[]ManagedCluster]())
}

// ClusterPlan is a plan of a UKS cluster's control plane.
type ClusterPlan struct {
	Name     string `json:"name"`
	MaxNodes int32  `json:"max_nodes"`
}

func (c *Client) ListClusterPlans(ctx context.Context) ([]ClusterPlan, error) {
	return read(ctx, c, "list managed cluster plans", "/kubernetes/plans", at[[]ClusterPlan]())
}

// KubernetesServer is the public part of a UKS cluster's kubeconfig.
type KubernetesServer struct {
	Endpoint string
	// CABundle is in PEM. It is empty if the kubeconfig has none that can be read.
	CABundle string
}

// GetKubernetesServer describes a UKS cluster's API server. Only the cluster's kubeconfig does, and the admin
// credentials in there go no further than this function.
func (c *Client) GetKubernetesServer(ctx context.Context, uuid string) (KubernetesServer, error) {
	request := call{operation: "get managed kubeconfig", path: "/kubeconfig"}
	return readResource(ctx, c, clusterCollection, uuid, request, decodeKubernetesServer)
}

func decodeKubernetesServer(data []byte) (KubernetesServer, error) {
	text, err := unwrap[string](data, "kubeconfig")
	if err != nil {
		return KubernetesServer{}, err
	}
	var config struct {
		Clusters []struct {
			Cluster struct {
				Server string `json:"server"`
				CA     string `json:"certificate-authority-data"`
			} `json:"cluster"`
		} `json:"clusters"`
	}
	if yaml.Unmarshal([]byte(text), &config) != nil || len(config.Clusters) == 0 || config.Clusters[0].Cluster.Server == "" {
		return KubernetesServer{}, errShape
	}
	cluster := config.Clusters[0].Cluster
	server := KubernetesServer{Endpoint: cluster.Server}
	if bundle, err := base64.StdEncoding.DecodeString(cluster.CA); err == nil {
		server.CABundle = string(bundle)
	}
	return server, nil
}
