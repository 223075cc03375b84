package cli_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A block of a NodePool's only plan", func() {
	const only = "PREMIUM-2xCPU-4GB"
	const onePlan = `---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: one}, spec: {template: {spec: {
 requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [` + only + `]}],
 nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}}}}}`

	// store applies a Ready class and the pool, and puts a block of the pool in the class's status.
	store := func(ctx context.Context, change func(*v1alpha1.Block)) {
		laptop()
		GinkgoT().Setenv("CLUSTER_NAME", "prod")
		GinkgoT().Setenv("CLUSTER_ZONE", "fi-hel1")
		api := withCRDs.use()
		Expect(api.Apply(ctx, class("")+onePlan)).To(Succeed())
		web, one := &v1alpha1.UpCloudNodeClass{}, &karpv1.NodePool{}
		Expect(api.Client.Get(ctx, client.ObjectKey{Name: "web"}, web)).To(Succeed())
		Expect(api.Client.Get(ctx, client.ObjectKey{Name: "one"}, one)).To(Succeed())
		block := v1alpha1.Block{
			BlockScope: v1alpha1.BlockScope(availability.PoolScope(availability.SourceFailedNodes, web, one).Narrowed(only, "")),
			Kind:       "NodesNotJoining", Message: "it failed", LastStrike: metav1.Now(), Until: metav1.NewTime(time.Now().Add(time.Hour)),
		}
		change(&block)
		web.Status.Blocks = []v1alpha1.Block{block}
		web.Status.Zones = []v1alpha1.ZoneStatus{{ID: "fi-hel1", Template: &v1alpha1.Template{UUID: simulator.UbuntuTemplate}}}
		for _, condition := range v1alpha1.ReadyConditions() {
			web.StatusConditions().SetTrue(condition)
		}
		Expect(api.Client.Status().Update(ctx, web)).To(Succeed())
	}

	It("leaves the pool nothing to launch, which no higher limit would cure", func(ctx context.Context) {
		store(ctx, func(*v1alpha1.Block) {})
		Expect(plans("--nodepool", "one")).To(HaveExactElements(HaveField("Reason", HavePrefix("it failed; not launching"))))
		Expect(failingCheck()).To(SatisfyAll(
			reports("NodePool one", "failed", "none of its offerings is available"),
			reports("NodePool one", "failed", "NodesNotJoining: it failed"), reports("NodePool one", "failed", "cloud-init log"),
			Not(reports("NodePool one", "warning", "it failed")), Not(reports("NodePool one", "warning", "spec.limits"))))
	})

	It("is no fault of the pool's file", func(ctx context.Context) {
		store(ctx, func(b *v1alpha1.Block) {
			b.BlockScope = v1alpha1.BlockScope{Source: availability.SourceRefusal, Plan: only}
			b.Kind = "SoldOut"
		})
		Expect(plans("--nodepool", "one")).To(HaveExactElements(HaveField("Available", false)))
		Expect(runJSON[struct{ Checks []finding }](0, "check", "-f", file(strings.TrimPrefix(onePlan, "---"))).Checks).
			To(reports("NodePool one", "ok", only))
	})

	DescribeTable("is ignored", func(ctx context.Context, change func(*v1alpha1.Block)) {
		store(ctx, change)
		Expect(plans("--nodepool", "one")).To(HaveExactElements(HaveField("Available", true)))
		Expect(failingCheck()).To(SatisfyAll(reports("NodePool one", "ok", only), Not(reports("NodePool one", "warning", "it failed"))))
	},
		Entry("once it has ended", func(b *v1alpha1.Block) { b.Until = metav1.NewTime(time.Now().Add(-time.Minute)) }),
		Entry("for another generation of the class", func(b *v1alpha1.Block) { b.Class.Generation++ }),
		Entry("for another generation of the pool", func(b *v1alpha1.Block) { b.Pool.Generation++ }),
		Entry("for an earlier pool of that name", func(b *v1alpha1.Block) { b.Pool.UID = "earlier" }),
		Entry("if a later release has made it", func(b *v1alpha1.Block) { b.Source = "Unheard" }),
	)
})
