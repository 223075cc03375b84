package providerid

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

func TestProviderID(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Provider ID")
}

var _ = DescribeTable("A Talos node gets the provider ID of its own claim", func(ctx SpecContext, prefix, name string, annotations map[string]string) {
	labels := map[string]string{v1alpha1.LabelNodeClass: "talos"}
	class := &v1alpha1.UpCloudNodeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "talos"},
		Spec:       v1alpha1.UpCloudNodeClassSpec{HostnamePrefix: prefix, Bootstrap: &v1alpha1.Bootstrap{Talos: &v1alpha1.TalosBootstrap{}}},
	}
	own := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "own", Labels: labels, Annotations: annotations}, Status: karpv1.NodeClaimStatus{ProviderID: "own"}}
	other := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "a-" + name, UID: "other", Labels: labels}, Status: karpv1.NodeClaimStatus{ProviderID: "other"}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: instance.Hostname(prefix, own), Labels: labels}}
	for registered, wanted := range map[string]string{"": "own", node.Name: "own", "another-node": ""} {
		own, node := own.DeepCopy(), node.DeepCopy()
		own.Status.NodeName = registered
		kube := fake.NewClientBuilder().WithObjects(class, own, other, node).WithIndex(own, endingIndex, endings).Build()
		Expect((&Controller{Kube: kube}).Reconcile(ctx, node)).To(BeZero())
		Expect(node.Spec.ProviderID).To(Equal(wanted), "with a claim that is registered as %q", registered)
	}
},
	Entry("by its name", "", "pool-abcde", nil),
	Entry("after a prefix", "prod", "single", nil),
	Entry("when the claim's name was digested", "", "gpu.inference-abcde", nil),
	Entry("when the prefix was", "My_Prefix", "pool-abcde", nil),
	Entry("when it adopted a server with the digest of its former UID", "", "gpu.inference-abcde",
		map[string]string{v1alpha1.AnnotationHostname: "gpu-inference-abcde-0123456789"}),
)
