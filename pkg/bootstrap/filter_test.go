package bootstrap_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
)

func closedNode() *bootstrap.Node {
	node := newNode()
	node.Interfaces = append(node.Interfaces, v1alpha1.Interface{Type: v1alpha1.InterfacePublic})
	node.Filter = v1alpha1.NodeFilter{Closed: true, BehindRules: true, OpenPorts: []v1alpha1.PortRange{
		{Protocol: "tcp", First: 443, Last: 443}, {Protocol: "udp", First: 5000, Last: 5010},
	}}
	return node
}

var _ = Describe("Talos's ingress firewall", func() {
	const worker = "machine: {type: worker, kubelet: {nodeIP: {validSubnets: [10.1.0.0/24]}}"
	render := func(config string, masked bool) []string {
		return strings.Split(lo.Must(bootstrap.Render(closedNode(), nil, &bootstrap.Talos{MachineConfig: config, Masked: masked})), "---\n")
	}
	rule := func(name string, lines ...string) OmegaMatcher {
		return ContainElement(And(ContainSubstring("name: zz-karpenter-"+name), ContainSubstring(strings.Join(lines, "\n    "))))
	}

	DescribeTable("follows the config's own settings, also in a preview", func(config string, expected OmegaMatcher) {
		for _, masked := range []bool{false, true} {
			Expect(render(config, masked)).To(And(expected, ContainElement(ContainSubstring("ingress: block")), rule("open-tcp", "- 443")))
		}
	},
		Entry("by widening none of its rules",
			worker+"}\n---\n{kind: NetworkDefaultActionConfig, ingress: accept}\n---\n{kind: NetworkRuleConfig, portSelector: {protocol: tcp, ports: [50000-65535, 1, 10250]}}",
			And(rule("inside-tcp", "ports:", "- 2-10249", "- 10251-49999\n  protocol"), rule("inside-udp", "- 1-65535"), Not(ContainElement(ContainSubstring("accept"))))),
		Entry("by admitting only the open ports if it blocks already", worker+"}\n---\n{kind: NetworkDefaultActionConfig, ingress: block}",
			Not(ContainElement(ContainSubstring("inside")))),
		Entry("by opening KubeSpan's port", worker+", network: {kubespan: {enabled: true}}}", rule("open-udp", "- 5000-5010", "- 51820")),
		Entry("by admitting pods whose addresses are not private ones", worker+"}\ncluster: {network: {podSubnets: [198.18.0.0/16]}}",
			rule("inside-tcp", "subnet: 198.18.0.0/16")),
	)
})
