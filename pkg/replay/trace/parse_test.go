package trace_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
)

func TestTrace(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Trace")
}

const header = "start,minutes,millicpu,mebibytes,kind,count,workload,maxunavailable\n"

func parse(text string) *trace.Trace {
	GinkgoHelper()
	t, err := trace.Parse(text)
	Expect(err).NotTo(HaveOccurred())
	return t
}

var _ = Describe("Parse", func() {
	size := trace.Size{MilliCPU: 100, MemoryMiB: 200}
	plain := trace.Pod{Start: time.Minute, Length: 2 * time.Minute, Size: size}

	DescribeTable("reads a row", func(row string, pods ...trace.Pod) {
		Expect(parse(header + row)).To(Equal(&trace.Trace{Pods: pods, Budgets: map[string]int{}}))
	},
		Entry("of a replica", "1,2,100,200,replica", plain),
		Entry("without a kind", "1,2,100,200", plain),
		Entry("of a job, in any case", "1,2,100,200,Job", trace.Pod{Start: time.Minute, Length: 2 * time.Minute, Size: size, Job: true}),
		Entry("with a count", "1,2,100,200,,2", plain, plain),
		Entry("with a count of 0", "1,2,100,200\n5,5,1,1,,0", plain),
		Entry("with a workload", "0,1,100,200,,,web", trace.Pod{Length: time.Minute, Size: size, Workload: "web"}),
		Entry("with fractions, to the second", "0.5,0.01,100.0,2e2", trace.Pod{Start: 30 * time.Second, Length: time.Second, Size: size}),
		Entry("without requests", "0,1,0,0", trace.Pod{Length: time.Minute}),
	)

	DescribeTable("reads the same pod", func(text string) {
		Expect(parse(text).Pods).To(Equal([]trace.Pod{plain}))
	},
		Entry("with CRLF", "start,minutes,millicpu,mebibytes\r\n\r\n1,2,100,200\r\n"),
		Entry("among blank rows", "\n,,\n"+header+"\n  \n,,,,\n1,2,100,200\n\n"),
		Entry("among comments", "# A \"note\".\n"+header+"# 5,5,5,5\n1,2,100,200\n"),
		Entry("under a header in capitals", "Start,MINUTES,milliCPU,MebiBytes\n1,2,100,200"),
		Entry("from columns in another order", "mebibytes,minutes,millicpu,start\n200,2,100,1"),
		Entry("with spaces and quotes", "start , minutes,millicpu,mebibytes\n 1 , \"2\",100,\t200 "),
		Entry("with empty cells at the end", "start,minutes,millicpu,mebibytes,,\n1,2,100,200,,,"),
	)

	DescribeTable("fills in sizes", func(text string, expected trace.Size, assumptions int) {
		t := parse(text)
		Expect(t.Pods[0].Size).To(Equal(expected))
		Expect(t.Assumptions).To(HaveLen(assumptions))
	},
		Entry("with neither column", "start,minutes\n0,1", trace.Size{MilliCPU: 500, MemoryMiB: 1024}, 1),
		Entry("with only CPU", "start,minutes,millicpu\n0,1,7", trace.Size{MilliCPU: 7}, 0),
		Entry("with only memory", "start,minutes,mebibytes\n0,1,7", trace.Size{MemoryMiB: 7}, 0),
	)

	It("sorts pods and rollouts by time, and ends with the last pod", func() {
		t := parse(header + "9,,,,rollout,,web\n3,,,,rollout,,web\n5,1,1,1,,,web\n0,8,2,2,,,db\n0,1,3,3,job,,web\n")
		Expect(t.Pods).To(HaveExactElements(HaveField("Workload", "db"), HaveField("Job", true), HaveField("Start", 5*time.Minute)))
		Expect(t.Rollouts).To(Equal([]trace.Rollout{{At: 3 * time.Minute, Workload: "web"}, {At: 9 * time.Minute, Workload: "web"}}))
		Expect(t.End()).To(Equal(8 * time.Minute))
	})

	It("keeps the last budget of each workload, even of 0", func() {
		t := parse(header + "0,1,1,1,,,web,1\n0,1,1,1,,,web,2\n0,1,1,1,,,web\n0,1,1,1,,,db,0\n0,1,1,1,,,cache\n")
		Expect(t.Budgets).To(Equal(map[string]int{"web": 2, "db": 0}))
	})

	It("accepts a trace at every limit", func() {
		t := parse(header + "1,46079,10000000,10000000,,200000," + strings.Repeat("a", 63) + ",200000")
		Expect(t.Pods).To(HaveLen(trace.MaxPods))
		Expect(t.End()).To(Equal(trace.MaxMinutes * time.Minute))
	})

	DescribeTable("refuses a file", func(text, message string) {
		Expect(trace.Parse(text)).Error().To(MatchError(HavePrefix(message)))
	},
		Entry("that is empty", "", "there are no pods"),
		Entry("with only a header", header, "there are no pods"),
		Entry("without a header", "0,1\n", `line 1: "0" is no column`),
		Entry("with an unknown column", "# A note.\nstart,minutes,cpu\n", `line 2: "cpu" is no column`),
		Entry("with semicolons", "start;minutes\n", `line 1: "start;minutes" is no column`),
		Entry("with a column twice", "start,minutes,Start\n", "line 1: the column start is there twice"),
		Entry("without start", "minutes\n", "line 1: the column start is missing"),
		Entry("without minutes", "start\n", "line 1: the column minutes is missing"),
		Entry("with a decimal comma", "start,minutes\r\n\r\n0,1,5\r\n", "line 3: the row has 3 values and the header 2"),
	)

	DescribeTable("refuses a row, and names its line", func(row, message string) {
		text := "# A note.\n" + header + "0,1,100,200,,,web\n\n" + row + "\n0,1,1,1\n"
		Expect(trace.Parse(text)).Error().To(MatchError(HavePrefix("line 5: " + message)))
	},
		Entry(nil, ",1,1,1", `start is ""; write minutes`),
		Entry(nil, "-1,1,1,1", `start is "-1"`),
		Entry(nil, "NaN,1,1,1", `start is "NaN"`),
		Entry(nil, "46081,1,1,1", `start is "46081"`),
		Entry(nil, "0", `minutes is ""`),
		Entry(nil, "0,Inf,1,1", `minutes is "Inf"`),
		Entry(nil, "0,5m,1x,1", `minutes is "5m"`),
		Entry(nil, "46080,1,1,1", "the pod ends after minute 46080"),
		Entry(nil, "0,1,0.5,1", `millicpu is "0.5"; write a whole number`),
		Entry(nil, "0,1,10000001,1", `millicpu is "10000001"`),
		Entry(nil, "0,1,1,1Gi", `mebibytes is "1Gi"`),
		Entry(nil, "0,1,1", `mebibytes is ""`),
		Entry(nil, "0,1,1,1,daemon", `kind is "daemon"`),
		Entry(nil, "0,1,1,1,,-1", `count is "-1"`),
		Entry(nil, "0,1,1,1,,200001", `count is "200001"`),
		Entry(nil, "0,1,1,1,,200000", "the trace is over the limit of 200000 pods"),
		Entry(nil, "0,1,1,1,,,Web", `workload is "Web"`),
		Entry("a long workload", "0,1,1,1,,,"+strings.Repeat("a", 64), "workload is"),
		Entry(nil, "0,1,100,201,,,web", "the earlier replicas of web request 100m and 200Mi"),
		Entry(nil, "0,1,1,1,,,,1", "maxunavailable is only for replicas"),
		Entry(nil, "0,1,1,1,job,,web,1", "maxunavailable is only for replicas"),
		Entry(nil, "0,1,100,200,,,web,25%", `maxunavailable is "25%"`),
		Entry(nil, "0,,,,rollout", "a rollout has no workload"),
		Entry(nil, "noon,,,,rollout,,web", `start is "noon"`),
		Entry(nil, "0,,,,rollout,,wbe", `there is a rollout of "wbe"`),
		Entry(nil, `0,1",1,1`, `bare " in non-quoted-field`),
		Entry(nil, `0,"1,1,1`, `extraneous or missing " in quoted-field`),
	)

	It("refuses a rollout of a workload that has only jobs", func() {
		Expect(trace.Parse(header + "0,1,1,1,job,,ci\n0,,,,rollout,,ci")).Error().To(MatchError(HavePrefix("line 3: there is a rollout")))
	})
})
