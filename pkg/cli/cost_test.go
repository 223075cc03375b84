package cli_test

import (
	"context"
	"fmt"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

type costRow struct {
	Name                    string
	HourlyCost, MonthlyCost float64
	MaxHourlyCost           *float64
	CapError                string
}

type costOutput struct {
	costRow
	Currency, ListPricesOf       string
	Unrequested                  costRow
	NodePools, Nodes, Namespaces []costRow
	Notes                        []string
}

var _ = Describe("cost", Ordered, func() {
	const ref = "nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}, requirements: []"
	var api *cluster.APIServer
	apply := func(format string, args ...any) {
		GinkgoHelper()
		Expect(api.Apply(context.Background(), fmt.Sprintf(format, args...))).To(Succeed())
	}
	BeforeAll(func() {
		api = withCRDs.use()
	})
	BeforeEach(func() {
		laptop()
		GinkgoT().Setenv("KUBECONFIG", api.Kubeconfig)
	})

	It("needs a cluster, and points to estimate where there is none or nothing of ours", func() {
		Expect(run("cost").stdout).To(SatisfyAll(HavePrefix("0 nodes: 0.0000 EUR an hour, 0.00 EUR a month.\n"), ContainSubstring("estimate")))
		Expect(run("cost", "-o", "json").stdout).NotTo(ContainSubstring("null"))
		GinkgoT().Setenv("KUBECONFIG", file(""))
		expectFailure(1, "estimate -f", "cost")
	})

	It("adds up to the cent, and shows the caps, from the recorded prices if there are no credentials", func(ctx context.Context) {
		for name, limit := range map[string]string{"web": "0.50", "slip": "1,5"} {
			apply("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s, annotations: {karpenter.k8s.upcloud/max-hourly-cost: %q}}, spec: {template: {spec: {%s}}}}", name, limit, ref)
		}
		apply("{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: web-1, labels: {karpenter.sh/nodepool: web}, "+
			"annotations: {karpenter.k8s.upcloud/hourly-price: '0.1001', karpenter.k8s.upcloud/currency: USD}}, spec: {%s}}", ref)
		claim := &karpv1.NodeClaim{}
		Expect(api.Client.Get(ctx, client.ObjectKey{Name: "web-1"}, claim)).To(Succeed())
		claim.Status.ProviderID = "one"
		Expect(api.Client.Status().Update(ctx, claim)).To(Succeed())
		Expect(api.Client.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "one"}, Spec: corev1.NodeSpec{ProviderID: "one"},
			Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}},
		})).To(Succeed())
		apply("{apiVersion: v1, kind: Node, metadata: {name: theirs}}")
		for _, namespace := range []string{"a", "b", "c"} {
			apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
			apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %s}}", namespace)
			apply("{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: %s}, spec: {nodeName: one, containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]}}", namespace)
		}
		GinkgoT().Setenv("UPCLOUD_TOKEN", "")
		GinkgoT().Setenv("MAX_HOURLY_COST", "2")

		report := runJSON[costOutput](0, "cost")
		Expect(report).To(SatisfyAll(HaveField("HourlyCost", 0.1001), HaveField("MonthlyCost", 67.27), HaveField("Currency", "USD"),
			HaveField("MaxHourlyCost", HaveValue(Equal(2.0))), HaveField("ListPricesOf", published.Date), HaveField("Namespaces", HaveLen(3))))
		Expect(report.NodePools).To(HaveExactElements(HaveField("MaxHourlyCost", HaveValue(Equal(0.5))), HaveField("CapError", ContainSubstring(`"1,5"`))))
		for _, rows := range [][]costRow{report.NodePools, report.Nodes, append(report.Namespaces, report.Unrequested)} {
			Expect(lo.SumBy(rows, func(row costRow) float64 { return math.Round(row.HourlyCost * 1e6) })).To(Equal(100100.0))
			Expect(lo.SumBy(rows, func(row costRow) float64 { return math.Round(row.MonthlyCost * 100) })).To(Equal(6727.0))
		}

		r := run("cost")
		Expect(r.stderr).To(ContainSubstring(published.Date))
		Expect(r.stdout).To(SatisfyAll(
			HavePrefix("1 node: 0.1001 USD an hour, 67.27 USD a month. No pod requests 50% of that. The cluster's cap is 2.0000 USD an hour.\n"),
			MatchRegexp(`web +1 +0.1001 +67.27 +50% +0.5000\n`), MatchRegexp(`slip +0 .* unreadable\n`), MatchRegexp(`\na +1 +0.0167 +11.21 +17%\n`),
			MatchRegexp(`\(unrequested\) +- +0.050. +33.63 +50%\n`), ContainSubstring("does not manage (1 here)"), Not(ContainSubstring("EUR"))))
	})

	It("says that it leaves out a node whose only price is in another currency than the account's", func() {
		Expect(runJSON[costOutput](0, "cost")).To(SatisfyAll(HaveField("HourlyCost", 0.0), HaveField("Currency", "EUR"), HaveField("ListPricesOf", ""),
			HaveField("Notes", ContainElement("The total leaves out 1 node with no known price in EUR."))))
	})
})
