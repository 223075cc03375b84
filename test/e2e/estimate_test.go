//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("An estimate", long, func() {
	It("is within 10% of what the controller then buys for the example's workloads", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone()})
		pools := nodeClass("default") + "\n---\n" + pool{
			name: "default", disruption: rigKeep, requirements: "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}",
		}.manifest()
		path := filepath.Join(GinkgoT().TempDir(), "pools.yaml")
		Expect(os.WriteFile(path, []byte("---\n"+pools), 0o600)).To(Succeed())
		type fleet struct {
			HourlyCost float64
			Pods       int
		}
		// The example's Job runs throughout, so the bill has it too.
		type withJobs struct {
			fleet
			Jobs fleet
		}
		estimate := func(args ...string) float64 {
			GinkgoHelper()
			stdout, stderr, err := r.Controller.Exec(r.ctx, append([]string{"estimate", "-o", "json"}, args...)...)
			Expect(err).NotTo(HaveOccurred(), stderr)
			var report withJobs
			Expect(json.Unmarshal([]byte(stdout), &report)).To(Succeed())
			return report.HourlyCost + report.Jobs.HourlyCost
		}
		fromFiles := estimate("-f", "../../examples/workloads", "-f", path, "--list-prices")

		// The pods come first, so that the controller finds them in one batch.
		for _, file := range lo.Must(filepath.Glob("../../examples/workloads/*.yaml")) {
			Expect(r.ApplyFile(r.ctx, file)).To(Succeed())
		}
		deployments := map[string]int{"web": 60, "api": 40, "cache": 2}
		for app, replicas := range deployments {
			r.awaitWaiting(app, replicas)
		}
		Eventually(func() (int, error) {
			var report withJobs
			stdout, _, _ := r.Controller.Exec(r.ctx, "estimate", "-o", "json")
			err := json.Unmarshal([]byte(stdout), &report)
			return report.Pods + report.Jobs.Pods, err
		}).Should(Equal(104))
		fromCluster := estimate("-f", path)
		r.apply(pools)
		for app, replicas := range deployments {
			r.awaitRunning(app, replicas)
		}

		now := time.Now()
		billed := lo.SumBy(r.sim.Bill(), func(charge simulator.Charge) float64 {
			return lo.Ternary(charge.To.Before(now), 0, charge.Cents/float64(charge.Hours)/100)
		})
		Expect(fromFiles).To(BeNumerically("~", billed, billed/10))
		Expect(fromCluster).To(BeNumerically("~", billed, billed/10))
	})
})
