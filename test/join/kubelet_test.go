//go:build join

package join

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

var _ = Describe("A real node", func() {
	It("joins a hardened kubeadm cluster, dual-stack, from an image with too new a kubelet and an unprepared containerd", func() {
		s := startSite(cluster.BedOptions{
			Set: []string{"bootstrap.kubeadm.enabled=true", "settings.cloudControllerManager=false"}, APIServerFlags: []string{"--anonymous-auth=false"},
		})
		s.kubeadmInit()
		network := s.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel1"})
		server := s.launch(fmt.Sprintf("  bootstrap: {kubeadm: {downloadURL: %q}}\n  storage: {template: %s}\n"+
			"  network: {interfaces: [{type: public, ipFamilies: [IPv4, IPv6]}, {type: utility}, {type: private, network: %s}]}\n",
			downloadURL, simulator.UbuntuTemplate, network))
		token := tokenOf(server)
		asToken := rest.AnonymousClientConfig(s.Config)
		asToken.BearerToken = token
		useToken := func() error { return lo.T2(kubernetes.NewForConfigOrDie(asToken).ServerVersion()).B }
		Eventually(useToken).Should(Succeed())

		m := boot(server, debianWithContainerd, map[string]string{"/usr/bin/kubelet": "#!/bin/sh\necho Kubernetes v1.99.0\n"})
		Expect(m.awaitJoin()).To(And(ContainSubstring("join finished"), ContainSubstring("the image has v1.99.0"), Not(ContainSubstring(token))))
		Expect(m.read("/var/lib/kubelet/config.yaml")).To(And(ContainSubstring("protectKernelDefaults: true"), ContainSubstring("cgroupDriver: systemd")))
		s.removeTaint(server, v1alpha1.CiliumNotReadyTaint)

		node := s.expectWorkingNode(server, m)
		Expect(node.Status.Addresses).To(ContainElements(
			corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: server.Interfaces[2].Addresses[0]},
			corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: server.Interfaces[3].Addresses[0]},
		))
		Eventually(useToken).Should(MatchError(apierrors.IsUnauthorized, "unauthorized"))
		Expect(m.shell("grep -rlF " + token + " /etc/kubernetes /var/lib/kubelet /var/log")).To(BeEmpty())
	})

	It("joins UKS, private-only and under a cloud controller manager, in a cluster that approves no renewals", func() {
		s := startSite(cluster.BedOptions{Set: []string{"bootstrap.uks.enabled=true"}})
		server := s.launch(fmt.Sprintf("  bootstrap: {uks: {clusterID: %s}}\n", s.addUKS(true)))

		m := boot(server, debianWithContainerd, map[string]string{
			"/usr/bin/kubelet":                        s.program("kubelet"),
			"/usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\n[Install]\nWantedBy=multi-user.target\n",
			// The image is made from another node, and has the plugins that its network needs.
			"/var/lib/kubelet/pki/kubelet-client-current.pem": "stale",
			"/etc/kubernetes/kubelet.conf":                    "stale",
			"/opt/cni/bin/ptp":                                plugin("ptp"), "/opt/cni/bin/host-local": plugin("host-local"), "/opt/cni/bin/loopback": plugin("loopback"),
			"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--max-pods=7\n",
		})
		Expect(m.awaitJoin()).To(And(ContainSubstring("join finished"), Not(ContainSubstring("installing"))))
		s.removeTaint(server, uninitialized)

		node := s.expectWorkingNode(server, m)
		Expect(node.Annotations).To(HaveKeyWithValue("alpha.kubernetes.io/provided-node-ip", server.Interfaces[0].Addresses[0]))
		Expect(m.shell("cat /var/lib/kubelet/config.yaml")).To(ContainSubstring("- 10.96.7.7"))

		By("spending the certificate in the user data")
		encodedKey := regexp.MustCompile(`client-key-data: (\S+)`).FindStringSubmatch(server.UserData)[1]
		own := m.shell("cat /var/lib/kubelet/pki/kubelet-client-current.pem")
		Expect(own).To(And(ContainSubstring("PRIVATE KEY"), Not(ContainSubstring(string(must(base64.StdEncoding.DecodeString(encodedKey)))))))
		Expect(m.shell("grep -rlF " + encodedKey + " /etc/kubernetes /var/lib/kubelet /var/log")).To(BeEmpty())
		Expect(s.Kubectl(s.ctx, "get", "csr", "-o", "jsonpath={.items[*].spec.username}")).To(Equal("system:node:" + server.Hostname))

		By("coming back on its own key after a restart")
		Eventually(s.Kubectl).WithArguments(s.ctx, "delete", "lease", "-n", "kube-node-lease", server.Hostname).Should(ContainSubstring("deleted"))
		Expect(m.shell("systemctl restart kubelet; sleep 8; systemctl show kubelet -p NRestarts -p SubState")).To(And(ContainSubstring("NRestarts=0"), ContainSubstring("running")))
		Eventually(func() error {
			return lo.T2(s.Kubectl(s.ctx, "get", "lease", "-n", "kube-node-lease", server.Hostname)).B
		}).Should(Succeed())
	})

	It("joins from a bare Debian through a proxy, across three reboots, and is left alone at later boots", func() {
		s := startSite(cluster.BedOptions{Set: []string{"bootstrap.kubeadm.enabled=true", "settings.cloudControllerManager=false"}})
		s.kubeadmInit()
		// These hosts have no address on the machine, so only the proxy reaches them.
		server := s.launch(fmt.Sprintf("  bootstrap: {kubeadm: {downloadURL: 'https://downloads.invalid/release'}}\n  storage: {template: %s}\n  requireUserDataSuccess: true\n"+
			"  host: {proxy: {url: %q}, caCertificates: %q, sandboxImage: 'pause.invalid/pause:test', registryMirrors: ["+
			"{registry: pause.invalid, endpoints: ['https://mirror.invalid/v2/cache']}, {registry: registry.invalid, endpoints: ['https://mirror.invalid']}]}\n",
			simulator.UbuntuTemplate, internetURL, s.internet.ca),
			"|| echo 'before the join, hyvää päivää {{ .Zone }}' >>/var/order", "|| echo 'before the join, hyvää päivää {{ .Zone }}' >>/var/order\n    if mkdir /var/rebooted; then reboot; sleep 600; fi")
		m := boot(server, bareDebian, map[string]string{
			"/etc/apt/sources.list": "deb [trusted=yes] http://packages.invalid/debian ./\n",
			// These stop the join, once each: with the packages unpacked, and when kubeadm has all but finished.
			"/etc/dpkg/dpkg.cfg.d/pause": "post-invoke=\"test ! -e /usr/bin/containerd || ! mkdir /var/unpacked || sleep 600\"\n",
			"/usr/bin/kubeadm":           "#!/bin/sh\n/opt/kubeadm \"$@\" || exit\n[ $1 = version ] || { echo yes >/var/registered; sleep 600; }\n",
			"/opt/kubeadm":               s.program("kubeadm"),
		})

		By("rebooting from the user's script, and while packages are installed")
		Eventually(m.work + "/disk/root/var/unpacked").Should(BeADirectory())
		Expect(m.boots.Load()).To(BeEquivalentTo(2))
		// A plain reboot would wait for apt-get.
		m.shell("systemctl start --no-block reboot.target")
		Eventually(m.log).Should(ContainSubstring("join interrupted while installing containerd"))

		By("losing power when the token is already revoked")
		Eventually(m.read).WithArguments("/var/registered").ShouldNot(BeEmpty())
		Eventually(s.Kubectl).WithArguments(s.ctx, "get", "secrets", "-n", "kube-system", "-o", "name").ShouldNot(ContainSubstring(tokenOf(server)[:6]))
		m.cutPower()
		Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
		s.removeTaint(server, v1alpha1.CiliumNotReadyTaint)
		node := s.expectWorkingNode(server, m)
		Expect(m.shell("dpkg --audit")).To(BeEmpty())
		Expect(s.internet.requests()).To(ContainElements(HavePrefix("mirror.invalid/v2/cache/pause/manifests/"), HavePrefix("mirror.invalid/v2/busybox/manifests/")))

		By("booting again, and then with cloud-init's memory wiped")
		const fingerprint = "cat /var/lib/kubelet/pki/kubelet-client-current.pem /etc/kubernetes/kubelet.conf /var/lib/kubelet/config.yaml /etc/containerd/config.toml | cksum"
		before, steps := m.shell(fingerprint), strings.Count(m.log(), "karpenter: ")
		for _, command := range []string{"reboot", "cloud-init clean; reboot"} {
			m.reboot(command)
			Expect(m.shell(fingerprint)).To(Equal(before))
			Expect(strings.Count(m.log(), "karpenter: ")).To(Equal(steps))
			Eventually(s.Kubectl).WithArguments(s.ctx, "delete", "lease", "-n", "kube-node-lease", server.Hostname).Should(ContainSubstring("deleted"))
		}
		Eventually(s.Kubectl).WithArguments(s.ctx, "get", "lease", "-n", "kube-node-lease", server.Hostname).Should(ContainSubstring(server.Hostname))
		Expect(must(s.node(server.Hostname)).UID).To(Equal(node.UID))
	})
})

func tokenOf(server *simulator.Server) string {
	return regexp.MustCompile(`tlsBootstrapToken: (\S+)`).FindStringSubmatch(server.UserData)[1]
}

func plugin(name string) string { return string(must(os.ReadFile("/usr/lib/cni/" + name))) }

// addUKS makes the control plane a managed cluster of the account, and returns its UUID.
func (s *site) addUKS(private bool) string {
	GinkgoHelper()
	Expect(s.Apply(s.ctx, `{apiVersion: v1, kind: Service, metadata: {name: coredns, namespace: kube-system},
		spec: {clusterIP: 10.96.7.7, ports: [{port: 53}]}}`)).To(Succeed())
	return s.Simulator.AddUKSCluster(simulator.UKSCluster{
		Version: "1.34", PrivateNodeGroups: private, Kubeconfig: fmt.Sprintf("clusters: [{name: uks, cluster: {server: %q}}]", endpoint),
	}).UUID
}

// kubeadmInit leaves in the cluster what kubeadm init does.
func (s *site) kubeadmInit() {
	GinkgoHelper()
	config := filepath.Join(s.Dir, "kubeadm.yaml")
	Expect(os.WriteFile(config, fmt.Appendf(must(os.ReadFile("testdata/kubeadm.yaml")), "kubernetesVersion: %s\n", s.version), 0o600)).To(Succeed())
	for _, phase := range [][]string{{"upload-config", "all"}, {"bootstrap-token", "--skip-token-print"}} {
		run(must(programs.Find(s.ctx, "kubeadm")), "init", "phase", phase[0], phase[1], "--config", config, "--kubeconfig", s.Kubeconfig)
	}
	info := &corev1.ConfigMap{}
	Expect(s.Client.Get(s.ctx, client.ObjectKey{Namespace: "kube-public", Name: "cluster-info"}, info)).To(Succeed())
	patch := client.MergeFrom(info.DeepCopy())
	info.Data["kubeconfig"] = regexp.MustCompile(`https://\S+`).ReplaceAllString(info.Data["kubeconfig"], endpoint)
	Expect(s.Client.Patch(s.ctx, info, patch)).To(Succeed())
}

// removeTaint does the part of the agent that owns a taint, which the node must have.
func (s *site) removeTaint(server *simulator.Server, key string) {
	GinkgoHelper()
	Eventually(func() error { return lo.T2(s.Kubectl(s.ctx, "taint", "node", server.Hostname, key+"-")).B }).Should(Succeed())
}

func (s *site) expectWorkingNode(server *simulator.Server, m *machine) *corev1.Node {
	GinkgoHelper()
	Eventually(func() bool { return s.claim().StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) }).Should(BeTrue())
	Eventually(func() (string, error) {
		return s.Kubectl(s.ctx, "get", "pod", "proof", "-o", "jsonpath={.status.containerStatuses[0].state.terminated.message}")
	}).Should(HavePrefix("42"))

	node := must(s.node(server.Hostname))
	Expect(node.Spec.ProviderID).To(Equal("upcloud:////" + server.UUID))
	Expect(node.Spec.Taints).To(ConsistOf(corev1.Taint{Key: "dedicated", Value: "true", Effect: corev1.TaintEffectNoSchedule}))
	Expect(node.Labels).To(And(HaveKeyWithValue("team", "007"), HaveKeyWithValue(karpv1.NodeDoNotSyncTaintsLabelKey, "true")))
	Expect(node.Status.NodeInfo.KubeletVersion).To(HavePrefix(s.version))
	Expect(m.read("/var/lib/kubelet/config.yaml")).To(And(ContainSubstring("registryPullQPS: 17"), ContainSubstring("imageGCHighThresholdPercent: 91")))
	Expect(m.shell("cat /var/order")).To(Equal(server.UUID + "\nsecret-runcmd\ninline-runcmd\nbefore the join, hyvää päivää fi-hel1\n"))

	class := &v1alpha1.UpCloudNodeClass{}
	Expect(s.Client.Get(s.ctx, client.ObjectKey{Name: "default"}, class)).To(Succeed())
	settings := kubelet.Resolve(class.Spec.Kubelet, server.Cores, server.MemoryMiB)
	overhead := settings.Overhead(node.Status.Capacity).Total()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		predicted, actual := node.Status.Capacity[name].DeepCopy(), node.Status.Allocatable[name]
		predicted.Sub(overhead[name])
		Expect(actual.MilliValue()).To(Equal(predicted.MilliValue()), "allocatable %s", name)
	}
	Expect(node.Status.Allocatable.Pods().Value()).To(BeEquivalentTo(42))
	return node
}
