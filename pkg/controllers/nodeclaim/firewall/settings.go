package firewall

import (
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
)

// settings are what UpCloud's firewall should have for one server.
type settings struct {
	rules []v1alpha1.FirewallRule
	// state is the value of AnnotationFirewall once the settings are in force: "off", "on", or a digest of the rules.
	state string
}

func settingsFor(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) settings {
	rules, filter, was := class.Spec.FirewallRules, lo.FromPtr(v1alpha1.NodeFilterOf(claim)), inForce(claim, class)
	if isBackstop(claim, class) {
		rules = network.BackstopRules(&filter, class.Spec.Bootstrap.Mode())
	}
	needsRules := v1alpha1.NodeFilterOf(claim) == nil || (filter.BehindRules && !filter.Closed)
	switch {
	case len(rules) > 0:
		return settings{rules: rules, state: v1alpha1.Digest(rules)}
	case needsRules && hasRules(was) && class.Spec.Bootstrap != nil && class.Spec.Firewall == nil:
		// The class no longer needs rules, but this node is not closed. Removing them would open it.
		return settings{state: was}
	default:
		return settings{state: v1alpha1.FirewallWithoutRules(lo.FromPtr(class.Spec.Firewall))}
	}
}

// isBackstop reports whether a server's rules are the controller's own, which back up the node's filter.
func isBackstop(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) bool {
	filter := lo.FromPtr(v1alpha1.NodeFilterOf(claim))
	return filter.Closed && filter.BehindRules && len(class.Spec.FirewallRules) == 0 && class.Spec.Firewall == nil
}

// inForce returns the firewall state last applied to a NodeClaim's server. A server that an earlier provider launched
// has no record, and is assumed to match spec.firewall and to have no rules from this controller.
func inForce(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) string {
	return lo.ValueOr(claim.Annotations, v1alpha1.AnnotationFirewall, v1alpha1.FirewallWithoutRules(lo.FromPtr(class.Spec.Firewall)))
}

func hasRules(state string) bool {
	return state != v1alpha1.FirewallWithoutRules(true) && state != v1alpha1.FirewallWithoutRules(false)
}
