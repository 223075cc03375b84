package drift

import (
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// openPorts compares the open ports of a node whose packet filter closes all others. A node without such a filter does
// not drift, and an edit of firewallRules replaces no node. SSH's port is ignored if the keys differ, which explains it.
func (n *Node) openPorts(earlier []Difference) []Difference {
	has, wanted := lo.FromPtr(v1alpha1.NodeFilterOf(n.Claim)), lo.FromPtr(n.Class.NodeFilter())
	if _, err := n.Class.Spec.ParseOpenPorts(); err != nil || !has.Closed || !wanted.Closed {
		return nil
	}
	var ignored []v1alpha1.PortRange
	if slices.ContainsFunc(earlier, func(d Difference) bool { return d.Field == "spec.loginUser.sshKeys" }) {
		ignored = []v1alpha1.PortRange{{Protocol: v1alpha1.TCP, First: v1alpha1.SSHPort, Last: v1alpha1.SSHPort}}
	}
	open := v1alpha1.MergePorts(slices.Concat(has.OpenPorts, ignored))
	if slices.Equal(open, v1alpha1.MergePorts(slices.Concat(wanted.OpenPorts, ignored))) {
		return nil
	}
	return []Difference{{Field: "spec.openPorts", Reason: v1alpha1.DriftNodeClass}}
}
