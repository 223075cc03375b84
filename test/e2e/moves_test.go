//go:build e2e

package e2e

import (
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = It("replaces prepaid nodes with one that is cheaper, each at the end of its own hour, as cost foretells", long, func() {
	const poor, good = "PREMIUM-4xCPU-32GB", "CLOUDNATIVE-12xCPU-24GB"
	// behind is how far the simulator's clock is set back, which makes a new server look that old.
	var behind atomic.Int64
	b := startBed(cluster.BedOptions{
		Account: simulator.Config{Now: func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }},
	})
	output := func(args ...string) string {
		stdout, stderr, _ := b.Controller.Exec(b.ctx, args...)
		return stdout + stderr
	}
	plans := func() []string {
		return lo.Map(b.Simulator.Servers(), func(s simulator.Server, _ int) string { return s.Plan })
	}
	b.apply(nodeClass("default", "usePaidHour: true"), pool{name: "default", requirements: onlyPlans(poor)}.manifest())
	for i := range 3 {
		behind.Store(int64(56*time.Minute + 30*time.Second - time.Duration(i)*35*time.Second))
		name := fmt.Sprint("web-", i)
		b.apply(workload{name: name, replicas: 1, resources: "requests: {cpu: 3500m}"}.manifest())
		b.awaitRunning(name, 1)
	}
	behind.Store(0)
	old := b.Simulator.Servers()
	b.apply(pool{name: "default", requirements: onlyPlans(poor + ", " + good)}.manifest())
	Eventually(output).WithArguments("cost").Should(ContainSubstring("1 x %s in place of 3 nodes", good))

	Eventually(plans).WithTimeout(6 * time.Minute).Should(ConsistOf(good))
	Expect(b.Simulator.Launched()).To(HaveLen(4))
	for _, server := range old {
		Expect(b.Simulator.Bill()).To(ContainElement(And(
			HaveField("UUID", server.UUID), HaveField("Hours", 1), HaveField("To", BeTemporally(">", server.Created.Add(57*time.Minute))),
		)))
	}
	Eventually(b.claims).WithArguments("default").Should(HaveLen(1))
	Expect(output("why", "node", b.claims("default")[0].Name)).To(ContainSubstring("room for the pods of more nodes"))
})
