package static_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	corestatic "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/static"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestStatic(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Static")
}

// plan costs 0.0179 an hour.
const plan = "STARTER-2xCPU-4GB"

var _ = Describe("A static NodePool of five nodes", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var pool *karpv1.NodePool
	var cluster *state.Cluster
	var controller *static.Controller
	ctx := context.Background()

	// fill runs the controller, and returns the NodeClaims that are not launched.
	fill := func() []*karpv1.NodeClaim {
		GinkgoHelper()
		Expect(r.Kube.Update(ctx, pool)).To(Succeed())
		Expect(controller.Reconcile(ctx, pool)).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
		claims := &karpv1.NodeClaimList{}
		Expect(r.Kube.List(ctx, claims)).To(Succeed())
		var unlaunched []*karpv1.NodeClaim
		for _, claim := range claims.Items {
			if claim.UID == "" {
				// An API server would have set these.
				claim.UID = types.UID(claim.Name)
				claim.CreationTimestamp = metav1.NewTime(r.Clock.Now())
				Expect(r.Kube.Update(ctx, &claim)).To(Succeed())
			}
			if claim.Status.ProviderID == "" {
				unlaunched = append(unlaunched, &claim)
			}
		}
		return unlaunched
	}
	fail := func(claims []*karpv1.NodeClaim) {
		GinkgoHelper()
		for _, claim := range claims {
			Expect(r.Cloud.Create(ctx, claim)).Error().To(HaveOccurred())
			Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
			cluster.DeleteNodeClaim(claim.Name)
		}
	}

	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(v1alpha1.UpCloudNodeClassSpec{})
		pool = r.Pool(class, rig.In(corev1.LabelInstanceTypeStable, plan))
		pool.Spec.Replicas = new(int64(5))
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
		cluster = state.NewCluster(r.Clock, r.Kube, r.Cloud)
		core := corestatic.NewController(r.Kube, cluster, r.Recorder, r.Cloud, nil, r.Clock, nil, nil)
		controller = static.NewController(static.Config{
			Core: core, Cloud: r.Cloud, Cluster: cluster, Ledger: r.Ledger, Availability: r.InstanceTypes.Availability, Clock: r.Clock,
		})
	})

	It("gets them at once, and no more", func() {
		Expect(fill()).To(HaveLen(5))
		Expect(fill()).To(HaveLen(5))
	})

	It("gets one NodeClaim while its plan is sold out, and the rest when the plan may be back", func() {
		r.Simulator.SetSoldOut(plan, "", true)
		fail(fill())
		probe := fill()
		Expect(probe).To(HaveLen(1))
		fail(probe)
		Expect(fill()).To(BeEmpty())
		r.Clock.Step(time.Hour)
		Expect(fill()).To(HaveLen(5))
	})

	It("gets one NodeClaim when it lacks a label that its class needs, and all once it is edited", func() {
		r.Edit(class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.UserData = "#!/bin/sh\necho {{ .NodeLabels.team }}\n" })
		fail(fill())
		probe := fill()
		Expect(probe).To(HaveLen(1))
		fail(probe)
		Expect(fill()).To(BeEmpty())
		pool.Spec.Template.Labels = map[string]string{"team": "a"}
		pool.Generation++
		Expect(fill()).To(HaveLen(5))
	})

	DescribeTable("is held back by the pause of a plan only if it has no other", func(paused string, claims int) {
		scope := availability.PoolScope(availability.SourceFailedNodes, class, pool).Narrowed(paused, "")
		r.InstanceTypes.Availability.Strike(availability.Block{Scope: scope})
		Expect(fill()).To(HaveLen(claims))
	}, Entry("its own", plan, 1), Entry("another", "STARTER-1xCPU-1GB", 5))

	It("gets one NodeClaim while its class cannot be read", func() {
		Expect(r.Kube.Delete(ctx, class)).To(Succeed())
		Expect(fill()).To(HaveLen(1))
		Expect(fill()).To(HaveLen(1))
	})

	It("is not retried each second at its limit on nodes, which core would log each time", func() {
		pool.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: "0.04"}
		pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("0")}
		Expect(fill()).To(BeEmpty())
		Expect(controller.Reconcile(ctx, pool)).To(HaveField("RequeueAfter", BeNumerically(">", time.Second)))
	})

	It("gets only the NodeClaims that fit under its spend cap", func() {
		pool.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: "0.04"}
		claims := fill()
		Expect(claims).To(HaveLen(2))
		Expect(fill()).To(HaveLen(2), "the first two are not launched yet")
		for _, claim := range claims {
			r.Launch(claim)
			cluster.UpdateNodeClaim(claim)
		}
		Expect(fill()).To(BeEmpty())
		pool.Annotations[v1alpha1.AnnotationMaxHourlyCost] = "1"
		Expect(fill()).To(HaveLen(3))
	})
})
