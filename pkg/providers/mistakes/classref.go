package mistakes

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// InClassRef finds a nodeClassRef that no provider will act on. A kind that the cluster serves is assumed to be another
// provider's. If kinds is nil or fails, only AWS's kind and misspellings of ours are reported.
func InClassRef(pool *karpv1.NodePool, kinds meta.RESTMapper) []Mistake {
	ref := pool.Spec.Template.Spec.NodeClassRef
	if ref == nil || v1alpha1.IsNodeClassRef(ref) {
		return nil
	}
	isAWS := ref.Group == awsGroup || ref.Kind == "EC2NodeClass"
	resemblesKind := strings.HasPrefix(strings.ToLower(ref.Kind), "up") && advice.Nearest(ref.Kind, []string{v1alpha1.Kind}) != ""
	mistaken := isAWS || resemblesKind || resemblesGroup(strings.ToLower(ref.Group))
	if kinds != nil && ref.Group != v1alpha1.Group {
		_, err := kinds.RESTMapping(ref.GroupKind())
		mistaken = err != nil && (mistaken || meta.IsNoMatchError(err))
	}
	if !mistaken {
		return nil
	}
	return []Mistake{{
		Reason: UnknownNodeClassKind,
		Cause: fmt.Sprintf("spec.template.spec.nodeClassRef names the kind %.63q in the group %.253q, "+
			"so this provider launches no node for the pool", ref.Kind, ref.Group),
		Fix: fmt.Sprintf("use the kind %s and the group %s; "+
			"neither can be edited, so a pool that is already applied must be deleted first", v1alpha1.Kind, v1alpha1.Group),
	}}
}
