package nodeclass

import (
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// checkTrial rejects firewall rules on a trial account, which cannot set them. Its servers would never register.
func (r *resolution) checkTrial() {
	if len(r.class.Spec.FirewallRules) > 0 && r.InstanceTypes.Quota.Account().Trial {
		r.invalid(string(upcloud.KindTrial), "spec.firewallRules: this is a trial account; %s; or %s",
			instance.TrialFirewallAdvice, upcloud.KindTrial.Advice())
	}
}

// firewallProblem warns of nodes that anyone can reach.
func (c *Resolver) firewallProblem(class *v1alpha1.UpCloudNodeClass) problem {
	const reason = "NoFirewall"
	const exposed = "nodes get a public address, on which anyone can reach the kubelet and the overlay network"
	spec := &class.Spec
	trial := c.InstanceTypes.Quota.Account().Trial
	// Only its cluster tells whether a UKS class has a public interface by default.
	undecided := spec.UKS() != nil && class.Status.UKS == nil && len(spec.Network.Interfaces) == 0
	switch {
	case undecided, !class.HasPublicInterface(), len(spec.FirewallRules) > 0:
		return problem{}
	case spec.Bootstrap != nil && class.Status.NodePortsBypassFilter && spec.Firewall != nil:
		return problem{reason, "the network plugin may serve node ports and host ports ahead of the nodes' own filter, " +
			"so anyone can reach them; remove spec.firewall, and the controller closes them with UpCloud's firewall"}
	case spec.Bootstrap != nil:
		return problem{}
	case trial && class.FirewallOn():
		return problem{message: "UpCloud sets the rules of a trial account; add spec.firewallRules once the trial has ended"}
	case trial:
		return problem{reason, "nodes get a public address and no firewall; " +
			"this is a trial account, which cannot set rules, so set spec.firewall to true"}
	case class.FirewallOn():
		return problem{reason, exposed + ", as a firewall without rules filters nothing; " +
			"add spec.firewallRules, unless another tool sets the rules"}
	default:
		return problem{reason, exposed + "; set spec.bootstrap, add spec.firewallRules, " +
			"or leave the public interface out of spec.network.interfaces"}
	}
}
