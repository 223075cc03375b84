package billing_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/billing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestBilling(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Billing")
}

var _ = Describe("A NodeClaim's billing record", func() {
	const plan = "PREMIUM-2xCPU-8GB"
	var (
		r     *rig.Rig
		class *v1alpha1.UpCloudNodeClass
		claim *karpv1.NodeClaim
	)
	launch := func(ctx context.Context, plan string, spec v1alpha1.UpCloudNodeClassSpec, storage string) {
		class = r.Class(spec)
		claim = r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plan))
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse(storage)}
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		r.Launch(claim)
		r.Simulator.ResetCalls()
	}
	reconciled := func(ctx context.Context) instancetype.Billing {
		GinkgoHelper()
		controller := &billing.Controller{Kube: r.Kube, Servers: r.Servers, InstanceTypes: r.InstanceTypes}
		Expect(controller.Reconcile(ctx, claim)).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		record, _ := instancetype.RecordedBilling(claim)
		return record
	}
	BeforeEach(func() { r = rig.New(simulator.Config{}) })

	DescribeTable("has from the launch what the simulator then bills", func(ctx SpecContext, plan string, spec v1alpha1.UpCloudNodeClassSpec, storage string) {
		launch(ctx, plan, spec, storage)
		version := claim.ResourceVersion
		record := reconciled(ctx)
		Expect(claim.ResourceVersion).To(Equal(version))
		Expect(r.Simulator.Calls()).To(BeEmpty())
		Expect(r.Simulator.Bill().Total() / 100).To(BeNumerically("~", record.Hourly, 1e-6))
		// The simulator's months have 720 hours, and a new one would bill the plan again.
		r.Clock.Step(719*time.Hour + time.Minute)
		extras := record.Hourly - r.Simulator.Price(plan, rig.ClusterZone)/100
		Expect(r.Simulator.Bill().Total()/100 + 10*extras).To(BeNumerically("~", record.Monthly, 0.01))
	},
		Entry("within the bundle", plan, v1alpha1.UpCloudNodeClassSpec{}, "0"),
		Entry("over the bundle", plan, v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{Size: 120}}, "0"),
		Entry("grown over the bundle", plan, v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{MaxSize: 500}}, "150Gi"),
		Entry("of another tier", plan, v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{Tier: "standard"}}, "0"),
		Entry("with no bundle", "CLOUDNATIVE-2xCPU-8GB", v1alpha1.UpCloudNodeClassSpec{}, "0"),
		Entry("with no public IPv4 address", "CLOUDNATIVE-2xCPU-8GB", v1alpha1.UpCloudNodeClassSpec{
			Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "utility"}, {Type: "public", IPFamilies: []v1alpha1.IPFamily{"IPv6"}}}},
		}, "0"),
	)

	DescribeTable("is read from the server once, whatever the class says now", func(ctx SpecContext, stored string) {
		launch(ctx, plan, v1alpha1.UpCloudNodeClassSpec{Storage: v1alpha1.Storage{Size: 120}}, "0")
		claim.Annotations[v1alpha1.AnnotationBilling] = stored
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Storage.Size, spec.Storage.Tier = 30, "standard" })
		r.Simulator.ResetCalls()
		want := instancetype.Billing{DiskGB: 120, DiskTier: "maxiops", PublicIPv4: 1, Hourly: 0.093267, Monthly: 64.81, Currency: "EUR"}
		Expect(reconciled(ctx)).To(Equal(want))
		Expect(reconciled(ctx)).To(Equal(want))
		Expect(r.Simulator.Calls()).To(HaveLen(1))
	},
		Entry("if there is none", ""),
		Entry("if it makes no sense", `{"diskGB":-1}`),
	)

	It("follows the price list, and keeps the last price of a plan that leaves it", func(ctx SpecContext) {
		launch(ctx, plan, v1alpha1.UpCloudNodeClassSpec{}, "0")
		for _, cents := range []float64{7, 0} {
			r.Simulator.SetPrice(plan, "", cents)
			r.Refresh()
			Expect(reconciled(ctx)).To(SatisfyAll(HaveField("Hourly", 0.07), HaveField("Monthly", 47.04)))
		}
		Expect(claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHourlyPrice, "0.0565"))
	})
})
