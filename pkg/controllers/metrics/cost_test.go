package metrics

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

var _ = It("Costs have a series for each pool, node and namespace, for as long as it is there", func(ctx context.Context) {
	cpus := func(n string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(n)}
	}
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: "web-1", Labels: map[string]string{karpv1.NodePoolLabelKey: "web"},
			Annotations: map[string]string{v1alpha1.AnnotationHourlyPrice: "1", v1alpha1.AnnotationCurrency: "EUR"},
		},
		Spec:   karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind}},
		Status: karpv1.NodeClaimStatus{ProviderID: "id"},
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}, Spec: corev1.NodeSpec{ProviderID: "id"}, Status: corev1.NodeStatus{Allocatable: cpus("4")}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop"},
		Spec:       corev1.PodSpec{NodeName: "one", Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus("2")}}}},
	}
	kube := fake.NewClientBuilder().WithObjects(claim, node, pod).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).Build()
	instanceTypes := instancetype.NewProvider(instancetype.Config{Pricing: pricing.NewProvider(nil), Clock: clock.RealClock{}})
	controller := &Controller{Kube: kube, InstanceTypes: instanceTypes}
	costs := func() []string {
		Expect(controller.Reconcile(ctx)).Error().NotTo(HaveOccurred())
		return lo.FlatMap(lo.Must(crmetrics.Registry.Gather()), func(family *dto.MetricFamily, _ int) []string {
			name, ours := strings.CutPrefix(family.GetName(), "karpenter_upcloud_")
			return lo.FilterMap(family.GetMetric(), func(m *dto.Metric, _ int) (string, bool) {
				labels := lo.Map(m.GetLabel(), func(label *dto.LabelPair, _ int) string { return label.GetValue() })
				return fmt.Sprint(name, labels, m.GetGauge().GetValue()), ours && strings.HasSuffix(name, "_cost")
			})
		})
	}

	Expect(costs()).To(ConsistOf(
		"nodepool_hourly_cost[EUR web] 1", "nodepool_monthly_cost[EUR web] 672",
		"node_hourly_cost[EUR one web-1 web] 1", "node_monthly_cost[EUR one web-1 web] 672",
		"namespace_hourly_cost[EUR shop] 0.25", "namespace_monthly_cost[EUR shop] 168",
		"nodepool_unrequested_hourly_cost[EUR web] 0.75", "nodepool_unrequested_monthly_cost[EUR web] 504"))
	Expect(kube.Delete(ctx, pod)).To(Succeed())
	Expect(costs()).To(SatisfyAll(HaveLen(6), Not(ContainElement(ContainSubstring("shop")))))
	Expect(kube.Delete(ctx, claim)).To(Succeed())
	Expect(costs()).To(BeEmpty())
})
