package protection_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/protection"
)

func TestProtection(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Protection")
}

type step int

const (
	prepay step = iota
	release
	park
	unpark

	disrupt, repair, parkedRepair = karpv1.DoNotDisruptAnnotationKey, karpv1.DoNotRepairAnnotationKey, v1alpha1.AnnotationInterruptionHeld
)

var _ = DescribeTable("A Node's annotations", func(ctx SpecContext, before map[string]string, steps []step, want ...string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: before}}
	kube := fake.NewClientBuilder().WithObjects(node).Build()
	for _, s := range steps {
		if s == park || s == unpark {
			Expect(protection.Park(ctx, kube, node, s == park)).To(Succeed())
		} else {
			Expect(protection.Prepay(ctx, kube, node, lo.Ternary(s == prepay, time.Now(), time.Time{}))).Error().NotTo(HaveOccurred())
		}
		node = &corev1.Node{}
		Expect(kube.Get(ctx, client.ObjectKey{Name: "a"}, node)).To(Succeed())
	}
	Expect(lo.Keys(node.Annotations)).To(ConsistOf(want))
},
	Entry("keep a parked node when its paid hour ends", nil, []step{prepay, park, release}, disrupt, repair, parkedRepair, v1alpha1.AnnotationParked),
	Entry("keep a prepaid node when it is unparked", nil, []step{park, prepay, unpark}, disrupt, v1alpha1.AnnotationPaidUntil),
	Entry("go with the last reason", nil, []step{park, prepay, release, unpark}),
	Entry("that the user set stay", map[string]string{disrupt: "true", repair: "true"}, []step{park, prepay, release, unpark}, disrupt, repair),
	Entry("that an earlier release set are completed", map[string]string{repair: "true", parkedRepair: "true"}, []step{park},
		disrupt, repair, parkedRepair, v1alpha1.AnnotationParked),
	Entry("that an earlier release set are removed", map[string]string{repair: "true", parkedRepair: "true"}, []step{unpark}),
	Entry("that core copied from a parked claim leave the user's", map[string]string{repair: "true", parkedRepair: "a reason"}, []step{unpark}, repair),
)
