package v1alpha1

import (
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ready combines these three conditions.
const (
	ConditionZonesReady           = "ZonesReady"
	ConditionStorageTemplateReady = "StorageTemplateReady"
	ConditionValidationSucceeded  = "ValidationSucceeded"
)

// These conditions inform, and do not count towards Ready.
const (
	// ConditionLaunchesHealthy is False while UpCloud refuses or fails some launches. A paused NodePool has it too.
	ConditionLaunchesHealthy = "LaunchesHealthy"
	// ConditionCloudControllerCompatible is False when UpCloud's cloud controller manager would not initialise the nodes.
	ConditionCloudControllerCompatible = "CloudControllerCompatible"
	// ConditionControlPlaneReachable is False when a UKS cluster's IP filter or a trial account's firewall may keep
	// nodes from the API server. If it is documented to, ValidationSucceeded is False too.
	ConditionControlPlaneReachable = "ControlPlaneReachable"
	// ConditionPublicInterfaceFiltered is False when nodes get a public address that is not closed.
	ConditionPublicInterfaceFiltered = "PublicInterfaceFiltered"
)

// UpCloudNodeClassStatus is what the controller resolved the spec to.
type UpCloudNodeClassStatus struct {
	// Zones are the wanted zones that exist, each with what was chosen for it.
	// +listType=atomic
	// +optional
	Zones []ZoneStatus `json:"zones,omitempty"`

	// UsableZones names the zones that get offerings, separated by commas.
	// +optional
	UsableZones string `json:"usableZones,omitempty"`

	// StorageTemplate is the template of the first zone that has one.
	// +optional
	StorageTemplate *Template `json:"storageTemplate,omitempty"`

	// UKS describes the managed cluster that nodes join.
	// +optional
	UKS *UKSStatus `json:"uks,omitempty"`

	// KubernetesVersion is the version that new nodes are told to run.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// UserDataHash is a digest of the content behind userDataSecretRef.
	// +optional
	UserDataHash string `json:"userDataHash,omitempty"`

	// NodePortsBypassFilter is true when the network plugin may serve node ports ahead of a node's own filter, and the
	// account can close them with UpCloud's firewall.
	// +optional
	NodePortsBypassFilter bool `json:"nodePortsBypassFilter,omitempty"`

	// RefusedTiers are the disk tiers that UpCloud refused after the controller had chosen them. New nodes get another.
	// +listType=atomic
	// +optional
	RefusedTiers []RefusedTier `json:"refusedTiers,omitempty"`

	// Blocks are what the controller holds back after failures: for this class, its NodePools, or the whole account.
	// +listType=atomic
	// +optional
	Blocks []Block `json:"blocks,omitempty"`

	// Conditions say whether the class can launch servers and, if not, what to do.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []status.Condition `json:"conditions,omitempty"`
}

// ZoneStatus is one zone and what servers in it are made from.
type ZoneStatus struct {
	// ID is the zone's name, such as fi-hel1.
	ID string `json:"id"`

	// Description is UpCloud's name for the place.
	// +optional
	Description string `json:"description,omitempty"`

	// Template is cloned for the root disk.
	// +optional
	Template *Template `json:"template,omitempty"`

	// Networks has the network of each private interface, in order.
	// +listType=atomic
	// +optional
	Networks []PrivateNetwork `json:"networks,omitempty"`

	// Message says why the zone gets no offerings.
	// +optional
	Message string `json:"message,omitempty"`
}

// Template is a storage template.
type Template struct {
	// UUID identifies the template.
	UUID string `json:"uuid"`

	// Title is the template's title.
	// +optional
	Title string `json:"title,omitempty"`

	// Size is in GB.
	// +optional
	Size int `json:"size,omitempty"`

	// Tier is set for a private template, whose clones must keep it.
	// +optional
	Tier string `json:"tier,omitempty"`
}

// RefusedTier is a disk tier that UpCloud refused for a plan.
type RefusedTier struct {
	// Plan is the plan's name. The other plans of its family avoid the tier too.
	Plan string `json:"plan"`

	// Tier is the tier that was refused.
	Tier string `json:"tier"`

	// Template is the UUID of the template that was to be cloned, which may have been the cause.
	Template string `json:"template"`

	// Until is when the tier is tried again.
	Until metav1.Time `json:"until"`
}

// PrivateNetwork is a private network.
type PrivateNetwork struct {
	// UUID identifies the network.
	UUID string `json:"uuid"`

	// Name is the network's name.
	// +optional
	Name string `json:"name,omitempty"`
}

// UKSStatus is what UpCloud reports about a managed cluster.
type UKSStatus struct {
	// Name is the cluster's name.
	Name string `json:"name"`

	// Zone is the cluster's zone.
	Zone string `json:"zone"`

	// Network is the UUID of the cluster's private network.
	Network string `json:"network"`

	// Version is the cluster's Kubernetes minor version.
	// +optional
	Version string `json:"version,omitempty"`

	// PrivateNodes is true when the cluster's nodes have no public address.
	// +optional
	PrivateNodes bool `json:"privateNodes,omitempty"`

	// EncryptedStorage is true when the cluster encrypts its nodes' disks. New nodes follow it, and it replaces none.
	// +optional
	EncryptedStorage bool `json:"encryptedStorage,omitempty"`

	// NodeLimit is the most nodes that the cluster's plan allows. Packing uses it unless the controller is given a limit.
	// +optional
	NodeLimit int32 `json:"nodeLimit,omitempty"`
}

// Usable reports whether servers can be launched in the zone.
func (z *ZoneStatus) Usable() bool {
	return z != nil && z.Template != nil && z.Message == ""
}

// NetworkUUIDs is the value of AnnotationNetworks for a server launched in the zone now.
func (z *ZoneStatus) NetworkUUIDs() string {
	return strings.Join(lo.Map(z.Networks, func(n PrivateNetwork, _ int) string { return n.UUID }), ",")
}

// Zone returns the status of a zone, or nil.
func (s *UpCloudNodeClassStatus) Zone(id string) *ZoneStatus {
	for i := range s.Zones {
		if s.Zones[i].ID == id {
			return &s.Zones[i]
		}
	}
	return nil
}

// ReadyConditions returns the conditions that a NodeClass needs to be Ready, with each before those that its failure can
// cause: a wrong UKS cluster leaves no usable zone, and without a zone there is no template.
func ReadyConditions() []string {
	return []string{ConditionValidationSucceeded, ConditionZonesReady, ConditionStorageTemplateReady}
}

func (c *UpCloudNodeClass) StatusConditions(opts ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions(ReadyConditions()...).For(c, opts...)
}

func (c *UpCloudNodeClass) GetConditions() []status.Condition { return c.Status.Conditions }

func (c *UpCloudNodeClass) SetConditions(conditions []status.Condition) {
	c.Status.Conditions = conditions
}
