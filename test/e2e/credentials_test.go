//go:build e2e

package e2e

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Credentials and the lease", Ordered, func() {
	var r *rig
	var standby *cluster.Controller
	var first rigNode

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{})
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "first"}, workload{})
		first = r.awaitNode("first")
		var err error
		standby, err = r.StartController(r.ctx, nil)
		Expect(err).NotTo(HaveOccurred())
	})

	It("reports a revoked token, and carries on with the new one without a restart", func() {
		token := r.sim.RotateToken()
		r.scenario(pool{name: "second"}, workload{})
		r.awaitEvent("AuthenticationFailed", "^second-.*put a valid token in the credentials Secret")
		r.awaitCondition("default", v1alpha1.ConditionLaunchesHealthy, "^False AuthenticationFailed: .*until ")
		r.awaitCondition("default", "Ready", "^False")
		Expect(r.metric("launch_failures_total", "reason", "AuthenticationFailed")()).To(BeEquivalentTo(1))
		Eventually(r.claims).WithArguments("second").Should(BeEmpty())

		r.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {UPCLOUD_TOKEN: %q}}", cluster.CredentialsSecret, r.Namespace, token))
		r.awaitRunning("second", 1)
		Expect(r.claimOf(first).StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)).To(BeFalse())
		Expect(r.output()).NotTo(ContainSubstring(token))
	})

	It("hands the lease over on SIGTERM, and the standby adopts the launch in flight", func() {
		holder := func() string {
			lease := &coordinationv1.Lease{}
			Expect(r.Client.Get(r.ctx, client.ObjectKey{Namespace: r.Namespace, Name: "karpenter-leader-election"}, lease)).To(Succeed())
			return lo.FromPtr(lease.Spec.HolderIdentity)
		}
		leader := holder()
		r.sim.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Times: 1, After: true, Hang: simulator.Forever})
		r.scenario(pool{name: "third"}, workload{})
		Eventually(r.launchedFor).WithArguments("third").Should(HaveLen(1))

		Expect(r.Controller.Terminate(r.ctx)).To(Succeed())
		Expect(holder()).NotTo(Equal(leader), "the lease was left to expire")
		r.Controller = standby
		r.awaitNode("third")
		Expect(r.launchedFor("third")).To(HaveLen(1))
		Expect(r.live(first)).To(BeTrue())
	})
})
