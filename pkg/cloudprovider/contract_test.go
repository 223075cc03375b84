package cloudprovider_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Core's contract", func() {
	const plan = "PREMIUM-1xCPU-2GB"
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var claim *karpv1.NodeClaim
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(spec{})
		claim = r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plan))
		r.Launch(claim)
	})
	offerings := func(ctx context.Context) core.Offerings {
		GinkgoHelper()
		types, err := r.Cloud.GetInstanceTypes(ctx, r.Pool(class))
		Expect(err).NotTo(HaveOccurred())
		instanceType, found := lo.Find(types, func(t *core.InstanceType) bool { return t.Name == plan })
		Expect(found).To(BeTrue())
		return instanceType.Offerings
	}

	It("finds an available offering launchable", func(ctx SpecContext) {
		Expect(offerings(ctx).Launchable()).To(HaveLen(1))
	})

	// With a terminate-first gate on, core deletes a node before replacing it unless its pool has a compatible offering.
	DescribeTable("keeps an offering compatible while it cannot launch", func(ctx SpecContext, prevent func(context.Context)) {
		prevent(ctx)
		Expect(offerings(ctx)).To(HaveExactElements(And(HaveField("Compatible", true), HaveField("Launchable()", false))))
	},
		Entry("as it is sold out", func(ctx context.Context) {
			r.Simulator.SetSoldOut(plan, "", true)
			_, err := r.Cloud.Create(ctx, r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plan)))
			Expect(err).To(MatchError(core.IsInsufficientCapacityError, "IsInsufficientCapacityError"))
		}),
		Entry("as its NodeClass has no template", func(context.Context) {
			r.Edit(class, func(s *spec) { s.Storage.Template = "01000000-0000-4000-8000-00000000dead" })
		}),
	)

	It("replaces a drifted node, and never reboots it", func(ctx SpecContext) {
		Expect(r.Cloud.GetDriftStatus(ctx, claim)).To(Equal(core.NotDrifted))
		r.Edit(class, func(s *spec) { s.TimeZone = "Europe/Helsinki" })
		Expect(r.Cloud.GetDriftStatus(ctx, claim)).To(Equal(core.DriftStatus{Action: core.ReplaceNode, Reason: v1alpha1.DriftNodeClass}))
	})

	It("gives a valid drift status without the NodeClass", func(ctx SpecContext) {
		Expect(r.Kube.Delete(ctx, class)).To(Succeed())
		Expect(r.Cloud.GetDriftStatus(ctx, claim)).To(Equal(core.NotDrifted))
	})

	It("restarts a server for a reboot that has no reason", func(ctx SpecContext) {
		Expect(r.Cloud.Reboot(ctx, claim, "1", "")).To(Succeed())
		Expect(r.Simulator.CallsTo("POST", "/server/*/restart")).To(HaveLen(1))
	})

	DescribeTable("gives a reboot up only if repeating it cannot help", func(ctx SpecContext, status int, code string, givenUp bool) {
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server/*/restart", Status: status, Code: code})
		err := r.Cloud.Reboot(ctx, claim, "1", karpv1.DisruptionReasonUnhealthy)
		Expect(err).To(And(HaveOccurred(), Not(beGone)))
		Expect(core.IsNodeRebootFailedError(err)).To(Equal(givenUp))
	},
		Entry("without permission", 403, "SERVER_FORBIDDEN", true),
		Entry("in an outage", 503, "SERVICE_UNAVAILABLE", false),
		Entry("while the server is busy", 409, "SERVER_STATE_ILLEGAL", false),
		Entry("on a 404 for a server that was just found", 404, "SERVER_NOT_FOUND", false),
	)
})
