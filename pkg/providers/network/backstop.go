package network

import "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"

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
