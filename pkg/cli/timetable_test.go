package cli_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A timetable or a buffer in files", func() {
	const office = `annotations: {karpenter.k8s.upcloud/awake: "Mon-Fri 07:00-19:00 Europe/Helsinki"}`
	always, sleeping := poolOfFamilies("premium, cloudnative", "", ""), poolOfFamilies("premium, cloudnative", office, "")
	other := strings.Replace(always, "name: mine", "name: other", 1)
	buffer := func(metadata, size string) string {
		return fmt.Sprintf("{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare, %s}, "+
			"spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: web}, %s}}", metadata, size)
	}
	BeforeEach(func() { laptop() })

	It("makes a 60-hour week cost at least 55% less, whatever the time is now", func() {
		full, part := estimated(webPods(40), always), estimated(webPods(40), sleeping)
		Expect(part.Hourly).To(Equal(full.Hourly))
		Expect(part.Monthly).To(And(BeNumerically("~", part.Hourly*65/168*730, 0.1), BeNumerically("<", 0.45*full.Monthly)))
		Expect(part.Assumptions).To(ContainElement(ContainSubstring("65 billed hours a week")))
	})

	It("prices a buffer as the pods that it stands for, and by its own hours", func() {
		bare, more := estimated(webPods(20), always), estimated(webPods(40), always)
		roomy := estimated(webPods(20), always, buffer("", "percentage: 100"))
		Expect(roomy).To(And(HaveField("Cost", more.Cost), HaveField("Pods", 20), HaveField("Headroom.Placeholders", 20)))
		Expect(roomy.Headroom.Hourly).To(BeNumerically("~", more.Hourly-bare.Hourly, 1e-6))
		timed := estimated(webPods(20), always, buffer(office, "replicas: 20"))
		Expect(timed.Monthly).To(BeNumerically("~", bare.Monthly+roomy.Headroom.Hourly*65/168*730, 0.1))
	})

	It("spends a limit on real pods first", func() {
		limited := poolOfFamilies("premium, cloudnative", "", "limits: {cpu: 12}")
		large := appsObject("Deployment", "web", "replicas: 0", "containers: [{name: app, resources: {requests: {cpu: 3}}}]")
		report := estimated(appsObject("Deployment", "real", "replicas: 16", halfCPU), large, limited, buffer("", "replicas: 4"))
		Expect(report).To(And(HaveField("UnplacedPods", 0), HaveField("Headroom.Unplaced", BeNumerically(">", 0))))
	})

	It("refuses a buffer that is too large", func() {
		Expect(estimated(webPods(1), always, buffer("", "replicas: 2000000000")).Assumptions).
			To(ContainElement(ContainSubstring("default/spare is not counted")))
	})

	DescribeTable("is checked", func(code int, matcher OmegaMatcher, manifests ...string) {
		result := run("check", "--no-cluster", "-f", fileOf(manifests...))
		Expect(result.stdout).To(matcher)
		Expect(result.code).To(Equal(code))
	},
		Entry("for pods that another pool would take", 0,
			ContainSubstring("NodePool other could buy nodes for its pods: Deployment default/web"),
			sleeping, other, webPods(1)),
		Entry("for any pod, if the files have none", 0, ContainSubstring("NodePool other could buy"), sleeping, other),
		Entry("with no warning if the pods select their pool", 0, Not(ContainSubstring("could buy")),
			sleeping, other, webPods(1, "nodeSelector: {karpenter.sh/nodepool: mine}")),
		Entry("on a pool", 1, ContainSubstring("names no time zone"), strings.Replace(sleeping, " Europe/Helsinki", "", 1)),
		Entry("on a buffer", 1, ContainSubstring("lacks hours"), always,
			buffer("annotations: {karpenter.k8s.upcloud/awake: Mon}", "replicas: 1")),
		Entry("for its place", 0, ContainSubstring("the pool never sleeps"), strings.Replace(always, "labels: {team: shop}", office, 1)),
	)
})
