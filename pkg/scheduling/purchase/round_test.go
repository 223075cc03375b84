package purchase_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

func TestPurchase(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Purchase")
}

func planned(zone, cpu string, pods ...string) *scheduler.NodeClaim {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "example.com", Kind: "Class", Name: "default"}
	claim := &scheduler.NodeClaim{NodeClaimTemplate: *scheduler.NewNodeClaimTemplate(pool)}
	claim.Requirements.Add(scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, zone))
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	claim.Pods = lo.Map(pods, func(name string, _ int) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	})
	return claim
}

func create(ctx context.Context, claim *scheduler.NodeClaim) *karpv1.NodeClaim {
	GinkgoHelper()
	created := claim.ToNodeClaim()
	Expect(purchase.Client(fake.NewFakeClient()).Create(ctx, created)).To(Succeed())
	return created
}

func recordOf(claim *karpv1.NodeClaim) purchase.Record {
	GinkgoHelper()
	record, found := purchase.Of(claim)
	Expect(found).To(BeTrue())
	return record
}

var _ = Describe("The record of a purchase", func() {
	It("gives each NodeClaim its own pods, in any order of creation", func(ctx context.Context) {
		ctx = purchase.Begin(ctx)
		chosen := []*scheduler.NodeClaim{planned("a", "1", "one"), planned("b", "1", "two"), planned("a", "2", "three"), planned("a", "1", "four")}
		purchase.Planned(ctx, chosen, 0.04, []*scheduler.NodeClaim{planned("a", "5", "one", "two", "three", "four")}, 0.06)
		Expect(recordOf(create(ctx, planned("a", "2")))).To(Equal(purchase.Record{
			Reason: purchase.ForPods, Pods: purchase.Names{Count: 1, First: []string{"shop/three"}},
			Fleet: purchase.Fleet{Nodes: 4, Pods: 4, Price: 0.04}, Plain: purchase.Fleet{Nodes: 1, Pods: 4, Price: 0.06},
		}))
		Expect(recordOf(create(ctx, planned("b", "1"))).Pods.First).To(ConsistOf("shop/two"))
		Expect(recordOf(create(ctx, planned("a", "1"))).Pods.First).To(ConsistOf("shop/one"))
		Expect(recordOf(create(ctx, planned("a", "1"))).Pods.First).To(ConsistOf("shop/four"))
		By("claiming nothing about one that was not planned")
		Expect(recordOf(create(ctx, planned("a", "1")))).To(Equal(purchase.Record{Reason: purchase.ForPods}))
	})

	It("stays small, and names the node that pods had to leave", func(ctx context.Context) {
		ctx = purchase.Begin(ctx)
		claim := planned("a", "1", lo.Times(200, func(i int) string { return fmt.Sprint("web-", i) })...)
		claim.Pods[7].Spec.NodeName = "expired"
		purchase.Planned(ctx, []*scheduler.NodeClaim{claim}, 1, nil, 0)
		created := create(ctx, claim)
		Expect(recordOf(created)).To(SatisfyAll(HaveField("Pods.Count", 200), HaveField("Replaces.First", ConsistOf("expired"))))
		Expect(len(created.Annotations[purchase.Annotation])).To(BeNumerically("<", 300))
		Expect(claim.Annotations).NotTo(HaveKey(purchase.Annotation))
	})

	It("names what a replacement replaces, and why", func(ctx context.Context) {
		old := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "old"}}
		old.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "ZoneDrift", "")
		claim := planned("a", "1", "one")
		purchase.Replacing(purchase.Begin(ctx), karpv1.DisruptionReasonDrifted, []disruption.Command{{
			Candidates:   []*disruption.Candidate{{StateNode: &state.StateNode{NodeClaim: old}, Price: 0.2}},
			Replacements: []*disruption.Replacement{{NodeClaim: claim}},
		}})
		Expect(recordOf(create(ctx, claim))).To(SatisfyAll(
			HaveField("Reason", "Drifted"), HaveField("Drift", "ZoneDrift"), HaveField("Replaces.First", ConsistOf("old")), HaveField("ReplacedPrice", 0.2)))
	})
})
