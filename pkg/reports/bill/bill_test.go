package bill_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A bill", func() {
	const offered = "cpu: 4, memory: 8Gi"
	var s *site
	BeforeEach(func() { s = newSite(simulator.Config{}) })
	shares := func(b *bill.Bill) map[string]float64 {
		return lo.SliceToMap(b.Namespaces, func(n bill.Namespace) (string, float64) { return n.Name, n.Cost.ShareOf(b.Total) })
	}

	DescribeTable("charges a namespace for its share of a node", func(requests, spec string, change func(*corev1.Pod), share float64) {
		s.node("one", "default", smallPlan, offered)
		if pod := s.pod("shop", "one", requests, spec); change != nil {
			change(pod)
		}
		b := s.bill(false)
		Expect(shares(b)["shop"]).To(about(share))
		Expect(b.Unrequested.ShareOf(b.Total)).To(about(1 - share))
	},
		Entry("half by CPU", "cpu: 2", "", nil, 0.25),
		Entry("half by memory", "cpu: 1, memory: 6Gi", "", nil, 0.5),
		Entry("with sidecars and overhead", "cpu: 1", "overhead: {cpu: 1}, initContainers: [{name: a, restartPolicy: Always, resources: {requests: {cpu: 1}}}]", nil, 0.375),
		Entry("not beyond the price", "cpu: 40, memory: 80Gi", "", nil, 1.0),
		Entry("not with no requests", "", "", nil, 0.0),
		Entry("not once the pod has finished", "cpu: 2", "", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, 0.0),
		Entry("not while the pod waits for a node", "cpu: 2", "", func(p *corev1.Pod) { p.Spec.NodeName = "" }, 0.0),
		Entry("until a deleted pod is gone", "cpu: 2", "", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, 0.25),
		Entry("for a DaemonSet's pod too", "cpu: 2", "", ownedByDaemonSet, 0.25),
	)

	It("puts most of a GPU node's price on the GPUs, and bills it for 730 hours", func() {
		const plan = "GPU-8xCPU-64GB-1xA1"
		s.Simulator.AddPlan(simulator.Plan{Name: plan, Cores: 8, MemoryMiB: 64 << 10, GPUs: 1, Price: 100})
		s.Refresh()
		s.node("gpu", "default", plan, offered+", nvidia.com/gpu: 4")
		s.pod("training", "gpu", "nvidia.com/gpu: 1", "")
		s.pod("shop", "gpu", offered, "")
		b := s.bill(false)
		Expect(shares(b)).To(SatisfyAll(HaveKeyWithValue("training", about(0.2)), HaveKeyWithValue("shop", about(0.2))))
		Expect(b.Total.Monthly).To(BeNumerically("~", 730*s.price(plan), 0.005))
	})

	It("counts each launched server of ours, and adds up in every way", func() {
		s.pool("default", "").Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: "0.50"}
		s.pool("empty", "")
		s.large("running")
		s.claim("booting", "default", smallPlan)
		s.claim("unlaunched", "default", smallPlan).Status.ProviderID = ""
		leaving, _ := s.node("leaving", "", smallPlan, offered)
		leaving.DeletionTimestamp = new(metav1.Now())
		s.pod("shop", "leaving", "cpu: 1", "")
		s.pod("shop", "leaving", "", "")
		foreign, _ := s.node("foreign", "theirs", smallPlan, offered)
		foreign.Spec.NodeClassRef.Group = "example.com"
		s.pod("elsewhere", "foreign", "cpu: 1", "")

		b, total := s.bill(false), s.price(largePlan)+2*s.price(smallPlan)
		Expect(b).To(SatisfyAll(HaveField("Currency", "EUR"), HaveField("Total.Hourly", about(total)), HaveField("OtherNodes", 1), HaveField("PodsWithoutRequests", 1)))
		Expect(b.Total.Monthly).To(BeNumerically("~", 672*total+uncapped, 0.015))
		Expect(b.Nodes).To(HaveExactElements(
			SatisfyAll(HaveField("Name", "running"), HaveField("State", bill.Running), HaveField("Pods", 6)),
			SatisfyAll(HaveField("Name", "booting-claim"), HaveField("State", bill.Booting), HaveField("Unrequested.Hourly", about(s.price(smallPlan)))),
			SatisfyAll(HaveField("Name", "leaving"), HaveField("State", bill.Deleting))))
		Expect(b.Pools).To(HaveExactElements(
			SatisfyAll(HaveField("Name", "default"), HaveField("Nodes", 2), HaveField("MaxHourlyCost", HaveValue(Equal(0.5)))),
			HaveField("Name", ""), HaveField("Name", "empty")))
		Expect(b.Namespaces).To(HaveExactElements(HaveField("Name", "running"), HaveField("Name", "shop")))
		for _, sum := range []bill.Cost{
			b.Pools[0].Plus(b.Pools[1].Cost), b.Nodes[0].Plus(b.Nodes[1].Cost).Plus(b.Nodes[2].Cost),
			b.Namespaces[0].Cost.Plus(b.Namespaces[1].Cost).Plus(b.Unrequested),
		} {
			Expect(sum.Rounded()).To(Equal(b.Total.Rounded()))
		}
	})

	const premium = "PREMIUM-2xCPU-4GB"
	DescribeTable("prices a node", func(listPrices bool, plan, atLaunch, currency string, want float64, wantCurrency string) {
		s.Simulator.SetPrice(premium, "", 5)
		s.Refresh()
		claim := s.claim("one", "default", premium)
		claim.Labels[corev1.LabelInstanceTypeStable] = plan
		record(claim, atLaunch, currency)
		Expect(s.bill(listPrices)).To(SatisfyAll(HaveField("Total.Hourly", want), HaveField("Currency", wantCurrency)))
	},
		Entry("by the account's list", false, premium, "0.04", "EUR", 0.05, "EUR"),
		Entry("as at launch once the plan has gone", false, "RETIRED-2xCPU-4GB", "0.04", "EUR", 0.04, "EUR"),
		Entry("by the list for an earlier provider's node", false, premium, "", "", 0.05, "EUR"),
		Entry("never by a record in another currency than the account's", false, "RETIRED-2xCPU-4GB", "0.04", "USD", 0.0, "EUR"),
		Entry("as at launch with no account", true, premium, "0.04", "EUR", 0.04, "EUR"),
		Entry("in the recorded currency with no account", true, premium, "0.04", "USD", 0.04, "USD"),
		Entry("by the built-in list if the record is no number", true, premium, "NaN", "EUR", 0.05, "EUR"),
		Entry("never by the built-in list for an account in another currency", true, premium, "", "USD", 0.0, "USD"),
	)

	It("caps the month of a plan, but not of its disk and address", func() {
		s.claim("one", "default", "CLOUDNATIVE-2xCPU-8GB")
		Expect(s.bill(false).Total.Monthly).To(Equal(38.68))
	})

	DescribeTable("corrects the price that an earlier release recorded for a disk over the bundle", func(listPrices bool) {
		claim := s.claim("one", "default", "PREMIUM-2xCPU-8GB")
		claim.Status.Capacity = corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("116G")}
		record(claim, "0.0627", "EUR")
		Expect(s.bill(listPrices).Total.Hourly).To(Equal(0.093267))
	},
		Entry("by the account's list", false),
		Entry("with no account", true),
	)

	It("takes the controller's latest price with no account, and not that of the launch", func() {
		claim := s.claim("one", "default", premium)
		record(claim, "0.04", "EUR")
		claim.Annotations[v1alpha1.AnnotationBilling] = `{"diskGB":60,"diskTier":"maxiops","publicIPv4":1,"hourly":0.07,"monthly":48.2,"currency":"EUR"}`
		Expect(s.bill(true).Total).To(Equal(bill.Cost{Hourly: 0.07, Monthly: 48.2}))
	})
})

func ownedByDaemonSet(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent"}}
}
