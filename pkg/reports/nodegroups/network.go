package nodegroups

import "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"

func (c *Conversion) keepNetwork(source *Source) {
	spec, private := &c.Class.Spec, source.Cluster.PrivateNodes
	if !c.Group.UtilityNetwork {
		spec.Network.Interfaces = []v1alpha1.Interface{{Type: v1alpha1.InterfacePrivate}}
		if !private {
			spec.Network.Interfaces = append(spec.Network.Interfaces, v1alpha1.Interface{Type: v1alpha1.InterfacePublic})
		}
	}
	switch {
	case private:
		c.chose("Nodes have no public address, as in the group.")
	case source.Trial:
		spec.Firewall = new(true)
		c.chose("The firewall is on with UpCloud's own rules, as a trial account cannot set any. Import again once the trial has ended.")
	default:
		c.chose("The public address is closed, but for SSH if the class has keys. List other ports in spec.openPorts.")
	}
	if c.Group.AntiAffinity {
		c.omit("anti-affinity", "UKS manages the group's server group, so these nodes may share a host",
			"create a server group with anti-affinity, and set spec.serverGroup to its UUID")
	}
}
