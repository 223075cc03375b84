package packing_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// countdown is a context whose deadline passes once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left == 0 {
		return context.DeadlineExceeded
	}
	c.left--
	return nil
}

// watchedClock calls back whenever core's scheduler takes a pod from its queue, which is when that reads the clock.
type watchedClock struct {
	clock.Clock
	onRead func()
}

func (c watchedClock) Since(t time.Time) time.Duration {
	c.onRead()
	return c.Clock.Since(t)
}

var _ = Describe("The time for a plan", func() {
	It("may run out in core's scheduler, whose pods so far are kept", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		plan, err := w.snapshot().SolveUntil(&countdown{Context: w.ctx, left: 40}, packing.Request{Pods: w.pods("web", 100, web, "")})
		Expect(err).NotTo(HaveOccurred())
		Expect(plan.Partial).To(BeTrue())
		Expect(podCount(plan.Core)).To(Equal(40))
		Expect(plan.Core.PodErrors).To(BeEmpty())
	})

	It("may run out in the search, which then returns the best fleet so far", func() {
		w := newSpecWorld(simulator.Config{}, pool{})
		pods := w.podsOf(workloads.Wide(1, 100, 5))
		snapshot := w.snapshot()
		core := snapshot.Market().Priced(w.core(pods))
		limit := &countdown{Context: w.ctx, left: 100}
		fleet, found, err := snapshot.SearchUntil(w.ctx, limit, core)
		Expect(limit.Err()).To(HaveOccurred())
		Expect(err).NotTo(HaveOccurred())
		Expect(found).To(BeTrue())
		Expect(podCount(fleet)).To(Equal(100))
		Expect(fleet.Price).To(BeNumerically("<", core.Price))
	})

	It("is not needed where no fleet can be cheaper", func() {
		w := newSpecWorld(simulator.Config{}, pool{requirements: onlyPlan("PREMIUM-2xCPU-4GB")})
		w.Timeout = time.Nanosecond
		Expect(w.plan(w.pods("web", 100, web, "")).Fallback).NotTo(HaveOccurred())
	})

	DescribeTable("is spent on one run of core's scheduler, although a NodePool has limits and a pod", func(limit, requests, spec string) {
		steps := func(p pool) (count int) {
			w := newSpecWorld(simulator.Config{}, p)
			w.Clock = watchedClock{w.clock, func() { count++ }}
			Expect(w.plan(w.pods("web", 10, web, ""), w.pods("stuck", 1, requests, spec)).Chosen.PodErrors).To(HaveLen(1))
			return count
		}
		Expect(steps(pool{spec: "limits: {cpu: " + limit + "}"})).To(Equal(steps(pool{})))
	},
		Entry("fits no plan", "32", "cpu: 999", ""),
		Entry("selects another NodePool", "32", web, "nodeSelector: {karpenter.sh/nodepool: other}"),
		Entry("is stuck far from the limits", "10000", web, "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: absent}}}]}}"),
	)
})
