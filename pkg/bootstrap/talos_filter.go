package bootstrap

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// kubeSpanPort carries WireGuard, which answers only the cluster's own nodes.
const kubeSpanPort = 51820

// Talos's rules cannot name an interface, so the source address has to tell the cluster from the internet.
var (
	privateSubnets = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"}
	insideSubnets  = append([]string{"fc00::/7", "fe80::/10"}, privateSubnets...)
)

// closeIngress turns on Talos's ingress firewall. The config's own rules keep deciding the ports that they name.
func (c *talosConfig) closeIngress(filter *v1alpha1.NodeFilter) {
	const kind = "NetworkDefaultActionConfig"
	action := c.first(kind)
	if action == nil {
		action = document{"apiVersion": "v1alpha1", "kind": kind}
		c.documents = append(c.documents, action)
	}
	if action["ingress"] != "block" {
		action["ingress"] = "block"
		c.admit("inside", c.portsWithoutRule(), slices.Concat(insideSubnets, c.podSubnets()))
	}
	open := slices.Clone(filter.OpenPorts)
	if c.usesKubeSpan() {
		open = append(open, v1alpha1.PortRange{Protocol: v1alpha1.UDP, First: kubeSpanPort, Last: kubeSpanPort})
	}
	c.admit("open", v1alpha1.MergePorts(open), []string{"0.0.0.0/0", "::/0"})
}

func (c *talosConfig) admit(name string, ranges []v1alpha1.PortRange, subnets []string) {
	for _, group := range lo.PartitionBy(ranges, func(r v1alpha1.PortRange) string { return r.Protocol }) {
		rule := c.ensure("NetworkRuleConfig", fmt.Sprintf("%s-%s-%s", talosDocumentName, name, group[0].Protocol))
		rule["ingress"] = lo.Map(subnets, func(subnet string, _ int) document { return document{"subnet": subnet} })
		rule["portSelector"] = document{"protocol": group[0].Protocol, "ports": lo.Map(group, func(r v1alpha1.PortRange, _ int) any {
			if r.First == r.Last {
				return r.First
			}
			return r.Ports()
		})}
	}
}

// portsWithoutRule returns the TCP and UDP ports that none of the config's own rules names.
func (c *talosConfig) portsWithoutRule() []v1alpha1.PortRange {
	var named []v1alpha1.PortRange
	for _, rule := range c.ofKind("NetworkRuleConfig") {
		for _, ports := range rule.at("portSelector").list("ports") {
			if first, last, err := v1alpha1.Ports(fmt.Sprint(ports)).Range(); err == nil {
				named = append(named, v1alpha1.PortRange{Protocol: rule.text("portSelector", "protocol"), First: first, Last: last})
			}
		}
	}
	var gaps []v1alpha1.PortRange
	for _, protocol := range []string{v1alpha1.TCP, v1alpha1.UDP} {
		next := 1
		for _, taken := range append(v1alpha1.MergePorts(named), v1alpha1.PortRange{Protocol: protocol, First: 1 << 16}) {
			if taken.Protocol != protocol {
				continue
			}
			if taken.First > next {
				gaps = append(gaps, v1alpha1.PortRange{Protocol: protocol, First: next, Last: taken.First - 1})
			}
			next = taken.Last + 1
		}
	}
	return gaps
}

// podSubnets are admitted so that pods reach the kubelet even if their addresses are not private ones.
func (c *talosConfig) podSubnets() []string {
	subnets, _ := c.main.value("cluster", "network", "podSubnets").([]any)
	return lo.FilterMap(subnets, func(subnet any, _ int) (string, bool) {
		prefix, err := netip.ParsePrefix(fmt.Sprint(subnet))
		return prefix.String(), err == nil && !prefix.Addr().IsPrivate()
	})
}

// UsesKubeSpan reports whether a machine config sends all traffic between nodes through WireGuard.
func UsesKubeSpan(machineConfig string) bool {
	config, _ := readTalosConfig(machineConfig) // rendering reports the error
	return config.usesKubeSpan()
}

func (c *talosConfig) usesKubeSpan() bool {
	return c.main.value("machine", "network", "kubespan", "enabled") == true || c.first("KubeSpanConfig")["enabled"] == true
}
