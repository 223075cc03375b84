package disruption_test

import (
	"context"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/disruption"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestDisruption(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NodeClaim disruption")
}

var _ = Describe("The Drifted condition", func() {
	const fields = "a new node would differ in spec.timeZone, spec.storage.size"
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var pool *karpv1.NodePool
	var claim *karpv1.NodeClaim
	var writes int

	reconcile := func(ctx context.Context) *status.Condition {
		GinkgoHelper()
		// The rig's NodeClaims have no status subresource.
		kube := interceptor.NewClient(r.Kube.(client.WithWatch), interceptor.Funcs{SubResourcePatch: func(
			ctx context.Context, c client.Client, _ string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption,
		) error {
			writes++
			return c.Patch(ctx, object, patch)
		}})
		controller := disruption.NewController(coredisruption.NewController(r.Clock, kube, r.Cloud), kube, r.Cloud)
		Expect(controller.Reconcile(ctx, claim)).Error().NotTo(HaveOccurred())
		key := client.ObjectKeyFromObject(claim)
		claim = &karpv1.NodeClaim{}
		Expect(r.Kube.Get(ctx, key, claim)).To(Succeed())
		return claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDrifted)
	}

	BeforeEach(func(ctx context.Context) {
		r = rig.New(simulator.Config{})
		class = r.Class(v1alpha1.UpCloudNodeClassSpec{})
		pool = r.Pool(class)
		claim = r.Claim(class)
		claim.Labels = map[string]string{karpv1.NodePoolLabelKey: pool.Name}
		r.Launch(claim)
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		Expect(reconcile(ctx)).To(BeNil())
		r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) {
			spec.TimeZone = "Europe/Helsinki"
			spec.Storage.Size = 200
		})
		Expect(reconcile(ctx)).To(And(HaveField("Reason", "NodeClassDrift"), HaveField("Message", fields)))
	})

	It("names the fields, and is not written again", func(ctx context.Context) {
		writes = 0
		Expect(reconcile(ctx)).To(HaveField("Message", fields))
		Expect(writes).To(BeZero())
	})

	It("keeps its message when core changes another condition", func(ctx context.Context) {
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeConsolidatable)
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		Expect(reconcile(ctx)).To(HaveField("Message", fields))
		Expect(claim.StatusConditions().Get(karpv1.ConditionTypeConsolidatable)).To(BeNil())
	})

	It("follows further edits, and goes when they are undone", func(ctx context.Context) {
		r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Storage.Size = 0 })
		Expect(reconcile(ctx)).To(HaveField("Message", "a new node would differ in spec.timeZone"))
		r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.TimeZone = "" })
		Expect(reconcile(ctx)).To(BeNil())
	})

	It("has core's message when the NodePool has drifted too", func(ctx context.Context) {
		pool.Spec.Template.Spec.Requirements = append(pool.Spec.Template.Spec.Requirements, rig.In("team", "a"))
		Expect(r.Kube.Update(ctx, pool)).To(Succeed())
		Expect(reconcile(ctx)).To(And(HaveField("Reason", "RequirementsDrifted"), HaveField("Message", "RequirementsDrifted")))
	})
})
