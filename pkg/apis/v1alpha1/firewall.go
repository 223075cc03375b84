package v1alpha1

import (
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// AnnotationFirewallSettles is the time until which a new node waits for its rules to apply. It is on a NodeClaim only
// if its class has a firewall delay.
const AnnotationFirewallSettles = Group + "/firewall-settles-at"

// FirewallRule is one rule of UpCloud's firewall. The first rule that matches a packet decides. A last rule with only
// a direction and an action is the default for that direction.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.sourcePorts) || has(self.destinationPorts)) || (has(self.protocol) && self.protocol != 'icmp')",message="ports need protocol: tcp or udp"
// +kubebuilder:validation:XValidation:rule="!has(self.icmpType) || (has(self.protocol) && self.protocol == 'icmp')",message="icmpType needs protocol: icmp"
type FirewallRule struct {
	// Direction is in or out.
	// +kubebuilder:validation:Enum=in;out
	Direction string `json:"direction"`

	// Action is accept or drop.
	// +kubebuilder:validation:Enum=accept;drop
	Action string `json:"action"`

	// Family defaults to that of the rule's addresses. A rule with neither applies to both families.
	// +optional
	Family IPFamily `json:"family,omitempty"`

	// Protocol is tcp, udp or icmp. The default is all of them.
	// +kubebuilder:validation:Enum=tcp;udp;icmp
	// +optional
	Protocol string `json:"protocol,omitempty"`

	// Source is an address or a CIDR block. The default is any.
	// +optional
	Source Addresses `json:"source,omitempty"`

	// Destination is an address or a CIDR block. The default is any.
	// +optional
	Destination Addresses `json:"destination,omitempty"`

	// SourcePorts is a port or a range, such as "53" or "30000-32767". The default is any.
	// +optional
	SourcePorts Ports `json:"sourcePorts,omitempty"`

	// DestinationPorts is a port or a range, such as "22" or "30000-32767". The default is any.
	// +optional
	DestinationPorts Ports `json:"destinationPorts,omitempty"`

	// ICMPType is the type of ICMP message. The default is any.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	// +optional
	ICMPType *int `json:"icmpType,omitempty"`

	// Comment is shown in UpCloud's control panel.
	// +kubebuilder:validation:MaxLength=250
	// +optional
	Comment string `json:"comment,omitempty"`
}

// Addresses is one IP address or a CIDR block.
// +kubebuilder:validation:MaxLength=49
// +kubebuilder:validation:XValidation:rule="isIP(self) || isCIDR(self)",message="must be an IP address or a CIDR block, such as 10.0.0.0/8"
type Addresses string

// Ports is one port or a range of them.
// +kubebuilder:validation:Pattern=`^[0-9]{1,5}(-[0-9]{1,5})?$`
type Ports string

// hasRules reports whether new servers get rules: the class's own, or those that back up a closed node's filter.
func (c *UpCloudNodeClass) hasRules() bool {
	return len(c.Spec.FirewallRules) > 0 || lo.FromPtr(c.NodeFilter()).BehindRules
}

// FirewallOn reports whether new servers run with UpCloud's firewall on.
func (c *UpCloudNodeClass) FirewallOn() bool { return c.hasRules() || lo.FromPtr(c.Spec.Firewall) }

// FirewallDelay is how long pods stay off a new node after its rules are set. Without rules there is no delay.
func (c *UpCloudNodeClass) FirewallDelay() time.Duration {
	if !c.hasRules() {
		return 0
	}
	return time.Duration(c.Spec.FirewallDelaySeconds) * time.Second
}

// FirewallSettles returns when a claim's firewall delay ends, or the zero time if it has had none.
func FirewallSettles(claim *karpv1.NodeClaim) time.Time {
	settles, _ := time.Parse(time.RFC3339, claim.Annotations[AnnotationFirewallSettles])
	return settles
}

// FirewallWithoutRules is the value of AnnotationFirewall for a server on which the controller has set no rule.
func FirewallWithoutRules(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
