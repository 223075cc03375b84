package static_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	deprovisioning "sigs.k8s.io/karpenter/pkg/controllers/static/deprovisioning"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/static"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

var _ = Describe("A static NodePool of two nodes", func() {
	var r *corerig.Rig
	var core *deprovisioning.Controller
	var ours *static.Deprovisioning

	liveAfter := func(controller reconcile.ObjectReconciler[*karpv1.NodePool]) int {
		GinkgoHelper()
		ctx := context.Background()
		Expect(controller.Reconcile(ctx, r.NodePool)).To(HaveField("RequeueAfter", time.Minute))
		claims := &karpv1.NodeClaimList{}
		Expect(r.API.List(ctx, claims)).To(Succeed())
		return lo.CountBy(lo.ToSlicePtr(claims.Items), v1alpha1.IsLive)
	}

	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{StaticCapacity: true})
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Replicas = new(int64(2)) })
		core = deprovisioning.NewController(r.API, r.State, r.Cloud, r.Clock, r.Events)
		ours = &static.Deprovisioning{Core: core, Kube: r.API, Cloud: r.Cloud, Clock: r.Clock}
		r.Node(plan)
		r.Node(plan)
	})

	It("loses a third", func() {
		r.Node(plan)
		Expect(liveAfter(ours)).To(Equal(2))
	})

	It("keeps a third that is being replaced, before core's cluster state knows of that", func() {
		r.Node(plan, karpv1.ConditionTypeDisruptionReason)
		Expect(liveAfter(ours)).To(Equal(3))
		Expect(liveAfter(core)).To(Equal(2), "core no longer needs the guard")
	})

	It("loses a third that is marked as disrupted for good", func() {
		r.Node(plan, karpv1.ConditionTypeDisruptionReason)
		r.Clock.Step(time.Minute)
		Expect(liveAfter(ours)).To(Equal(2))
	})
})
