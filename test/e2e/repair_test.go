//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Repair", Ordered, long, func() {
	const toleration = 15 * time.Second
	var r *rig
	var marked time.Time
	nodes := map[string]rigNode{}
	setCondition := func(name string, condition corev1.NodeConditionType, status corev1.ConditionStatus) {
		GinkgoHelper()
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q,"reason":"Injected","lastTransitionTime":%q}]}}`,
			condition, status, time.Now().UTC().Format(time.RFC3339))
		Expect(r.Client.Status().Patch(r.ctx, r.node(nodes[name].name()), client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{
			Set: []string{"settings.featureGates.nodeRepair=true", "settings.repairToleration=" + toleration.String()},
			// The restart shows as a stop for longer than the controller takes to notice one.
			Account: simulator.Config{Delays: simulator.Delays{Start: 22 * time.Second}, Facts: simulator.Facts{StoppedDuringRestart: true}},
		})
		r.apply(nodeClass("default"))
		names := []string{"not-ready", "silent", "read-only", "deadlock"}
		for _, name := range names {
			r.scenario(pool{name: name}, workload{})
		}
		for _, name := range names {
			nodes[name] = r.awaitNode(name)
		}
		marked = time.Now().Truncate(time.Second)
		r.patch(r.node(nodes["not-ready"].name()), `{"metadata":{"labels":{"kwok.x-k8s.io/stage":"unhealthy"}}}`)
		setCondition("not-ready", corev1.NodeReady, corev1.ConditionFalse)
		setCondition("read-only", "ReadonlyFilesystem", corev1.ConditionTrue)
		setCondition("deadlock", "KernelDeadlock", corev1.ConditionTrue)
		Expect(r.Nodes.KillKubelet(r.ctx, nodes["silent"].name())).To(Succeed())
	})

	It("reboots a deadlocked node with one restart, and does not take that for an interruption", func() {
		node := nodes["deadlock"]
		restarts := func() []simulator.Call { return r.sim.CallsTo(http.MethodPost, "/server/"+node.server.UUID+"/restart") }
		Eventually(restarts).Should(HaveLen(1))
		setCondition("deadlock", "KernelDeadlock", corev1.ConditionFalse)
		Eventually(func() int { return r.serverOf(&node.claim).Boots }).Should(Equal(2))
		Eventually(func() bool { return r.claimOf(node).StatusConditions().IsTrue(karpv1.ConditionTypeRebooting) }).Should(BeFalse())
		Expect(r.live(node)).To(BeTrue())
		Expect(restarts()).To(HaveLen(1))
		Expect(r.metric("interruptions_total")()).To(BeZero())
	})

	DescribeTable("replaces a node after the toleration",
		func(name string) {
			Expect(r.awaitReplaced(nodes[name]).server.Created).To(BeTemporally(">=", marked.Add(toleration)))
		},
		Entry("when Ready is False", "not-ready"),
		Entry("when Ready is Unknown", "silent"),
		Entry("when its file system is read-only", "read-only"),
	)
})
