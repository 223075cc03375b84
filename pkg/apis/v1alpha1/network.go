package v1alpha1

import "slices"

// InterfaceType is the kind of network that an interface is on.
// +kubebuilder:validation:Enum=public;utility;private
type InterfaceType string

const (
	InterfacePublic  InterfaceType = "public"
	InterfaceUtility InterfaceType = "utility"
	InterfacePrivate InterfaceType = "private"
)

// IPFamily is an IP version.
// +kubebuilder:validation:Enum=IPv4;IPv6
type IPFamily string

const (
	IPv4 IPFamily = "IPv4"
	IPv6 IPFamily = "IPv6"
)

// Network lists the network interfaces of each server.
type Network struct {
	// Interfaces are attached in this order. The default is public IPv4, then utility. With bootstrap.uks it is the
	// cluster's private network, utility and, unless the cluster's nodes are private, public IPv4. UpCloud's cloud
	// controller manager initialises only nodes that have a private interface.
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.exists(i, i.type != 'public')",message="a node needs an internal address: add an interface of type utility or private"
	// +listType=atomic
	// +optional
	Interfaces []Interface `json:"interfaces,omitempty"`
}

// Interface is one network interface.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.network) && has(self.networkSelectorTerms))",message="set network or networkSelectorTerms, not both"
// +kubebuilder:validation:XValidation:rule="self.type == 'private' || !has(self.networkSelectorTerms)",message="networkSelectorTerms need type: private"
// +kubebuilder:validation:XValidation:rule="self.type != 'public' || !has(self.sourceIPFiltering) || self.sourceIPFiltering",message="UpCloud refuses sourceIPFiltering: false on a public interface; remove it"
type Interface struct {
	// Type is public, utility (UpCloud's network shared by the account's servers) or private.
	Type InterfaceType `json:"type"`

	// Network is the UUID of a private network, and is ignored on other types. With bootstrap.uks the default is the
	// cluster's network.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Network string `json:"network,omitempty"`

	// NetworkSelectorTerms choose a private network in each zone, as a private network belongs to one zone. A zone is
	// usable when exactly one network matches any term. Nodes are replaced when the choice changes.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +listType=atomic
	// +optional
	NetworkSelectorTerms []NetworkSelectorTerm `json:"networkSelectorTerms,omitempty"`

	// IPFamilies are the addresses of a public interface, and are ignored on other types. The default is IPv4.
	// +listType=set
	// +optional
	IPFamilies []IPFamily `json:"ipFamilies,omitempty"`

	// SourceIPFiltering drops packets whose source is not the interface's address. UpCloud's default is true. Turn it
	// off on a private interface that carries pod traffic without encapsulation.
	// +optional
	SourceIPFiltering *bool `json:"sourceIPFiltering,omitempty"`
}

// NetworkSelectorTerm matches the private networks that have every field that is set.
//
// +kubebuilder:validation:XValidation:rule="has(self.uuid) || has(self.name) || has(self.labels)",message="set uuid, name or labels"
type NetworkSelectorTerm struct {
	// UUID is the network's UUID.
	// +kubebuilder:validation:MinLength=1
	// +optional
	UUID string `json:"uuid,omitempty"`

	// Name is the network's whole name.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Name string `json:"name,omitempty"`

	// Labels must all be on the network.
	// +kubebuilder:validation:MinProperties=1
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
}

// Families returns the address families that the interface gets, IPv4 first.
func (i *Interface) Families() []IPFamily {
	if i.Type != InterfacePublic || len(i.IPFamilies) == 0 {
		return []IPFamily{IPv4}
	}
	return slices.Sorted(slices.Values(i.IPFamilies))
}

// Interfaces returns the interfaces that a server gets, defaults included.
func (c *UpCloudNodeClass) Interfaces() []Interface {
	switch {
	case len(c.Spec.Network.Interfaces) > 0:
		return c.Spec.Network.Interfaces
	case c.Spec.UKS() == nil:
		return []Interface{{Type: InterfacePublic}, {Type: InterfaceUtility}}
	case c.Status.UKS != nil && c.Status.UKS.PrivateNodes:
		return []Interface{{Type: InterfacePrivate}, {Type: InterfaceUtility}}
	default:
		return []Interface{{Type: InterfacePrivate}, {Type: InterfaceUtility}, {Type: InterfacePublic}}
	}
}

// PublicIPv4Count is the number of public IPv4 addresses that each server takes.
func (c *UpCloudNodeClass) PublicIPv4Count() int {
	count := 0
	for _, i := range c.Interfaces() {
		if i.Type == InterfacePublic && slices.Contains(i.Families(), IPv4) {
			count++
		}
	}
	return count
}

func (c *UpCloudNodeClass) HasPublicInterface() bool {
	return slices.ContainsFunc(c.Interfaces(), func(i Interface) bool { return i.Type == InterfacePublic })
}

func (c *UpCloudNodeClass) HasPrivateInterface() bool {
	return slices.ContainsFunc(c.Interfaces(), func(i Interface) bool { return i.Type == InterfacePrivate })
}
