package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const maxFirewallRules = 1000

// FirewallRules puts a class's rules in UpCloud's form. A rule that fits both address families becomes two, except for
// a default rule, which has none.
func FirewallRules(rules []v1alpha1.FirewallRule) ([]upcloud.FirewallRule, error) {
	var converted []upcloud.FirewallRule
	for i, rule := range rules {
		base, err := firewallRule(&rule)
		if err != nil {
			return nil, fmt.Errorf("spec.firewallRules[%d].%w", i, err)
		}
		if base.Family != "" || base.Protocol == "" {
			converted = append(converted, base)
			continue
		}
		for _, family := range []v1alpha1.IPFamily{v1alpha1.IPv4, v1alpha1.IPv6} {
			base.Family = string(family)
			converted = append(converted, base)
		}
	}
	if len(converted) > maxFirewallRules {
		return nil, fmt.Errorf("spec.firewallRules come to %d rules and UpCloud allows %d; set family on those that need only one",
			len(converted), maxFirewallRules)
	}
	return converted, nil
}

func firewallRule(rule *v1alpha1.FirewallRule) (upcloud.FirewallRule, error) {
	out := upcloud.FirewallRule{
		Direction: rule.Direction, Action: rule.Action, Protocol: rule.Protocol, Comment: rule.Comment, Family: string(rule.Family),
	}
	var err error
	if out.SourceAddressStart, out.SourceAddressEnd, err = addressRange(rule.Source, &out.Family); err != nil {
		return out, fmt.Errorf("source: %w", err)
	}
	if out.DestinationAddressStart, out.DestinationAddressEnd, err = addressRange(rule.Destination, &out.Family); err != nil {
		return out, fmt.Errorf("destination: %w", err)
	}
	if out.SourcePortStart, out.SourcePortEnd, err = portRange(rule.SourcePorts); err != nil {
		return out, fmt.Errorf("sourcePorts: %w", err)
	}
	if out.DestinationPortStart, out.DestinationPortEnd, err = portRange(rule.DestinationPorts); err != nil {
		return out, fmt.Errorf("destinationPorts: %w", err)
	}
	if rule.ICMPType != nil {
		out.ICMPType = strconv.Itoa(*rule.ICMPType)
	}
	return out, nil
}

// addressRange also sets the rule's family, or checks it if it is set.
func addressRange(text v1alpha1.Addresses, family *string) (first, last string, err error) {
	if text == "" {
		return "", "", nil
	}
	prefix, err := netip.ParsePrefix(string(text))
	if address, addressErr := netip.ParseAddr(string(text)); addressErr == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return "", "", fmt.Errorf("%q is not an IP address or a CIDR block", text)
	}
	own := v1alpha1.IPv6
	if prefix.Addr().Is4() {
		own = v1alpha1.IPv4
	}
	*family = cmp.Or(*family, string(own))
	if *family != string(own) {
		return "", "", fmt.Errorf("%s is %s and the rest of the rule is %s; write one rule for each", text, own, *family)
	}
	end := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < prefix.Addr().BitLen(); bit++ {
		end[bit/8] |= 0x80 >> (bit % 8)
	}
	lastAddress, _ := netip.AddrFromSlice(end)
	return prefix.Masked().Addr().String(), lastAddress.String(), nil
}

func portRange(text v1alpha1.Ports) (first, last string, err error) {
	if text == "" {
		return "", "", nil
	}
	low, high, err := text.Range()
	return strconv.Itoa(low), strconv.Itoa(high), err
}

// BackstopRules are rules for UpCloud's firewall. Some network plugins serve node ports and host ports before the
// node's own filter sees the packets, and these rules close those ports. The firewall is stateless, so they must admit
// every port that a reply may come to. The node's filter guards those.
func BackstopRules(filter *v1alpha1.NodeFilter, mode v1alpha1.Mode) []v1alpha1.FirewallRule {
	const in, accept, udp = "in", "accept", v1alpha1.UDP
	rules := []v1alpha1.FirewallRule{
		// The destination keeps a forged source from opening the public address.
		{Direction: in, Action: accept, Source: "10.0.0.0/8", Destination: "10.0.0.0/8", Comment: "Utility network"},
		{Direction: in, Action: accept, Protocol: "icmp"},
		{Direction: in, Action: accept, Protocol: udp, Family: v1alpha1.IPv4, SourcePorts: "67", DestinationPorts: "68", Comment: "DHCP"},
		{Direction: in, Action: accept, Protocol: udp, Family: v1alpha1.IPv6, SourcePorts: "547", DestinationPorts: "546",
			Comment: "DHCPv6"},
		{Direction: in, Action: accept, Protocol: udp, SourcePorts: "123", DestinationPorts: "123", Comment: "NTP"},
	}
	admit := func(protocol string, ports v1alpha1.Ports, comment string) {
		rule := v1alpha1.FirewallRule{Direction: in, Action: accept, Protocol: protocol, DestinationPorts: ports, Comment: comment}
		rules = append(rules, rule)
	}
	for _, open := range filter.OpenPorts {
		admit(open.Protocol, open.Ports(), "Open")
	}
	for _, protocol := range []string{v1alpha1.TCP, v1alpha1.UDP} {
		admit(protocol, "32768-65535", "Answers")
		// Talos cannot keep masqueraded connections on the high ports.
		if mode == v1alpha1.ModeTalos {
			admit(protocol, "1024-29999", "Answers")
		}
	}
	return append(rules, v1alpha1.FirewallRule{Direction: "out", Action: accept}, v1alpha1.FirewallRule{Direction: in, Action: "drop"})
}
