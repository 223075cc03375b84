package provisioning_test

import (
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
)

func TestProvisioner(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Provisioner")
}

// The large node joins at second 0. A small one is initialised at readyAt, or with -1 never.
var _ = DescribeTable("A node that opens late", func(ctx SpecContext, smallBatch string, readyAt, now int, waits bool, firewallSettles ...int) {
	start := time.Now().Truncate(time.Second)
	at := func(second int) *clocktesting.FakeClock {
		return clocktesting.NewFakeClock(start.Add(time.Duration(second) * time.Second))
	}
	small := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "small", Annotations: map[string]string{v1alpha1.AnnotationOpensFirst: smallBatch}}}
	if readyAt >= 0 {
		small.StatusConditions(status.WithClock(at(readyAt))).SetTrue(karpv1.ConditionTypeInitialized)
	}
	large := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationOpensAfter: "a"}}, Status: karpv1.NodeClaimStatus{ProviderID: "large"}}
	for _, second := range firewallSettles {
		large.Annotations[v1alpha1.AnnotationFirewallSettles] = at(second).Now().Format(time.RFC3339)
	}
	kube := fake.NewClientBuilder().
		WithIndex(&corev1.Node{}, "spec.providerID", func(o client.Object) []string { return []string{o.(*corev1.Node).Spec.ProviderID} }).
		WithObjects(small, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "large", CreationTimestamp: metav1.NewTime(start)}, Spec: corev1.NodeSpec{ProviderID: "large"}}).Build()
	result, err := provisioning.NewOpeningOrder(kube, at(now)).Registered(ctx, large)
	Expect(err).NotTo(HaveOccurred())
	Expect(result.RequeueAfter).To(BeNumerically(lo.Ternary(waits, ">", "=="), 0))
},
	Entry("waits for a small one that is not ready", "a", -1, 30, true),
	Entry("and then while pods are bound there", "a", 30, 31, true),
	Entry("but no longer", "a", 30, 33, false),
	Entry("gives up after a minute", "a", -1, 61, false),
	Entry("still waits when a firewall delay has just ended", "a", -1, 121, true, 120),
	Entry("gives up a minute after that", "a", -1, 181, false, 120),
	Entry("ignores other purchases", "b", -1, 1, false),
)
