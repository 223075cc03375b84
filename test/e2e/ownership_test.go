//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Ownership", Ordered, startFirst, func() {
	var r *rig
	var orphan, busy, looseDisk simulator.Server
	var lost []rigNode
	var foreign []string
	const budget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: tenant, namespace: default}, ` +
		`spec: {maxUnavailable: 0, selector: {matchLabels: {app: tenant}}}}`
	orphans := func(resource, state string) func() (float64, error) {
		return r.metric("orphans", "resource", resource, "state", state)
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{
			Env:     lo.Assign(rigAlone(), map[string]string{"UPCLOUD_CLIENT_TIMEOUT": "2m"}),
			Set:     []string{"settings.garbageCollectionDryRun=true"},
			Account: simulator.Config{Facts: simulator.Facts{IgnoreLabelFilter: true}}, NoController: true,
		})
		r.Nodes.SetFilter(func(s simulator.Server) bool {
			return s.Labels[v1alpha1.ServerLabelClusterID] == r.clusterID && s.Labels[v1alpha1.ServerLabelManagedBy] == r.Name
		})
		r.seed("stranger", "another-cluster", "stranger")
		Expect(r.sim.DeleteServer(r.seed("strangers-disk", "another-cluster", "strangers-disk").UUID)).To(Succeed())
		r.sim.SeedServer(simulator.Server{Hostname: "unidentified", Labels: map[string]string{v1alpha1.ServerLabelManagedBy: r.Name}})
		r.sim.SeedServer(simulator.Server{Labels: map[string]string{v1alpha1.ServerLabelManagedBy: "other-name", v1alpha1.ServerLabelClusterID: r.clusterID}})
		unrelated := r.sim.SeedServer(simulator.Server{State: simulator.StateStopped})
		r.sim.AddVolume("fi-hel1", "unrelated", 10)
		foreign = slices.Concat(
			lo.Map(r.sim.Servers(), func(s simulator.Server, _ int) string { return s.UUID }),
			lo.Map(r.sim.Disks(), func(d simulator.Disk, _ int) string { return d.UUID }),
		)

		looseDisk = r.seed("loose", r.clusterID, "loose")
		Expect(r.sim.DeleteServer(looseDisk.UUID)).To(Succeed())
		orphan, busy = r.seed("orphan", r.clusterID, "orphan"), r.seed("busy", r.clusterID, "busy")
		addNode := func(name, labels, server string) {
			r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {providerID: "upcloud:////%s"}}`, name, labels, server))
		}
		addNode("ours-gone", v1alpha1.LabelNodeClass+": default", "00000000-0000-4000-8000-000000000001")
		addNode("ours-unlisted", v1alpha1.LabelNodeClass+": default", unrelated)
		addNode("uks-gone", "", "00000000-0000-4000-8000-000000000002")

		Eventually(r.hasNode).WithArguments("busy").Should(BeTrue())
		r.patch(r.node("busy"), `{"spec":{"taints":null}}`)
		r.apply(budget, workload{name: "tenant", replicas: 1, selector: "kubernetes.io/hostname: busy"}.manifest())
		r.awaitRunning("tenant", 1)
		var err error
		r.Controller, err = r.StartController(r.ctx, nil)
		Expect(err).NotTo(HaveOccurred())
	})
	AfterEach(func() { r.expectUntouched(foreign...) })

	It("labels servers and disks with the cluster's name and identity", func() {
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "lost"}, workload{replicas: 3})
		lost = r.awaitNodes("lost", 3)
		Expect([]map[string]string{lost[0].server.Labels, lost[0].server.Disks[0].Labels}).To(HaveEach(And(
			HaveKeyWithValue("karpenter.sh/managed-by", r.Name), HaveKeyWithValue("karpenter_cluster_id", r.clusterID),
		)))
	})

	It("only reports orphans in a dry run", func() {
		Eventually(orphans("server", "dry_run")).Should(BeEquivalentTo(2))
		Eventually(orphans("disk", "dry_run")).Should(BeEquivalentTo(1))
		Eventually(orphans("node", "dry_run")).Should(BeEquivalentTo(1))
		r.expectUntouched(orphan.UUID, busy.UUID, looseDisk.Disks[0].UUID)
		Expect(r.hasNode("ours-gone")).To(BeTrue())
		Expect(r.node("busy").Spec.Unschedulable).To(BeFalse())
	})

	It("collects only what has both the name and the identity, though UpCloud ignores the filter", func() {
		Expect(r.Upgrade(r.ctx, "settings.garbageCollectionDryRun=false")).To(Succeed())
		r.restart()
		for _, uuid := range []string{orphan.UUID, orphan.Disks[0].UUID, looseDisk.Disks[0].UUID} {
			Eventually(r.exists).WithArguments(uuid).Should(BeFalse())
		}
		r.expectUntouched(foreign...)
		Eventually(orphans("server", "stranger")).Should(BeEquivalentTo(1))
		Eventually(orphans("server", "unidentified")).Should(BeEquivalentTo(1))
		Expect(r.output()).To(And(ContainSubstring("another cluster of the same name"), ContainSubstring("name but no identity")))
	})

	It("drains a Ready orphan within its disruption budget before deleting it", func() {
		// This launch lasts through the next specs, and through more than one pass of the collector.
		r.sim.Configure(func(c *simulator.Config) { c.Delays.Create = 45 * time.Second })
		r.scenario(pool{name: "slow"}, workload{})
		Eventually(r.launchedFor).WithArguments("slow").Should(HaveLen(1))
		r.sim.Configure(func(c *simulator.Config) { c.Delays.Create = 0 })

		Eventually(orphans("server", "draining")).Should(BeEquivalentTo(1))
		Expect(r.node("busy").Spec.Unschedulable).To(BeTrue())
		Consistently(r.running, 8*time.Second).WithArguments("tenant").Should(HaveLen(1))
		r.expectUntouched(busy.UUID)
		r.delete(budget)
		Eventually(r.exists).WithArguments(busy.UUID).Should(BeFalse())
		Expect(r.running("tenant")).To(BeEmpty())
	})

	It("reports many working orphans, and deletes one only once it is stopped", func() {
		r.delete(workload{name: "lost"}.manifest())
		for _, node := range lost {
			r.remove(&node.claim)
			r.patch(&node.claim, `{"metadata":{"finalizers":null}}`)
		}
		Eventually(orphans("server", "held")).Should(BeEquivalentTo(3))
		Expect(r.sim.StopServer(lost[0].server.UUID)).To(Succeed())
		Eventually(r.exists).WithArguments(lost[0].rootDisk()).Should(BeFalse())
		for _, node := range lost[1:] {
			Expect(r.serverOf(&node.claim).State).To(Equal(simulator.StateStarted))
		}
	})

	It("spares a launch in flight", func() {
		node := r.awaitNode("slow")
		Expect(r.launchedFor("slow")).To(HaveLen(1))
		Expect(r.output()).NotTo(MatchRegexp("with no NodeClaim.*" + node.server.UUID))
	})

	It("deletes a Node only if it is ours and its server is gone", func() {
		for _, name := range []string{"ours-gone", "orphan", "busy"} {
			Eventually(r.hasNode).WithArguments(name).Should(BeFalse(), name)
		}
		Expect(r.hasNode("uks-gone")).To(BeTrue())
		Expect(r.hasNode("ours-unlisted")).To(BeTrue())
	})

	It("still holds the working orphans after a restart, when their Nodes have gone", func() {
		for _, node := range lost[1:] {
			Eventually(r.hasNode).WithArguments(node.claim.Name).Should(BeFalse())
		}
		r.restart()
		Eventually(orphans("server", "held")).Should(BeEquivalentTo(2))
		for _, node := range lost[1:] {
			Expect(r.serverOf(&node.claim).State).To(Equal(simulator.StateStarted))
		}
	})
})
