package v1alpha1

import (
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// UpCloudNodeClass describes the UpCloud servers that a NodePool launches: where they run, their disk and networks,
// and how they join the cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=upcloudnodeclasses,scope=Cluster,categories=karpenter,shortName={ucnc,ucncs}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Zones",type=string,JSONPath=`.status.usableZones`,priority=1
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.status.storageTemplate.title`,priority=1
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.conditions[?(@.status!="True")].reason`
type UpCloudNodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec UpCloudNodeClassSpec `json:"spec"`
	// +optional
	Status UpCloudNodeClassStatus `json:"status,omitzero"`
}

// UpCloudNodeClassList is a list of UpCloudNodeClasses.
//
// +kubebuilder:object:root=true
type UpCloudNodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UpCloudNodeClass `json:"items"`
}

// UpCloudNodeClassSpec is the desired shape of the servers. Changing a field replaces the existing nodes, unless the
// field says otherwise.
//
// +kubebuilder:validation:XValidation:rule="(has(self.bootstrap) && has(self.bootstrap.uks)) || (has(self.storage) && (has(self.storage.template) || has(self.storage.templateSelectorTerms)))",message="storage.template is required: set it to a template's UUID, or set storage.templateSelectorTerms"
// +kubebuilder:validation:XValidation:rule="(has(self.bootstrap) && has(self.bootstrap.uks)) || !has(self.network) || !has(self.network.interfaces) || self.network.interfaces.all(i, i.type != 'private' || (has(i.network) && size(i.network) > 0) || has(i.networkSelectorTerms))",message="network.interfaces: a private interface needs a network: set network to its UUID, or set networkSelectorTerms"
// +kubebuilder:validation:XValidation:rule="!has(self.firewallRules) || size(self.firewallRules) == 0 || !has(self.firewall) || self.firewall",message="firewallRules have no effect with firewall: false; remove one of the two"
// +kubebuilder:validation:XValidation:rule="!has(self.openPorts) || size(self.openPorts) == 0 || has(self.bootstrap)",message="openPorts is applied by the join step: set bootstrap, or use firewallRules"
// +kubebuilder:validation:XValidation:rule="!has(self.openPorts) || size(self.openPorts) == 0 || !has(self.firewallRules) || size(self.firewallRules) == 0",message="firewallRules alone decide what is open, so openPorts would have no effect; remove one of the two"
// +kubebuilder:validation:XValidation:rule="!has(self.host) || has(self.bootstrap)",message="host is applied by the join step: set bootstrap, or put these settings in userData"
// +kubebuilder:validation:XValidation:rule="!has(self.host) || !has(self.host.prePullImages) || size(self.host.prePullImages) == 0 || !has(self.bootstrap) || !has(self.bootstrap.talos)",message="host.prePullImages cannot be set in a Talos machine config: remove the field, and put the images in the template's image cache"
// +kubebuilder:validation:XValidation:rule="!has(self.requireUserDataSuccess) || !self.requireUserDataSuccess || (has(self.bootstrap) && !has(self.bootstrap.talos))",message="requireUserDataSuccess needs a bootstrap mode that uses cloud-init: set bootstrap, or remove the field"
type UpCloudNodeClassSpec struct {
	// Zones are the UpCloud zones to launch in, such as fi-hel1. The default is the UKS cluster's zone, or else the
	// controller's CLUSTER_ZONE. Adding a zone replaces no node; removing one replaces only the nodes in it.
	// +listType=set
	// +optional
	Zones []string `json:"zones,omitempty"`

	// Storage is the root disk. It is required unless bootstrap.uks is set.
	// +optional
	Storage Storage `json:"storage,omitzero"`

	// Bootstrap makes nodes join the cluster by themselves. Without it, userData must do so.
	// +optional
	Bootstrap *Bootstrap `json:"bootstrap,omitempty"`

	// UserData is a shell script, cloud-config or MIME message for cloud-init. If it contains "{{" it is a Go template
	// with .InstanceType, .Zone, .NodeLabels, .NodeLabelsCSV and .NodeTaintsCSV. It stays readable on the server for
	// the server's life.
	// +optional
	UserData string `json:"userData,omitempty"`

	// UserDataSecretRef names more user data, held in a Secret in the controller's namespace. Changing the Secret's
	// content replaces the nodes.
	// +optional
	UserDataSecretRef *SecretKeyRef `json:"userDataSecretRef,omitempty"`

	// RequireUserDataSuccess keeps a server from joining if one of your own scripts, or another step of cloud-init,
	// fails. It needs a bootstrap mode other than talos. Changing it replaces no node.
	// +optional
	RequireUserDataSuccess bool `json:"requireUserDataSuccess,omitempty"`

	// Host sets registry mirrors, the sandbox image, images to pull, a proxy and more certificate authorities. It needs bootstrap.
	// +optional
	Host Host `json:"host,omitzero"`

	// GPU sets how pods share a server's GPUs.
	// +optional
	GPU GPU `json:"gpu,omitzero"`

	// LoginUser is the account made on each server for SSH access.
	// +optional
	LoginUser *LoginUser `json:"loginUser,omitempty"`

	// Network lists the server's network interfaces.
	// +optional
	Network Network `json:"network,omitzero"`

	// ServerGroup is the UUID of a server group, whose anti-affinity policy spreads servers over hosts.
	// +optional
	ServerGroup string `json:"serverGroup,omitempty"`

	// Labels are put on the UpCloud servers, not on the Nodes. Edits apply in place.
	// +kubebuilder:validation:MaxProperties=246
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[ -^`-~][ -~]{1,31}$'))",message="a label key must be 2 to 32 printable ASCII characters and must not start with an underscore"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.lowerAscii() in ['karpenter.sh/managed-by', 'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim', 'karpenter.sh/created-at', 'karpenter.k8s.upcloud/nodeclass', 'karpenter_cluster_id', 'karpenter_nodeclaim_uid', 'karpenter_config', 'karpenter_held']))",message="the controller sets karpenter.sh/{managed-by,nodepool,nodeclaim,created-at}, karpenter.k8s.upcloud/nodeclass, karpenter_cluster_id, karpenter_nodeclaim_uid, karpenter_config and karpenter_held itself; choose another label key"
	// +optional
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// OpenPorts accept connections from the internet, such as 443, "30000-32767" or "51820/udp". Every other port of a
	// public interface is closed, but for SSH if loginUser has keys. It needs bootstrap.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="self.all(p, type(p) == string || (p >= 1 && p <= 65535))",message="a port must be from 1 to 65535"
	// +listType=atomic
	// +optional
	OpenPorts []intstr.IntOrString `json:"openPorts,omitempty"`

	// Firewall turns on UpCloud's firewall. By default it is on if there are firewallRules, or if the network plugin
	// may serve node ports ahead of the node's own filter. Edits apply in place.
	// +optional
	Firewall *bool `json:"firewall,omitempty"`

	// FirewallRules are set on each server, in order, before pods land on it. Edits apply in place. UpCloud's firewall
	// is stateless, so allow return traffic too. New nodes of a class with rules are not closed: the rules alone decide.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	// +optional
	FirewallRules []FirewallRule `json:"firewallRules,omitempty"`

	// FirewallDelaySeconds keeps pods off a new node for this long after its rules are set, as UpCloud may take two
	// minutes to apply them. The default is 0. Changing it replaces no node. The maximum leaves half of the ten
	// minutes that Karpenter waits for a replacement node.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=300
	// +optional
	FirewallDelaySeconds int32 `json:"firewallDelaySeconds,omitempty"`

	// Metadata is ignored: the metadata service is always on, because cloud-init needs it.
	// +optional
	Metadata *bool `json:"metadata,omitempty"`

	// SimpleBackup is an UpCloud backup schedule, such as "0400,dailies". The default is "no". Backups outlive their
	// server and are billed until you delete them.
	// +optional
	SimpleBackup string `json:"simpleBackup,omitempty"`

	// TimeZone is the server's time zone, such as Europe/Helsinki.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// HostnamePrefix makes the hostname <prefix>-<NodeClaim name> instead of the NodeClaim's name alone.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	HostnamePrefix string `json:"hostnamePrefix,omitempty"`

	// Kubelet sets what the scheduler may use of each node. With bootstrap it also configures the kubelet; without,
	// userData must give the kubelet the same numbers.
	// +optional
	Kubelet Kubelet `json:"kubelet,omitzero"`

	// UsePaidHour keeps each node from consolidation until shortly before the end of the hour that UpCloud has already
	// billed. Drift, expiry, repair and interruption are not held back. Changing it replaces no node.
	// +optional
	UsePaidHour bool `json:"usePaidHour,omitempty"`

	// Packing decides which set of nodes is bought for a batch of pods. Changing it drifts no node.
	// +optional
	Packing Packing `json:"packing,omitzero"`
}

// LabelValue is the value of an UpCloud label.
// +kubebuilder:validation:MaxLength=255
type LabelValue string

// LoginUser is an account on the server.
type LoginUser struct {
	// Username defaults to root.
	// +optional
	Username string `json:"username,omitempty"`

	// SSHKeys are public keys in authorized_keys format.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	// +optional
	SSHKeys []string `json:"sshKeys,omitempty"`
}

// SecretKeyRef names one key of a Secret in the controller's namespace.
type SecretKeyRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Key is the key within the Secret. It may be left out if the Secret has only one.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// UKS returns the managed Kubernetes settings, or nil in every other mode.
func (s *UpCloudNodeClassSpec) UKS() *UKSBootstrap {
	if s.Bootstrap == nil {
		return nil
	}
	return s.Bootstrap.UKS
}

// MaxZones is the most zones that a valid class names.
const MaxZones = 64

// WantedZones returns the zones that the class asks for, usable or not. It is empty while a UKS cluster's zone is
// unknown. Each zone costs an offering for every plan, so a class that names too many keeps those it last resolved.
func (c *UpCloudNodeClass) WantedZones(clusterZone string) []string {
	switch {
	case len(c.Spec.Zones) > MaxZones:
		return lo.Map(c.Status.Zones, func(zone ZoneStatus, _ int) string { return zone.ID })
	case len(c.Spec.Zones) > 0:
		return c.Spec.Zones
	case c.Spec.UKS() == nil:
		return []string{clusterZone}
	case c.Status.UKS != nil:
		return []string{c.Status.UKS.Zone}
	default:
		return nil
	}
}

// GPU sets how pods share a server's GPUs.
type GPU struct {
	// TimeSlices is how many pods that each ask for one GPU share a GPU. The default is 1. NodePool limits count slices.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	// +optional
	TimeSlices int32 `json:"timeSlices,omitempty"`
}

// Slices is how many nvidia.com/gpu a node offers for each of its GPUs.
func (g GPU) Slices() int { return max(1, int(g.TimeSlices)) }

// PackingMode says what a batch of pods is packed for.
// +kubebuilder:validation:Enum=Cheapest;FewestNodes
type PackingMode string

const (
	// PackingCheapest buys the set of nodes with the lowest total price.
	PackingCheapest PackingMode = "Cheapest"
	// PackingFewestNodes fills one node up to the largest plan before it opens another, as Karpenter core does.
	PackingFewestNodes PackingMode = "FewestNodes"
)

// Packing decides which set of nodes is bought for a batch of pods.
type Packing struct {
	// Mode is Cheapest, the default, or FewestNodes.
	// +optional
	Mode PackingMode `json:"mode,omitempty"`

	// Split lets consolidation replace running nodes with several that together cost at least 10% less. It has no
	// effect with FewestNodes.
	// +optional
	Split bool `json:"split,omitempty"`
}

// Cheapest reports whether pods are packed for price.
func (p Packing) Cheapest() bool { return p.Mode != PackingFewestNodes }

func (p Packing) Splits() bool { return p.Split && p.Cheapest() }
