package main

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay"
)

func traceOf(text string) *namedTrace {
	GinkgoHelper()
	t, err := readTrace(func(string) ([]byte, error) { return []byte(text), nil }, "test.csv")
	Expect(err).NotTo(HaveOccurred())
	return t
}

var _ = Describe("A trace", func() {
	It("needs no defaults if it is built in", func() {
		Expect(loadTraces()).To(HaveEach(HaveField("Assumptions", BeEmpty())))
	})

	DescribeTable("of bill ends at minute 390", func(name string, hours int) {
		traces, err := loadTraces(name)
		Expect(err).NotTo(HaveOccurred())
		Expect(traces[0].end).To(Equal(390 * time.Minute))
		Expect(traces[0].fewestHours()).To(Equal(hours))
	}, Entry(nil, "ci", 27), Entry(nil, "wave", 33), Entry(nil, "steady", 35))

	It("has a bound that sums each stretch of time", func() {
		t := traceOf("start,minutes,millicpu,count\n0,60,10,1\n30,30,10,2\n90,30,10,1\n")
		Expect(replay.LowerBound(t.Trace, []optimum.Server{{Price: 2, MilliCPU: 10, Pods: 10}})).To(BeNumerically("~", 1+3+0+1, 1e-4))
	})

	It("has one Deployment for the replicas of a workload, and one for each other pod", func() {
		t := traceOf("start,minutes,kind,count,workload,maxunavailable\n" +
			"0,9,replica,2,web,1\n1,2,job,1,web\n2,2\n3,6,replica,1,web\n3,,rollout,,web\n")
		apps := appsOf(t.Trace, "pool")
		Expect(lo.Map(apps, func(a *app, _ int) []step { return a.steps })).To(Equal([][]step{
			{{0, 2, 0}, {3 * time.Minute, 3, 1}, {9 * time.Minute, 0, 1}},
			{{time.Minute, 1, 0}},
			{{2 * time.Minute, 1, 0}, {4 * time.Minute, 0, 0}},
		}))
		Expect(lo.Map(apps, func(a *app, _ int) int { return len(a.objects(t.Budgets)) })).To(Equal([]int{2, 1, 1}))
	})

	It("has a wait for each replica, until it runs or is removed", func() {
		a := appsOf(traceOf("start,minutes\n0,1\n").Trace, "pool")[0]
		a.scale(1, time.Unix(0, 0))
		a.scale(3, time.Unix(1, 0))
		a.running.Insert("first")
		a.serve(time.Unix(5, 0))
		a.scale(2, time.Unix(8, 0))
		Expect(a.waits).To(Equal([]time.Duration{5 * time.Second, 7 * time.Second}))
		Expect(a.arrivals).To(HaveLen(1))
	})
})
