//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var _ = It("cost agrees with the metrics, and foretells what following its steps saves", long, func() {
	type costs struct {
		HourlyCost, MonthlyCost float64
		Unrequested             struct{ HourlyCost float64 }
		Repacking               struct{ HourlySaving float64 }
	}
	r := startRig(cluster.BedOptions{Env: rigAlone()})
	cost := func(args ...string) string {
		stdout, stderr, err := r.Controller.Exec(r.ctx, append([]string{"cost"}, args...)...)
		Expect(err).NotTo(HaveOccurred(), stderr)
		fmt.Fprint(GinkgoWriter, stdout, stderr)
		return stdout
	}
	read := func() (c costs) {
		Expect(json.Unmarshal([]byte(cost("-o", "json")), &c)).To(Succeed())
		return c
	}
	about := func(value float64) OmegaMatcher { return BeNumerically("~", value, 1e-5) }
	r.startPacked(pool{name: "shop"}, fewestNodes)
	r.awaitLarge("shop")
	Eventually(cost).Should(ContainSubstring("with 3 x %s in place of 1 x %s", smallPlan, largePlan))
	Expect(cost()).To(SatisfyAll(ContainSubstring("packing.mode to Cheapest"), ContainSubstring("packing.split to true")))
	before := read()
	Eventually(r.metric("namespace_hourly_cost", "pod_namespace", "default")).Should(about(before.HourlyCost - before.Unrequested.HourlyCost))
	Expect(r.metric("node_monthly_cost")()).To(about(before.MonthlyCost))

	// A new leader plans at once.
	r.restart()
	Eventually(r.metric("nodepool_repack_hourly_saving", "nodepool", "shop")).Should(about(before.Repacking.HourlySaving))

	r.apply(nodeClass("shop", "packing: {split: true}"))
	r.awaitPacked("shop", smallPlan, smallPlan, smallPlan)
	Eventually(r.metric("node_hourly_cost")).Should(about(before.HourlyCost - before.Repacking.HourlySaving))
	Expect(read().Repacking.HourlySaving).To(BeZero())
})
