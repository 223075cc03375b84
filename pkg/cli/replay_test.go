package cli_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay"
)

var _ = Describe("estimate --trace", func() {
	const header = "start,minutes,millicpu,mebibytes,kind,count,workload,maxunavailable\n"
	// smallest is the hourly price of PREMIUM-2xCPU-4GB, the default NodePool's cheapest plan.
	const smallest = 0.0387
	paidHour := "{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: default}, " +
		"spec: {usePaidHour: true, packing: {split: true}, " +
		"bootstrap: {uks: {clusterID: 0d000000-0000-4000-8000-000000000000}}, zones: [fi-hel1]}}"
	replayed := func(trace string, manifests ...string) replay.Report {
		GinkgoHelper()
		args := []string{"estimate", "--trace", file(trace)}
		if len(manifests) > 0 {
			args = append(args, "-f", fileOf(manifests...))
		}
		return runJSON[struct {
			Currency, ListPricesOf string
			Replay                 replay.Report
			Assumptions            []string
		}](0, args...).Replay
	}
	BeforeEach(func() {
		laptop()
		Expect(os.Setenv("UPCLOUD_TOKEN", "")).To(Succeed())
	})

	It("bills each started hour, and has a pod wait for its server", func() {
		r := replayed(header + "0,130,1500,1024\n")
		Expect(r.Billed).To(BeNumerically("~", 3*smallest, 0.0002))
		Expect(r.LowerBound).To(BeNumerically("~", smallest*130/60, 0.0002))
		Expect(r.Outcome).To(And(HaveField("Launches", 1), HaveField("Evictions", 0), HaveField("P95WaitSeconds", 126.0)))
		Expect(r.Fleet).To(HaveLen(27))
		Expect(r.Fleet[1:]).To(HaveEach(And(
			HaveField("Nodes", 1), HaveField("Pods", 1), HaveField("Hourly", smallest), HaveField("LowerBound", smallest),
		)))
	})

	It("takes the class from the files, and compares it with plain Karpenter", func() {
		r := replayed(header+"0,5,1500,1024,job\n20,5,1500,1024,job\n40,5,1500,1024,job\n", paidHour)
		Expect(r.Outcome).To(And(HaveField("Launches", 1), HaveField("Billed", smallest)))
		Expect(r.PlainKarpenter.Launches).To(Equal(3))
	})

	It("leaves plain Karpenter out if asked to", func() {
		r := run("estimate", "--trace", file(header+"0,5,500,512\n"), "--skip-plain")
		Expect(r.stdout).To(And(ContainSubstring("This provider"), Not(ContainSubstring("Karpenter"))))
	})

	It("leaves DaemonSets their room", func() {
		agent := appsObject("DaemonSet", "agent", "", "containers: [{name: app, resources: {requests: {cpu: 1}}}]")
		r := replayed(header+"0,60,1500,1024\n", agent)
		Expect(r.Billed).To(BeNumerically(">", 1.5*smallest))
		Expect(r.LowerBound).To(Equal(r.Billed))
	})

	DescribeTable("moves a pod off a node that has become too large", func(row string, evictions int) {
		Expect(replayed(header + "0,10,1000,1024,replica,10,burst\n" + row).Evictions).To(Equal(evictions))
	},
		Entry("if nothing protects it", "0,120,100,128,replica,1,web,1\n", 1),
		Entry("but not a job", "0,120,100,128,job\n", 0),
		Entry("nor against its PodDisruptionBudget", "0,120,100,128,replica,1,web,0\n", 0),
	)

	It("counts a pod that no plan holds, and leaves it out of the bound", func() {
		r := replayed(header + "0,60,900000,1024\n")
		Expect(r).To(And(HaveField("UnplacedPods", 1), HaveField("Billed", 0.0), HaveField("LowerBound", 0.0)))
	})

	It("buys few servers for a trickle of pods", func() {
		rows := lo.Times(48, func(i int) string { return fmt.Sprintf("%.3f,50,500,1024\n", float64(i)/30) })
		r := replayed(header + strings.Join(rows, ""))
		Expect(r.Launches).To(BeNumerically("<=", 8))
		Expect(r.Billed).To(BeNumerically("<", 0.85*r.PlainKarpenter.Billed))
	})

	It("buys one server for many rolling updates", func() {
		rows := lo.Times(8, func(i int) string { return fmt.Sprintf("%d,,,,rollout,,web\n", 20+30*i) })
		Expect(replayed(header + "0,260,600,512,replica,3,web\n" + strings.Join(rows, "")).Launches).To(Equal(2))
	})

	DescribeTable("keeps a day's bill near the bound, with few evictions", func(most float64, manifests ...string) {
		r := replayed(string(lo.Must(os.ReadFile("../../test/bench/traces/shift.csv"))), manifests...)
		Expect(r.Billed / r.LowerBound).To(And(BeNumerically(">", 1), BeNumerically("<", most)))
		Expect(r.Evictions).To(BeNumerically("<", r.Pods))
		Expect(r.P95WaitSeconds).To(BeNumerically("<=", r.PlainKarpenter.P95WaitSeconds))
	},
		Entry("with the paid hour and splitting", 1.3, paidHour),
		Entry("by default", 1.4),
	)

	It("does not take back the room that it has bought for slow growth", func() {
		rows := lo.Times(70, func(i int) string { return fmt.Sprintf("%d,%d,1000,2048,replica,1,web\n", 10*i, 720-10*i) })
		r := replayed(header+"0,720,500,1024,replica,60,base\n"+strings.Join(rows, ""), paidHour)
		Expect(r.Evictions).To(BeNumerically("<", r.Pods/4))
	})

	It("gives the README's bill for the README's pool", func() {
		readme := string(lo.Must(os.ReadFile("../../README.md")))
		_, pool, _ := strings.Cut(string(lo.Must(os.ReadFile("../../examples/readme.yaml"))), "\n")
		Expect(readme).To(ContainSubstring(pool))
		r := replayed(string(lo.Must(os.ReadFile("../../test/bench/traces/day-5.csv"))), pool)
		shown := func(fleet string) float64 {
			return lo.Must(strconv.ParseFloat(regexp.MustCompile(`(?m)^` + fleet + ` +(\S+)`).FindStringSubmatch(readme)[1], 64))
		}
		// Core's order of nodes that are alike is left to chance.
		Expect(r.Billed / shown("This provider")).To(BeNumerically("~", 1, 0.03))
		Expect(r.PlainKarpenter.Billed / shown("Plain Karpenter")).To(BeNumerically("~", 1, 0.1))
		Expect(r.LowerBound).To(BeNumerically("~", shown("Lower bound"), 0.01))
	})

	It("reads a file as a spreadsheet saves it", func() {
		text := strings.ReplaceAll(header+"0,130,1500,1024,,,,\n,,,,,,,\n", "\n", "\r\n")
		saved := lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		Expect(replayed(saved)).To(Equal(replayed(header + "0,130,1500,1024\n")))
	})

	DescribeTable("names the file and what is wrong with it", func(rows, message string) {
		path := file(header + rows)
		r := run("estimate", "--trace", path)
		Expect(r.code).To(Equal(1))
		Expect(r.stderr).To(ContainSubstring(path + message))
	},
		Entry("a word for a number", "0,10,500,512\n0,ten,500,512\n", `: line 3: minutes is "ten"`),
		Entry("a spreadsheet's error, which is no comment", "# A comment.\n#N/A,10,500,512\n", `: line 3: start is "#N/A"`),
		Entry("only pods that take no time", "5,0,500,512\n", ": there are no pods"),
	)
})
