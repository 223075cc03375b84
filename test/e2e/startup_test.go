//go:build e2e

package e2e

import (
	"os/exec"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/process"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

var _ = Describe("Starting outside a cluster", Ordered, ContinueOnFailure, func() {
	var b *bed
	var binary string
	BeforeAll(func() {
		b = startBed(cluster.BedOptions{NoController: true})
		var err error
		binary, err = programs.Controller(b.ctx)
		Expect(err).NotTo(HaveOccurred())
	})
	// start gives the binary nothing but the documented variables, free ports and the changes. An empty change unsets.
	start := func(changes map[string]string) *gexec.Session {
		GinkgoHelper()
		var reserved process.Ports
		ports, err := reserved.Reserve(2)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(reserved.Release)
		env := lo.OmitByValues(lo.Assign(map[string]string{
			"KUBECONFIG": b.Kubeconfig, "CLUSTER_NAME": b.Name, "CLUSTER_ZONE": "fi-hel1", "UPCLOUD_TOKEN": b.Simulator.Token(),
			"DISABLE_LEADER_ELECTION": "true", "UPCLOUD_DEBUG_API_BASE_URL": b.Simulator.URL(),
			"METRICS_PORT": strconv.Itoa(ports[0]), "HEALTH_PROBE_PORT": strconv.Itoa(ports[1]),
		}, changes), []string{""})
		command := exec.CommandContext(b.ctx, binary)
		command.Env = lo.MapToSlice(env, func(name, value string) string { return name + "=" + value })
		session, err := gexec.Start(command, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { session.Kill().Wait() })
		return session
	}

	DescribeTable("ends with one plain message", func(changes map[string]string, fragments ...string) {
		session := start(changes)
		Eventually(session).Should(gexec.Exit(1))
		message := string(session.Err.Contents())
		Expect(message).To(HavePrefix("The controller cannot run:\n"))
		Expect(strings.Count(message, "\n  - ")).To(Equal(len(fragments)), message)
		for _, fragment := range fragments {
			Expect(message).To(ContainSubstring(fragment))
		}
		Expect(message + string(session.Out.Contents())).NotTo(Or(ContainSubstring("goroutine"), ContainSubstring("ucat_")))
	},
		Entry("that lists every missing or wrong setting",
			map[string]string{"CLUSTER_NAME": "", "CLUSTER_ZONE": "", "UPCLOUD_TOKEN": "", "BATCH_MAX_DURATION": "10"},
			"CLUSTER_NAME", "CLUSTER_ZONE", "UPCLOUD_TOKEN", "BATCH_MAX_DURATION"),
		Entry("for a token that UpCloud refuses", map[string]string{"UPCLOUD_TOKEN": "ucat_wrong"}, "UpCloud refuses the credentials"),
		Entry("for a zone that UpCloud does not have", map[string]string{"CLUSTER_ZONE": "fi-hel9"}, "must be one of"),
		Entry("without a cluster", map[string]string{"KUBECONFIG": "/nonexistent"}, "set KUBECONFIG"),
		Entry("without a place for the lease", map[string]string{"DISABLE_LEADER_ELECTION": ""}, "LEADER_ELECTION_NAMESPACE"),
	)

	It("launches a node, even if the CRD has no place for blocks, and exits cleanly on SIGTERM", func() {
		const patch = `[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/blocks"}]`
		Expect(b.Kubectl(b.ctx, "patch", "crd", "upcloudnodeclasses.karpenter.k8s.upcloud", "--type=json", "-p", patch)).NotTo(BeEmpty())
		session := start(nil)
		b.apply(nodeClass("default"), pool{name: "default"}.manifest(), workload{name: "web", replicas: 1}.manifest())
		b.awaitRunning("web", 1)
		Eventually(session.Terminate()).Should(gexec.Exit(0))
	})

	DescribeTable("refuses a CRD", func(patch, fragment string) {
		Expect(b.Kubectl(b.ctx, "patch", "crd", "upcloudnodeclasses.karpenter.k8s.upcloud", "--type=json", "-p", patch)).NotTo(BeEmpty())
		session := start(nil)
		Eventually(session).Should(gexec.Exit(1))
		Expect(string(session.Err.Contents())).To(ContainSubstring(fragment))
	},
		Entry("that is out of date", `[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/uks"}]`,
			"lacks .status.uks: install or upgrade the karpenter-crd chart"),
		Entry("of another provider", `[{"op": "replace", "path": "/spec/versions/0/storage", "value": false}, {"op": "add", "path": "/spec/versions/-", `+
			`"value": {"name": "v1alpha2", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}}]`,
			"belongs to another Karpenter provider"),
	)
})
