//go:build join

package join

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// These specs report how long each step takes, and assert no duration.
var _ = Describe("The time to join on an image that has everything", func() {
	It("with kubeadm", func() {
		s := startSite(cluster.BedOptions{Set: []string{"bootstrap.kubeadm.enabled=true"}})
		s.kubeadmInit()
		network := s.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel1"})
		s.timeJoin(s.launch(fmt.Sprintf("  bootstrap: {kubeadm: {}}\n  storage: {template: %s}\n"+
			"  network: {interfaces: [{type: public}, {type: utility}, {type: private, network: %s}]}\n",
			simulator.UbuntuTemplate, network)))
	})

	It("with uks", func() {
		s := startSite(cluster.BedOptions{Set: []string{"bootstrap.uks.enabled=true"}})
		// Without this the kubelet's request waits for the controller's next poll, which would be most of the time.
		must(s.Kubectl(s.ctx, "create", "clusterrolebinding", "renewals", "--group=system:nodes",
			"--clusterrole=system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"))
		s.timeJoin(s.launch(fmt.Sprintf("  bootstrap: {uks: {clusterID: %s}}\n", s.addUKS(false))))
	})

	DescribeTable("with a stand-in for the agent of", func(name string) {
		node := &bootstrap.Node{Hostname: "node", Labels: map[string]string{}, Kubelet: kubelet.Resolve(v1alpha1.Kubelet{}, 2, 4096)}
		timeSteps(boot(serverFor(node, agentFor(name), ""), debianWithContainerd, installedAgent(name, "Type=oneshot\nExecStart=true")))
	}, Entry("k3s", "k3s"), Entry("rke2", "rke2"))
})

func agentFor(name string) *bootstrap.Agent {
	return &bootstrap.Agent{Distribution: name, ServerURL: endpoint, Version: "v1.34.3+test", Token: "token"}
}

// installedAgent returns the files of a stand-in for k3s or RKE2, whose service has the given settings.
func installedAgent(name, service string) map[string]string {
	return map[string]string{
		"/usr/local/bin/" + name:                             "#!/bin/sh\necho '" + name + " version v1.34.3+test (0)'\n",
		"/usr/lib/systemd/system/" + name + "-agent.service": "[Install]\nWantedBy=multi-user.target\n[Service]\n" + service + "\n",
	}
}

// completeImage returns the files that leave a join nothing to install or change on debianWithContainerd.
func (s *site) completeImage() map[string]string {
	const runc = `[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
		options.SystemdCgroup = true`
	const config = "/etc/containerd/config.toml"
	return map[string]string{
		config:             strings.Replace(templateFiles()[config], "/usr/lib/cni", "/opt/cni/bin", 1) + runc,
		"/usr/bin/kubelet": s.program("kubelet"),
		"/usr/bin/kubeadm": s.program("kubeadm"),
		"/usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\n[Install]\nWantedBy=multi-user.target\n",
		"/opt/cni/bin/ptp":                        plugin("ptp"),
		"/opt/cni/bin/host-local":                 plugin("host-local"),
		"/opt/cni/bin/loopback":                   plugin("loopback"),
	}
}

// timeJoin also reports when the Node appears, which may be before or after the script ends.
func (s *site) timeJoin(server *simulator.Server) {
	GinkgoHelper()
	nodes := must(s.Clientset.CoreV1().Nodes().Watch(s.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + server.Hostname}))
	defer nodes.Stop()
	registered := make(chan time.Time, 1)
	go func() {
		if _, isNode := (<-nodes.ResultChan()).Object.(*corev1.Node); isNode {
			registered <- time.Now()
		}
	}()
	began := timeSteps(boot(server, debianWithContainerd, s.completeImage()))
	var at time.Time
	Eventually(registered).Should(Receive(&at))
	AddReportEntry(fmt.Sprintf("%.2f s from the first step until the Node is registered", at.Sub(began).Seconds()))
}

var announcement = regexp.MustCompile(`(?m)^karpenter: (.*)\n`)

// timeSteps follows the log of a machine that has just been turned on. It returns when the join's first step began.
func timeSteps(m *machine) time.Time {
	GinkgoHelper()
	steps, starts := []string{"booting, until the join's first step"}, []time.Time{time.Now()}
	Eventually(func() string {
		for _, match := range announcement.FindAllStringSubmatch(m.log(), -1)[len(steps)-1:] {
			steps, starts = append(steps, match[1]), append(starts, time.Now())
		}
		return lo.LastOrEmpty(steps)
	}).WithPolling(10 * time.Millisecond).Should(MatchRegexp("^join (finished|FAILED)"))
	Expect(steps).To(And(ContainElement("join finished"), Not(ContainElement(HavePrefix("installing")))))

	var table strings.Builder
	for i, end := range starts[1:] {
		fmt.Fprintf(&table, "%5.2f s  %s\n", end.Sub(starts[i]).Seconds(), steps[i])
	}
	AddReportEntry(fmt.Sprintf("%.2f s for the join's steps", lo.LastOrEmpty(starts).Sub(starts[1]).Seconds()), table.String())
	return starts[1]
}
