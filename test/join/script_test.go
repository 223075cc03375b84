//go:build join

package join

import (
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// These specs need no cluster. Programs that cannot be had here, or that would need one, are shell scripts.
var _ = Describe("The join step", func() {
	const token = "abcdef.0123456789abcdef"
	var (
		web   *internet
		node  *bootstrap.Node
		join  *bootstrap.Kubeadm
		files map[string]string
	)
	BeforeEach(func() {
		web = startInternet()
		node = &bootstrap.Node{Hostname: "node", Labels: map[string]string{}, Kubelet: kubelet.Resolve(v1alpha1.Kubelet{}, 2, 4096)}
		join = &bootstrap.Kubeadm{Cluster: bootstrap.Cluster{Endpoint: endpoint, Version: "v1.35.0"}, KubeletVersion: "v1.35.0", Token: token}
		files = map[string]string{
			"/usr/local/bin/sleep":  "#!/bin/sh\n",
			"/usr/bin/kubelet":      "#!/bin/sh\necho Kubernetes v1.35.0\n",
			"/usr/bin/kubeadm":      "#!/bin/sh\necho v1.35.0\n",
			"/opt/cni/bin/loopback": "",
		}
	})

	It("says in cloud-init's log why it did not join, without the credential", func() {
		files["/usr/bin/kubeadm"] = "#!/bin/sh\n[ $1 = version ] && exec echo v1.35.0\necho refused; grep Token $3; exit 1\n"
		Expect(boot(serverFor(node, join, ""), debianWithContainerd, files).awaitJoin()).To(And(
			ContainSubstring("join FAILED while running kubeadm join"), ContainSubstring("refused"), ContainSubstring(".REDACTED"), Not(ContainSubstring(token)),
		))
	})

	DescribeTable("joins after a cloud-config that reboots, and takes that for no failure", func(config string) {
		node.RequireUserDataSuccess = true
		m := boot(serverFor(node, join, "#cloud-config\n"+config), debianWithContainerd, files)
		Eventually(m.boots.Load).Should(BeEquivalentTo(2))
		Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
	},
		Entry("in runcmd", "runcmd: [reboot]"),
		Entry("before any script has run, as a package upgrade does", "bootcmd: ['if mkdir /var/rebooted; then reboot; /bin/sleep 600; fi']"),
	)

	DescribeTable("after user data that fails and reboots", func(required bool, outcome string) {
		node.RequireUserDataSuccess = required
		m := boot(serverFor(node, join, "#cloud-config\nruncmd: [exit 3]\npower_state: {mode: reboot}\n"), debianWithContainerd, files)
		Eventually(m.boots.Load).Should(BeEquivalentTo(2))
		Eventually(m.shell).WithArguments("systemctl is-system-running").Should(MatchRegexp("^(running|degraded)"))
		Eventually(m.shell).WithArguments("systemctl is-active karpenter-join").Should(Equal(outcome))
		Expect(strings.Contains(m.log(), "join finished")).To(Equal(!required))
		Expect(strings.Contains(m.log(), "spec.requireUserDataSuccess is set")).To(Equal(required))
	}, Entry("joins", false, "inactive\n"), Entry("does not join if told so", true, "failed\n"))

	Describe("for a cluster that Debian's containerd is too old for", func() {
		var (
			server  *simulator.Server
			release string
			pinned  []string
		)
		BeforeEach(func() {
			join.Version, join.KubeletVersion = "v1.36.0", "v1.36.0"
			files["/usr/bin/kubelet"], files["/usr/bin/kubeadm"] = "#!/bin/sh\necho v1.36.0\n", "#!/bin/sh\necho v1.36.0\n"
			node.Host = v1alpha1.Host{Proxy: &v1alpha1.Proxy{URL: internetURL}, CACertificates: web.ca}
			server = serverFor(node, join, "")
			pinned = regexp.MustCompile(`ensure_containerd '\S+' '(\S+)' '(\S+)'`).FindStringSubmatch(server.UserData)
			release = compressed(archive(map[string]string{
				"bin/containerd":              "#!/bin/sh\n[ \"$1\" = --version ] && exec echo containerd v2.9.9\n[ $# = 0 ] && echo yes >/var/new-daemon\nexec /usr/bin/containerd \"$@\"\n",
				"bin/containerd-shim-runc-v2": "", "bin/ctr": "",
			}))
			web.publish(must(url.Parse(pinned[1])).Path, release)
		})

		It("runs the pinned release instead", func() {
			server.UserData = strings.Replace(server.UserData, pinned[2], checksum(release), 1)
			m := boot(server, debianWithContainerd, files)
			Expect(m.awaitJoin()).To(And(ContainSubstring("replacing containerd 1.7."), ContainSubstring("join finished")))
			Expect(m.read("/var/new-daemon")).NotTo(BeEmpty())
		})

		It("installs no archive that has another checksum", func() {
			m := boot(server, bareDebian, files)
			Expect(m.awaitJoin()).To(And(ContainSubstring("did NOT match"), ContainSubstring("join FAILED while replacing containerd")))
			m.shell("systemctl restart karpenter-join")
			Eventually(m.log).Should(MatchRegexp("(?s)join FAILED.*join (FAILED|finished)"))
			Expect(m.log()).NotTo(ContainSubstring("join finished"))
			Expect(m.read("/usr/local/bin/containerd")).To(BeEmpty())
		})
	})

	It("stops, and says what to do, where dnf has no containerd", func() {
		files["/usr/bin/dnf"] = "#!/bin/sh\n"
		m := boot(serverFor(node, join, "#!/bin/sh\nrm /usr/bin/apt-get\n"), bareDebian, files)
		Expect(m.awaitJoin()).To(ContainSubstring("its repositories offer none; install it in the template"))
		Eventually(m.shell).WithArguments("systemctl is-active karpenter-join").Should(Equal("failed\n"))
	})

	It("sets up the NVIDIA runtime in a preinstalled containerd, after the cgroup driver that it copies", func() {
		node.Labels[v1alpha1.LabelInstanceGPUCount] = "1"
		files["/usr/bin/nvidia-ctk"] = "#!/bin/sh\n{ echo \"$@\"; grep SystemdCgroup /etc/containerd/config.toml; } >/var/nvidia\n"
		m := boot(serverFor(node, join, ""), debianWithContainerd, files)
		Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
		Expect(m.read("/var/nvidia")).To(Equal("runtime configure --runtime=containerd --set-as-default\nSystemdCgroup = true\n"))
	})

	DescribeTable("gives the kubelet the cgroup driver of the default runtime", func(config, driver string) {
		files["/etc/containerd/config.toml"] = config
		m := boot(serverFor(node, join, ""), debianWithContainerd, files)
		Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
		Expect(m.read("/etc/kubernetes/karpenter/patches/kubeletconfiguration+json.yaml")).To(ContainSubstring("/cgroupDriver\n  value: '" + driver + "'"))
	},
		Entry("which becomes systemd in the image's own runtime", `version = 2
			[plugins."io.containerd.grpc.v1.cri".containerd]
			default_runtime_name = "nvidia"
			runtimes.nvidia.runtime_type = "io.containerd.runc.v2"
			runtimes.nvidia.options.BinaryName = "/usr/bin/runc"`, "systemd"),
		Entry("and in Docker's file, which turns the kubelet's interface off", `disabled_plugins = ["cri"]`, "systemd"),
		Entry("but stays in a file that cannot be rewritten", `disabled_plugins = ["zfs"]`, "cgroupfs"),
	)

	DescribeTable("installs an agent on an image with no curl, with the host's settings and beside the user's", func(name, release string) {
		folder := "/etc/rancher/" + name
		web.publish("/install", strings.ReplaceAll(string(must(os.ReadFile("testdata/install-agent.sh"))), "AGENT", name))
		node.Labels[v1alpha1.LabelInstanceGPUCount] = "1"
		node.Kubelet.Extra = map[string]json.RawMessage{"registryPullQPS": []byte("17")}
		node.Host = v1alpha1.Host{
			Proxy: &v1alpha1.Proxy{URL: internetURL, NoProxy: []string{".corp"}}, CACertificates: web.ca, SandboxImage: "pause.invalid/pause:1",
			RegistryMirrors: []v1alpha1.RegistryMirror{{Registry: "docker.io", Endpoints: []v1alpha1.HTTPURL{"https://mirror.invalid"}}},
		}
		files = lo.Assign(files, map[string]string{
			"/usr/bin/nvidia-container-runtime": "",
			folder + "/registries.yaml":         "\uFEFFmirrors:\r\n  quay.io: {endpoint: [mine]}\r\n  docker.io: {rewrite: {a: b}}\r\nconfigs: {mine: {auth: {password: 0123}}}\r\n",
		})
		m := boot(serverFor(node, &bootstrap.Agent{
			Distribution: name, ServerURL: endpoint, Version: "v1.34.3+" + release, InstallerURL: "https://downloads.invalid/install", Token: token,
		}, ""), bareDebian, files)
		Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
		Expect(lo.Count(web.requests(), gateway+"/debian/./InRelease")).To(Equal(1), "apt's lists are fetched once for all installs")

		Expect(m.read("/var/agent-environment")).To(And(ContainSubstring("HTTPS_PROXY="+internetURL+":80\n"), MatchRegexp(`NO_PROXY=.*,kubernetes.default.svc,.corp\n`)))
		Expect(m.read(folder + "/registries.yaml")).To(And(ContainSubstring("password: 0123"), MatchYAML(
			"{mirrors: {quay.io: {endpoint: [mine]}, docker.io: {rewrite: {a: b}, endpoint: ['https://mirror.invalid']}}, configs: {mine: {auth: {password: 0123}}}}")))
		Expect(m.shell("cat " + folder + "/config.yaml.d/*")).To(And(
			ContainSubstring("pause-image: pause.invalid/pause:1\n"), ContainSubstring("default-runtime: nvidia\n"), ContainSubstring("- config="+folder+"/karpenter-kubelet.yaml\n")))
		Expect(m.read(folder + "/karpenter-kubelet.yaml")).To(MatchYAML("{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, registryPullQPS: 17}"))

		By("keeping the kernel settings that the cis profile demands")
		m.reboot("reboot")
		Expect(m.shell("sysctl -n vm.overcommit_memory vm.panic_on_oom kernel.panic kernel.panic_on_oops")).To(Equal("1\n0\n10\n1\n"))
	}, Entry(nil, "k3s", "k3s1"), Entry(nil, "rke2", "rke2r1"))
})

func serverFor(node *bootstrap.Node, join bootstrap.Join, userData string) *simulator.Server {
	return &simulator.Server{
		UUID: "00000000-0000-4000-8000-000000000001", Hostname: node.Hostname,
		Interfaces: []simulator.Interface{{Index: 1, Type: "utility", Addresses: []string{"10.3.0.2"}}},
		UserData:   must(bootstrap.Render(node, []bootstrap.Source{{Text: userData}}, join)),
	}
}
