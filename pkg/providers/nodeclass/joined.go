package nodeclass

import (
	"cmp"
	"context"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// nodesHaveJoined reports whether nodes get through on the class's route: a kubelet reports now, or a NodePool's latest
// nodes registered. The second holds for a pool that has since scaled to zero.
func (r *resolution) nodesHaveJoined(ctx context.Context) (bool, error) {
	classes, pools, nodes := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}, &corev1.NodeList{}
	err := cmp.Or(
		r.Kube.List(ctx, classes, client.UnsafeDisableDeepCopy), r.Kube.List(ctx, pools, client.UnsafeDisableDeepCopy),
		r.Kube.List(ctx, nodes, client.HasLabels{v1alpha1.LabelNodeClass}, client.UnsafeDisableDeepCopy),
	)
	if meta.IsNoMatchError(err) {
		// The CRDs are not installed yet.
		return false, nil
	}
	if err != nil {
		return false, err
	}
	alike := sets.New[string]()
	for i := range classes.Items {
		if routeOf(&classes.Items[i]) == routeOf(r.class) {
			alike.Insert(classes.Items[i].Name)
		}
	}
	reports := func(node corev1.Node) bool {
		return alike.Has(node.Labels[v1alpha1.LabelNodeClass]) && nodeutils.GetCondition(&node, corev1.NodeReady).Status != corev1.ConditionUnknown
	}
	registers := func(pool karpv1.NodePool) bool {
		ref := pool.Spec.Template.Spec.NodeClassRef
		return v1alpha1.IsNodeClassRef(ref) && alike.Has(ref.Name) &&
			pool.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeNodeRegistrationHealthy).IsTrue()
	}
	return slices.ContainsFunc(nodes.Items, reports) || slices.ContainsFunc(pools.Items, registers), nil
}
