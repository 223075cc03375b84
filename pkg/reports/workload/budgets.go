package workload

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Budgets are a cluster's PodDisruptionBudgets, by namespace.
type Budgets map[string][]budget

type budget struct {
	selector labels.Selector
	keepsOne bool
}

func ReadBudgets(ctx context.Context, kube client.Reader) (Budgets, error) {
	list := &policyv1.PodDisruptionBudgetList{}
	if err := kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("reading PodDisruptionBudgets: %w", err)
	}
	budgets := Budgets{}
	for _, each := range lo.ToSlicePtr(list.Items) {
		if selector, err := metav1.LabelSelectorAsSelector(each.Spec.Selector); err == nil {
			budgets[each.Namespace] = append(budgets[each.Namespace], budget{selector, each.Status.DesiredHealthy > 0})
		}
	}
	return budgets, nil
}

// KeepsOne reports whether a budget keeps a drain from evicting a pod and all its replicas at once.
func (b Budgets) KeepsOne(pod *corev1.Pod) bool {
	return lo.SomeBy(b[pod.Namespace], func(each budget) bool { return each.keepsOne && each.selector.Matches(labels.Set(pod.Labels)) })
}
