package bootstrap

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	metadataAddress = "169.254.169.254"
	// outgoingPorts is Linux's own range for new connections, so any stateless rules that work admit answers to it.
	outgoingPorts = "32768-60999"
)

// installFilter puts the node's filter in force, and keeps the service that runs the kubelet from starting without it.
func (s *script) installFilter(node *Node, service string) {
	s.run("prepare_filter", strconv.FormatBool(node.hasInterface(v1alpha1.InterfacePublic)))
	s.fill("/etc/karpenter/filter.nft", nftTable("inet", filterChains(&node.Filter)...))
	// A plugin that routes with eBPF skips the forward hook, but not the egress hook. Only a packet of the host's own
	// has a socket in this network namespace, and so a user ID.
	s.fill("/etc/karpenter/egress.nft", nftTable("netdev", nftChain("egress", "filter hook egress devices = { @INTERFACES@ } priority 0",
		"ip daddr "+metadataAddress+" meta skuid >= 0 accept",
		"ip daddr "+metadataAddress+" tcp flags syn drop",
	)))
	s.run("start_filter", service)
}

func filterChains(filter *v1alpha1.NodeFilter) []string {
	chains := []string{nftChain("forward", "filter hook forward priority -10", "ip daddr "+metadataAddress+" reject")}
	if filter.Closed {
		rules := []string{
			"iifname != { @PUBLIC@ } accept",
			"ct state established,related accept",
			"icmpv6 type { nd-router-advert, nd-neighbor-solicit, nd-neighbor-advert, mld-listener-query } accept",
			"meta nfproto ipv4 udp sport 67 udp dport 68 accept",
			"ip6 saddr fe80::/10 udp dport 546 accept",
		}
		for _, open := range filter.OpenPorts {
			rules = append(rules, fmt.Sprintf("%s dport %s accept", open.Protocol, open.Ports()))
		}
		if filter.BehindRules {
			// An eBPF plugin has already rewritten such a packet for a pod. Only UpCloud's rules saw its original port.
			rules = append(rules, "fib daddr type unicast accept")
		}
		// This runs after connection tracking and before kube-proxy's DNAT, so it covers node ports and host ports too.
		chains = append(chains, nftChain("prerouting", "filter hook prerouting priority -140", append(rules, "drop")...))
	}
	if filter.BehindRules {
		// This runs before the network plugin's own masquerading, which may pick any port from 1024.
		const outgoing = "oifname { @PUBLIC@ } meta l4proto { tcp, udp } "
		rules := []string{outgoing + "fib saddr type != local masquerade to :" + outgoingPorts + " fully-random"}
		if filter.Closed {
			// The host's own range may have been widened, and Linux moves a port that a pod has taken to any from 1024. Ports
			// below that are chosen on purpose, as for DHCP and NTP.
			rules = append(rules, outgoing+"th sport >= 1024 snat to :"+outgoingPorts)
		}
		chains = append(chains, nftChain("postrouting", "nat hook postrouting priority 90", rules...))
	}
	return chains
}

// nftTable replaces our own table in one step, and leaves those of kube-proxy and the network plugin alone.
func nftTable(family string, chains ...string) string {
	return fmt.Sprintf("table %[1]s karpenter\ndelete table %[1]s karpenter\ntable %[1]s karpenter {\n%[2]s}",
		family, strings.Join(chains, ""))
}

func nftChain(name, kind string, rules ...string) string {
	return fmt.Sprintf("  chain %s {\n    type %s;\n    %s\n  }\n", name, kind, strings.Join(rules, "\n    "))
}
