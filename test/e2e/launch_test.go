//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("One server for each NodeClaim", Ordered, startFirst, func() {
	var r *rig
	spoilNext := func(fault simulator.Fault) {
		fault.Method, fault.Path, fault.Times = http.MethodPost, "/server", 1
		r.sim.Inject(fault)
	}
	delay := func(delays simulator.Delays) { r.sim.Configure(func(c *simulator.Config) { c.Delays = delays }) }
	var first rigNode
	var late, duplicate simulator.Server

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: map[string]string{"UPCLOUD_CLIENT_TIMEOUT": "10s"}})
		r.apply(nodeClass("default"))
	})
	AfterEach(func() { r.expectOneServerPerClaim() })

	It("adopts the server after a lost answer, a 5xx or a timeout, though it is listed late", func() {
		delay(simulator.Delays{Listing: 8 * time.Second})
		spoilNext(simulator.Fault{After: true, Drop: true})
		spoilNext(simulator.Fault{After: true, Status: http.StatusBadGateway, Format: simulator.NotJSON})
		spoilNext(simulator.Fault{After: true, Hang: simulator.Forever})
		r.scenario(pool{name: "adopted"}, workload{replicas: 3})
		Eventually(r.claims).WithArguments("adopted").Should(And(HaveLen(3), HaveEach(HaveField("Status.ProviderID", Not(BeEmpty())))))
		r.expectOneServerPerClaim()
		nodes := r.awaitNodes("adopted", 3)
		Expect(r.creations()).To(HaveLen(3))
		for _, node := range nodes {
			Expect(node.claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHash, r.class("default").Hash()), "an adopted node must not drift")
		}
		first = nodes[0]
		duplicate = r.seed("duplicate", r.clusterID, string(first.claim.UID))
	})

	It("gives a claim up when no server appears in time, and benches nothing", func() {
		delay(simulator.Delays{Listing: 50 * time.Second})
		spoilNext(simulator.Fault{After: true, Drop: true})
		spoilNext(simulator.Fault{Status: http.StatusServiceUnavailable})
		r.scenario(pool{name: "given-up"}, workload{replicas: 2})
		Eventually(r.creations).Should(HaveLen(5))
		Eventually(r.launchedFor).WithArguments("given-up").Should(HaveLen(1))
		late = r.launchedFor("given-up")[0]
		delay(simulator.Delays{})

		Eventually(r.creations).Should(HaveLen(7))
		for _, node := range r.awaitNodes("given-up", 2) {
			Expect(node.server.UUID).NotTo(Equal(late.UUID))
			Expect(node.server.Plan).To(Equal(first.server.Plan))
		}
		Expect(r.events("InsufficientCapacityError")).To(ContainElement(ContainSubstring("unclear whether UpCloud created a server")))
	})

	It("never repeats a creation that the previous leader was killed in", func() {
		standby, err := r.StartController(r.ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		r.sim.ResetCalls()
		// UpCloud acts on the first creation, and never sees the second.
		spoilNext(simulator.Fault{After: true, Hang: simulator.Forever})
		spoilNext(simulator.Fault{Hang: simulator.Forever})
		r.scenario(pool{name: "killed"}, workload{replicas: 2})
		Eventually(r.creations).WithPolling(50 * time.Millisecond).Should(HaveLen(2))
		r.Controller.Kill()
		r.Controller = standby
		inherited, bought := r.claims("killed"), r.launchedFor("killed")
		Expect(bought).To(HaveLen(1))

		nodes := r.awaitNodes("killed", 2)
		Expect(nodes).To(ContainElement(WithTransform(func(n rigNode) string { return n.server.UUID }, Equal(bought[0].UUID))))
		for _, claim := range inherited {
			Expect(lo.CountBy(r.creations(), func(call simulator.Call) bool { return strings.Contains(call.Body, string(claim.UID)) })).To(Equal(1))
		}
	})

	It("removes a late server and a duplicate, and keeps the server that the claim points at", func() {
		for _, server := range []simulator.Server{late, duplicate} {
			Eventually(r.exists).WithArguments(server.UUID).Should(BeFalse())
			Eventually(r.exists).WithArguments(server.Disks[0].UUID).Should(BeFalse())
			Eventually(r.hasNode).WithArguments(server.Hostname).Should(BeFalse())
		}
		Expect(r.serverOf(r.claimOf(first))).To(And(HaveField("UUID", first.server.UUID), HaveField("State", simulator.StateStarted)))
		Expect(r.exists(first.rootDisk())).To(BeTrue())
	})

	It("makes valid and distinct hostnames of the longest names", func() {
		name := strings.Repeat("a.b-", 15) + "end"
		r.apply(nodeClass("prefixed", "hostnamePrefix: "+strings.Repeat("Pre_fix.", 8)))
		r.scenario(pool{name: name, class: "prefixed"}, workload{replicas: 2})
		nodes := r.awaitNodes(name, 2)
		for _, node := range nodes {
			Expect(validation.IsDNS1123Label(node.server.Hostname)).To(BeEmpty())
		}
		Expect(nodes[0].server.Hostname).NotTo(Equal(nodes[1].server.Hostname))
	})
})
