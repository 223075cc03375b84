package check

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const replaceAdvice = "replace them one at a time with `kubectl delete nodeclaim NAME`, or all of a NodePool's nodes " +
	"within its budgets by adding any annotation to its spec.template.metadata"

// checkOpenNodes counts the nodes that lack the filter which their class would give them now. They do not drift for it.
func (c *checker) checkOpenNodes(ctx context.Context) {
	const check = "open nodes"
	if !c.hasCRDs {
		return
	}
	classes, claims := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodeClaimList{}
	if !c.list(ctx, check, Failed, classes, claims) {
		return
	}
	byName := lo.KeyBy(lo.ToSlicePtr(classes.Items), (*v1alpha1.UpCloudNodeClass).GetName)
	names := map[string][]string{}
	for _, claim := range lo.ToSlicePtr(claims.Items) {
		if class := byName[lo.FromPtr(claim.Spec.NodeClassRef).Name]; class != nil && v1alpha1.IsLive(claim) {
			if gap := filterGap(v1alpha1.NodeFilterOf(claim), class); gap != "" {
				names[gap] = append(names[gap], claim.Name)
			}
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(names)) {
		c.warn(check, advice.Count(len(names[gap]), "node")+" "+gap+": "+firstFew(names[gap]), replaceAdvice)
	}
}

// filterGap says how a node's filter falls short of its class's, or returns "".
func filterGap(launched *v1alpha1.NodeFilter, class *v1alpha1.UpCloudNodeClass) string {
	has, wanted := lo.FromPtr(launched), class.NodeFilter()
	switch {
	case wanted == nil:
		return ""
	case wanted.Closed && !has.Closed:
		return "still open on the public address, but for any rules of UpCloud's firewall"
	case wanted.Closed && wanted.BehindRules && !has.BehindRules:
		return "still open on node ports and host ports"
	case has.Closed && len(class.Spec.FirewallRules) > 0:
		return "launched closed, before the class had spec.firewallRules, and still refusing what those admit"
	case launched == nil && class.Spec.Bootstrap.Talos == nil:
		return "on which pods can still read the join credential from the metadata service"
	default:
		return ""
	}
}
