package drift

import (
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
)

// userDataFields share one result, so that text may move between the class and the Secret.
func (n *Node) userDataFields() []field {
	spec := &n.Class.Spec
	result := sync.OnceValues(n.userData)
	secret := field{path: "userDataSecretRef", result: result}
	if spec.UserDataSecretRef != nil {
		secret.written = n.Class.Status.UserDataHash
		// Adding or removing the Secret is an edit of the class.
		if n.Claim.Annotations[v1alpha1.AnnotationUserDataHash] != "" {
			secret.reason = v1alpha1.DriftUserData
		}
	}
	return []field{{path: "userData", written: strings.TrimRight(spec.UserData, "\n"), result: result}, secret}
}

// userData is what the user's own user data does on the node.
func (n *Node) userData() (any, bool) {
	spec, claim := &n.Class.Spec, n.Claim
	if spec.UserDataSecretRef != nil && n.SecretUserData == "" {
		return nil, false
	}
	sources := []bootstrap.Source{{Text: n.SecretUserData, Secret: true}, {Text: spec.UserData}}
	effectsWith := func(labels map[string]string) ([][]bootstrap.Effect, error) {
		return bootstrap.Effects(&bootstrap.Node{
			InstanceType: claim.Labels[corev1.LabelInstanceTypeStable], Zone: claim.Labels[corev1.LabelTopologyZone],
			ClaimLabels: labels, Taints: claim.Spec.Taints,
		}, sources, spec.Bootstrap != nil)
	}
	withAll, err := effectsWith(claim.Labels)
	if !slices.ContainsFunc(sources, func(s bootstrap.Source) bool { return strings.Contains(s.Text, ".NodeLabels") }) {
		return [][][]bootstrap.Effect{withAll, withAll}, err == nil
	}
	// A template sees the labels from before the launch, which added the well-known ones that the NodePool does not set.
	// Which those were is not recorded, so the template is tried with them and without.
	withFewest, errFewest := effectsWith(lo.OmitBy(claim.Labels, func(key, _ string) bool {
		return karpv1.WellKnownLabels.Has(key) && key != karpv1.NodePoolLabelKey
	}))
	return [][][]bootstrap.Effect{withAll, withFewest}, err == nil || errFewest == nil
}
