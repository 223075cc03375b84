package nodeclass

import (
	"context"
	"fmt"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const reasonNetworkInvalid = "NetworkValidationFailed"

func (r *resolution) resolveNetworks(ctx context.Context) error {
	var lookupErr error
	r.inEachZone(v1alpha1.ConditionValidationSucceeded, func(zone *v1alpha1.ZoneStatus) problem {
		for i, nic := range r.class.Interfaces() {
			if nic.Type != v1alpha1.InterfacePrivate {
				continue
			}
			matches, err := r.matchNetworks(ctx, zone.ID, &nic)
			if err != nil {
				lookupErr = err
				return problem{}
			}
			field := fmt.Sprintf("spec.network.interfaces[%d]", i)
			switch len(matches) {
			case 0:
				fix := r.networksOnOffer(ctx, zone.ID, &nic)
				return problem{reasonNetworkInvalid, field + " matches no private network in this zone; " + fix}
			case 1:
				zone.Networks = append(zone.Networks, v1alpha1.PrivateNetwork{UUID: matches[0].UUID, Name: matches[0].Name})
			default:
				return problem{reasonNetworkInvalid, fmt.Sprintf("%s matches %s; narrow its networkSelectorTerms to one", field,
					candidates(matches, func(n upcloud.Network) (string, string) { return n.Name, n.UUID }))}
			}
		}
		return problem{}
	})
	return lookupErr
}

func (r *resolution) matchNetworks(ctx context.Context, zone string, nic *v1alpha1.Interface) ([]upcloud.Network, error) {
	switch uks := r.class.Status.UKS; {
	case nic.Network != "":
		return r.Networks.Select(ctx, zone, []v1alpha1.NetworkSelectorTerm{{UUID: nic.Network}}, r.maxAge)
	case len(nic.NetworkSelectorTerms) > 0:
		return r.Networks.Select(ctx, zone, nic.NetworkSelectorTerms, r.maxAge)
	case uks != nil:
		return []upcloud.Network{{UUID: uks.Network}}, nil
	default:
		return nil, nil
	}
}

func (r *resolution) checkServerGroup(ctx context.Context) error {
	uuid := r.class.Spec.ServerGroup
	if uuid == "" || r.SkipServerGroupCheck {
		return nil
	}
	_, err := r.Networks.ServerGroup(ctx, uuid, r.maxAge)
	if kind := upcloud.KindOf(err); r.isMissing(err) || kind == upcloud.KindForbidden || kind == upcloud.KindInvalid {
		r.invalid("ServerGroupValidationFailed", "spec.serverGroup: cannot use %q (%s); %s",
			uuid, err, r.uuidsOnOffer(ctx, r.listings.groups, uuid, "upctl server-group list"))
		return nil
	}
	return err
}

func (c *Resolver) cloudControllerProblem(class *v1alpha1.UpCloudNodeClass) problem {
	if !c.CloudControllerManager || class.HasPrivateInterface() {
		return problem{}
	}
	return problem{"NoPrivateInterface", "UpCloud's cloud controller manager will not initialise nodes that have no private interface; " +
		"add one to spec.network.interfaces, or set CLOUD_CONTROLLER_MANAGER=false if the cluster runs without it"}
}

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
