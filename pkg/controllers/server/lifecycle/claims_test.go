package lifecycle_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/lifecycle"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A NodeClaim without a Node", func() {
	var r *rig.Rig
	var controller *lifecycle.Controller
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		controller = newController(r)
	})
	launch := func(ctx context.Context, registered bool) *karpv1.NodeClaim {
		claim := r.Claim(r.Class(v1alpha1.UpCloudNodeClassSpec{}))
		r.Launch(claim)
		if registered {
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
			Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		}
		return claim
	}
	leftAfter := func(ctx context.Context, wait time.Duration) []karpv1.NodeClaim {
		for _, step := range []time.Duration{0, wait} {
			r.Clock.Step(step)
			Expect(controller.Reconcile(ctx)).Error().NotTo(HaveOccurred())
		}
		claims := &karpv1.NodeClaimList{}
		Expect(r.Kube.List(ctx, claims)).To(Succeed())
		return claims.Items
	}

	It("goes after three minutes, unless it has yet to register or its Node comes back", func(ctx SpecContext) {
		launch(ctx, true)
		back, joining := launch(ctx, true), launch(ctx, false)
		Expect(leftAfter(ctx, 2*time.Minute)).To(HaveLen(3))
		Expect(r.Kube.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: back.Name}, Spec: corev1.NodeSpec{ProviderID: back.Status.ProviderID}})).To(Succeed())
		Expect(leftAfter(ctx, time.Minute)).To(ConsistOf(HaveField("Name", back.Name), HaveField("Name", joining.Name)))
	})

	It("stays when several lose their Nodes at once", func(ctx SpecContext) {
		for range 3 {
			launch(ctx, true)
		}
		Expect(leftAfter(ctx, time.Hour)).To(HaveLen(3))
	})

	It("stays in a dry run", func(ctx SpecContext) {
		controller.Policy.DryRun = true
		launch(ctx, true)
		Expect(leftAfter(ctx, time.Hour)).To(HaveLen(1))
	})
})
