package cli_test

import (
	"context"
	"math"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/samber/lo"
	"golang.org/x/net/html"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/cost"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// pageText returns the text of a web page, and fails if the page could run or load anything.
func pageText(args ...string) string {
	GinkgoHelper()
	r := run(append(args, "-o", "html")...)
	Expect(r.code).To(BeZero(), r.stderr)
	Expect(r.stdout).NotTo(MatchRegexp(`url\(|@import|ZgotmplZ|NaN`))
	var text []string
	for node := range lo.Must(html.Parse(strings.NewReader(r.stdout))).Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "style" {
			text = append(text, strings.Fields(node.Data)...)
		}
		if node.Type == html.ElementNode {
			Expect(node.Data).NotTo(BeElementOf("script", "link", "img", "iframe"))
			Expect(node.Attr).NotTo(ContainElement(HaveField("Key", MatchRegexp("^(on|src|href)"))))
		}
	}
	return strings.Join(text, " ")
}

var _ = Describe("cost, on nodes that run", func() {
	var s *shop
	report := func(args ...string) cost.Report {
		GinkgoHelper()
		return runJSON[cost.Report](0, append([]string{"cost"}, args...)...)
	}
	BeforeEach(func() { s = openShop() })

	DescribeTable("picks this cluster's part out of the bill", func(bareDisks bool) {
		s.sim.Configure(func(c *simulator.Config) { c.Facts.DiskChargesWithoutLabels = bareDisks })
		// Each server has 100 hours in the last month, or more.
		now := time.Now().UTC()
		created := time.Date(now.Year(), now.Month(), 1, -100, 0, 0, 0, time.UTC)
		s.node("a", created)
		gone := s.server("gone", "ours", created)
		s.server("theirs", "other", created)
		Expect(s.sim.DeleteServer(gone.UUID)).To(Succeed())

		r := report()
		Expect(r.Billed).To(HaveLen(2))
		server, disk, address := s.sim.Price(shopPlan, "fi-hel1"), 50*0.0306, 0.4812
		disks, untraced := 2*disk, 2*address
		if bareDisks {
			disks, untraced = disk, untraced+2*disk
		}
		about := func(amount float64) OmegaMatcher { return BeNumerically("~", amount, 0.011) }
		Expect(r.Billed[1]).To(SatisfyAll(
			HaveField("Month", created.Format("2006-01")), HaveField("Servers", about(2*server)), HaveField("Disks", about(disks)),
			HaveField("Addresses", about(address)), HaveField("Untraced", about(untraced)),
			HaveField("Account", about(3*(server+disk+address))),
			HaveField("Projected", BeNil())))
		// The node has run all month, so its plan reaches the cap and its disk and address have none.
		month := created.Add(100 * time.Hour)
		hours, passed := month.AddDate(0, 1, 0).Sub(month).Hours(), math.Floor(now.Sub(month).Hours())
		further := (min(hours, 672)-min(passed, 672))*server + (hours-passed)*(disk+address)
		Expect(*r.Billed[0].Projected - r.Billed[0].Total).To(BeNumerically("~", further/100, 0.15))
		Expect(run("cost").stdout).To(SatisfyAll(MatchRegexp(`\n\d{4}-\d\d so far +\d`), ContainSubstring(" may have up to ")))
	}, Entry("by the labels of its charges", false), Entry("if those of disks have none", true))

	DescribeTable("goes on without the bill", func(status int, note string) {
		s.node("a", time.Now())
		s.sim.Inject(simulator.Fault{Path: "/account/billing/summary/*", Status: status, Code: "REFUSED"})
		Expect(report()).To(SatisfyAll(HaveField("Billed", BeEmpty()), HaveField("Nodes", HaveLen(1)),
			HaveField("Notes", ContainElement(ContainSubstring(note)))))
	}, Entry(nil, 403, "may not read the account's billing"), Entry(nil, 404, "permission to read billing"))

	It("divides the cost by a label of the pods, or else of their namespace", func(ctx context.Context) {
		s.node("a", time.Now())
		s.pods("web", "500m", "a", "a")
		s.pods("db", "500m", "a")
		Expect(s.Kubectl(ctx, "label", "pod", "db-0", "team=data")).Error().NotTo(HaveOccurred())
		Expect(report("--by-label", "team").ByLabel.Values).To(HaveExactElements(HaveField("Name", "(none)"), HaveField("Name", "data")))
		Expect(s.Kubectl(ctx, "label", "namespace", "default", "team=shop")).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) error {
			_, err := s.Kubectl(ctx, "label", "namespace", "default", "team-")
			return err
		})
		r := report("--by-label", "team")
		Expect(r.ByLabel.Values).To(HaveExactElements(SatisfyAll(HaveField("Name", "shop"), HaveField("Pods", 2)),
			HaveField("Name", "data")))
		Expect(r.ByLabel.Values[0].Monthly + r.ByLabel.Values[1].Monthly + r.Unrequested.Monthly).To(BeNumerically("~", r.Monthly, 1e-9))
		expectFailure(2, "--by-label", "cost", "--by-label", "team=shop")
	})

	It("says what following recommendations would save or add, by workload", func(ctx context.Context) {
		for _, name := range []string{"a", "b", "c"} {
			s.node(name, time.Now())
		}
		s.pods("web", "1200m", "a", "b", "c")
		s.pods("db", "100m", "a")
		Expect(report().Requests).To(BeNil())
		s.apply(cluster.VerticalPodAutoscalerCRD)
		DeferCleanup(s.Delete, cluster.VerticalPodAutoscalerCRD)
		recommend := func(app, cpu string) {
			Eventually(s.Apply).WithArguments(ctx, cluster.VerticalPodAutoscaler("default", app,
				"cpu: "+cpu)).WithTimeout(30 * time.Second).Should(Succeed())
		}
		recommend("web", "300m")
		recommend("db", "200m")
		r := report()
		Expect(r.Requests.Hourly).To(BeNumerically("~", r.Hourly*2/3, 1e-5), "one node of three is left")
		Expect(r.Requests.Workloads).To(HaveExactElements(
			SatisfyAll(HaveField("Name", "web"), HaveField("Pods", 3)),
			SatisfyAll(HaveField("Name", "db"), HaveField("Monthly", BeNumerically("<", 0)))))
		Expect(r.Requests.Workloads[0].Monthly + r.Requests.Workloads[1].Monthly).To(BeNumerically("~", r.Requests.Monthly, 0.011))
		Expect(run("cost").stdout).To(MatchRegexp(`Deployment default/web +3 +1200m to 300m +256Mi to 256Mi +\d`))
		recommend("web", "1200m")
		recommend("db", "1500m")
		Expect(report().Requests).To(SatisfyAll(HaveField("Hourly", BeNumerically("~", -r.Hourly/3, 1e-5)),
			HaveField("Workloads", HaveLen(1))))
	})

	It("counts an empty prepaid node as the rest of its hour, and not as a month's saving", func(ctx context.Context) {
		s.node("a", time.Now())
		s.apply(shopPool(shopPlan, "", "disruption: {consolidateAfter: 0s}"))
		until := time.Now().Add(30 * time.Minute).UTC().Format(time.RFC3339)
		Expect(s.Kubectl(ctx, "annotate", "node", "a", v1alpha1.AnnotationPaidUntil+"="+until)).Error().NotTo(HaveOccurred())
		Expect(report()).To(SatisfyAll(HaveField("Repacking.Monthly", BeZero()),
			HaveField("Notes", ContainElement("Node a is empty, and goes by "+until+" unless pods come. Its hour is billed already, "+
				"with 0.02 EUR of it left."))))
	})

	It("draws one page, with plain Karpenter and the other nodes", func() {
		s.node("a", time.Now())
		s.pods("web", "1", "a")
		s.apply("{apiVersion: v1, kind: Node, metadata: {name: theirs}, spec: {providerID: 'upcloud:////" + s.server("theirs", "",
			time.Now()).UUID + "'}}")
		Expect(pageText("cost")).To(MatchRegexp(`This provider now (\d+\.\d\d) Plain Karpenter for the same pods ` +
			`\d+\.\d\d Node groups and other nodes 1 node, .* [1-9]\d\.\d\d By namespace` +
			`.* default 1 pod, 29% .* a \d+\.\d\d CLOUDNATIVE-2xCPU-4GB, 29% requested`))
	})

	It("keeps showing the nodes, a roll and the pods that wait, each change once", func(ctx context.Context) {
		s.node("a", time.Now())
		s.pods("web", "1", "a")
		watching, stop := context.WithCancel(ctx)
		defer stop()
		out := gbytes.NewBuffer()
		code := lo.Async(func() int {
			return cli.Program{Path: "controller"}.Run(watching, []string{"cost", "--watch"}, out, GinkgoWriter)
		})
		Eventually(out).WithTimeout(time.Minute).Should(gbytes.Say(`a +CLOUDNATIVE-2xCPU-4GB +Running +1 +█████░░░░░ 50% `))
		Consistently(out).WithTimeout(3 * time.Second).ShouldNot(gbytes.Say("NODE"))
		claim := &karpv1.NodeClaim{}
		s.editStatus("a", claim, func() {
			claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, v1alpha1.DriftNodeClass,
				"a new node would differ in spec.timeZone")
		})
		s.pods("big", "7", "", "")
		Eventually(out).WithTimeout(time.Minute).Should(gbytes.Say(
			`Roll of NodePool shop: .* 1 still to go\n.*spec.timeZone\n\nWaiting, 2 pods of Deployment default/big: ` +
				`NodePool shop: needs 7 CPUs`))
		stop()
		Eventually(code).WithTimeout(time.Minute).Should(Receive(BeZero()))
		expectFailure(2, "--watch", "cost", "--watch", "-o", "html")
	})
})
