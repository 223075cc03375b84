package status_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclass/status"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A sold-out plan", func() {
	const plan = "PREMIUM-2xCPU-4GB"
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	launch := func(ctx context.Context) error {
		_, err := r.Cloud.Create(ctx, r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plan)))
		return err
	}
	BeforeEach(func(ctx context.Context) {
		r = rig.New(simulator.Config{})
		class = r.Class(v1alpha1.UpCloudNodeClassSpec{})
		r.Simulator.SetSoldOut(plan, "", true)
		Expect(launch(ctx)).NotTo(Succeed())
		r.Simulator.SetSoldOut(plan, "", false)
	})

	It("stays out of use after a restart, for no longer than it would have", func(ctx context.Context) {
		r.Resolve(class)
		written := class.ResourceVersion
		r.Clock.Step(2 * time.Minute)
		r.Restart()
		r.Refresh()
		Expect(launch(ctx)).NotTo(Succeed())
		r.Resolve(class)
		Expect(class.ResourceVersion).To(Equal(written))

		r.Clock.Step(time.Minute)
		Expect(launch(ctx)).To(Succeed())
		r.Resolve(class)
		Expect(class.Status.Blocks).To(BeEmpty())
	})

	It("stays out of use, and is written once, if the CRD drops the blocks", func(ctx context.Context) {
		writes := 0
		olderCRD := interceptor.NewClient(r.Kube.(client.WithWatch), interceptor.Funcs{SubResourcePatch: func(
			ctx context.Context, kube client.Client, _ string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption,
		) error {
			writes++
			object.(*v1alpha1.UpCloudNodeClass).Status.Blocks = nil
			return kube.Status().Patch(ctx, object, patch)
		}})
		controller := status.NewController(olderCRD, r.Recorder, r.NodeClasses)
		for range 3 {
			Expect(controller.Reconcile(ctx, class)).Error().To(Succeed())
		}
		Expect(writes).To(Equal(1))
		Expect(launch(ctx)).NotTo(Succeed())
	})
})
