package purchase_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

func TestPurchase(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Purchase")
}

func planned(pods ...string) *scheduler.NodeClaim {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "example.com", Kind: "Class", Name: "default"}
	claim := &scheduler.NodeClaim{NodeClaimTemplate: *scheduler.NewNodeClaimTemplate(pool)}
	claim.Pods = lo.Map(pods, func(name string, _ int) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	})
	return claim
}

func fleet(price float64, claims ...*scheduler.NodeClaim) packing.Fleet {
	return packing.Fleet{Results: scheduler.Results{NewNodeClaims: claims}, Price: price}
}

func recordOf(claim *scheduler.NodeClaim) purchase.Record {
	GinkgoHelper()
	record, found := purchase.Of(claim.ToNodeClaim())
	Expect(found).To(BeTrue())
	return record
}

var _ = Describe("The record of a purchase", func() {
	It("gives each NodeClaim its own pods, although they share their annotations", func() {
		first, second := planned("one"), planned("two", "three")
		second.Annotations = first.Annotations
		purchase.RecordProvisioned(&packing.Plan{Chosen: fleet(0.04, first, second), Core: fleet(0.06, planned("one", "two", "three"))})
		Expect(recordOf(first)).To(Equal(purchase.Record{
			Reason: purchase.ForPods, Pods: purchase.Names{Count: 1, First: []string{"shop/one"}},
			Fleet: purchase.Fleet{Nodes: 2, Pods: 3, Price: 0.04}, Plain: purchase.Fleet{Nodes: 1, Pods: 3, Price: 0.06},
		}))
		Expect(recordOf(second).Pods.First).To(ConsistOf("shop/two", "shop/three"))
	})

	It("stays small, and names the node that pods had to leave", func() {
		claim := planned(lo.Times(200, func(i int) string { return fmt.Sprint("web-", i) })...)
		claim.Pods[7].Spec.NodeName = "expired"
		purchase.RecordProvisioned(&packing.Plan{Chosen: fleet(1, claim)})
		Expect(recordOf(claim)).To(SatisfyAll(HaveField("Pods.Count", 200), HaveField("Replaces.First", ConsistOf("expired"))))
		Expect(len(claim.Annotations[purchase.Annotation])).To(BeNumerically("<", 300))
	})

	It("names what a replacement replaces, and why", func() {
		old := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "old"}}
		old.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "ZoneDrift", "")
		claim := planned("one")
		purchase.RecordReplacements(karpv1.DisruptionReasonDrifted, disruption.Command{
			Candidates:   []*disruption.Candidate{{StateNode: &state.StateNode{NodeClaim: old}, Price: 0.2}},
			Replacements: []*disruption.Replacement{{NodeClaim: claim}},
		}, &packing.Plan{Chosen: fleet(0.1, claim)})
		Expect(recordOf(claim)).To(SatisfyAll(
			HaveField("Reason", "Drifted"), HaveField("Drift", "ZoneDrift"), HaveField("Fleet.Price", 0.1),
			HaveField("Replaces.First", ConsistOf("old")), HaveField("ReplacedPrice", 0.2),
		))
	})
})
