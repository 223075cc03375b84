//go:build join

package join

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	// remote is a server on the internet.
	remote   = gateway + ":7"
	metadata = metadataStandIn + ":80"
)

// reachable returns those of the ports, such as "443/tcp", that answer the test at an address.
func reachable(address string, ports ...string) []string {
	return lo.Compact(parallel.Map(ports, func(port string, _ int) string {
		number, protocol, _ := strings.Cut(port, "/")
		if outside.ask(protocol, net.JoinHostPort(address, number)) == "" {
			return ""
		}
		return port
	}))
}

// addPod makes a pod's network by hand, with the rules that kube-proxy and flannel would add: the node port 30080,
// and masquerading to any port from 1024.
func (m *machine) addPod() namespace {
	GinkgoHelper()
	Expect(m.shell(`set -e
		ip netns add pod
		ip link add pod up type veth peer name eth0 netns pod
		ip address add 10.244.0.1/24 dev pod
		ip -n pod address add 10.244.0.2/24 dev eth0
		ip -n pod link set eth0 up
		ip -n pod route add default via 10.244.0.1
		iptables -t nat -A PREROUTING -p tcp --dport 30080 -j DNAT --to 10.244.0.2:8080
		iptables -t nat -A POSTROUTING -s 10.244.0.0/24 -j MASQUERADE --random-fully`)).To(BeEmpty())
	return namespace(fmt.Sprintf("/proc/%d/root/run/netns/pod", m.init.Load().Pid))
}

// connectOut opens 1,000 connections to the internet, and returns where each seemed to come from.
func connectOut(from namespace) []netip.AddrPort {
	GinkgoHelper()
	return lo.Times(1000, func(int) netip.AddrPort { return must(netip.ParseAddrPort(from.ask("tcp", remote))) })
}

var _ = Describe("The packet filter", func() {
	BeforeEach(func() { outside.serve(remote, metadata) })

	It("closes a real node that the controller launched for UKS, before the kubelet starts and after a reboot", func() {
		s := startSite(cluster.BedOptions{Set: []string{"bootstrap.uks.enabled=true"}})
		Expect(s.Apply(s.ctx, `{apiVersion: v1, kind: Service, metadata: {name: coredns, namespace: kube-system}, spec: {ports: [{port: 53}]}}`)).To(Succeed())
		managed := s.Simulator.AddUKSCluster(simulator.UKSCluster{Version: "1.34", Kubeconfig: fmt.Sprintf("clusters: [{name: uks, cluster: {server: %q}}]", endpoint)})
		server := s.launch(fmt.Sprintf("  bootstrap: {uks: {clusterID: %s}}\n  openPorts: [443, 5000-5001/udp]\n"+
			"  network: {interfaces: [{type: private}, {type: public, ipFamilies: [IPv4, IPv6]}]}\n", managed.UUID),
			"echo $((6 * 7)) >/dev/termination-log", "/busybox sleep 3600", "restartPolicy: Never", "restartPolicy: Always")
		private, public, public6 := server.Interfaces[0].Addresses[0], server.Interfaces[1].Addresses[0], server.Interfaces[2].Addresses[0]
		m := boot(server, debianWithContainerd, map[string]string{
			"/usr/bin/kubelet": "#!/bin/sh\n[ $1 = --version ] || nft list table inet karpenter >/dev/null || echo open >/var/unfiltered\nexec /opt/kubelet \"$@\"\n",
			"/opt/kubelet":     s.program("kubelet"),
			"/opt/cni/bin/ptp": plugin("ptp"), "/opt/cni/bin/host-local": plugin("host-local"), "/opt/cni/bin/loopback": plugin("loopback"),
			"/etc/sysctl.d/50-tuning.conf": "net.ipv4.ip_local_port_range = 1024 65535\n",
		})
		Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
		s.removeTaint(server, uninitialized)
		// lost returns the sources of the connections whose answers UpCloud's firewall would drop.
		lost := func(sources []netip.AddrPort) []string {
			return lo.FilterMap(sources, func(source netip.AddrPort, _ int) (string, bool) {
				answer := simulator.Packet{Direction: "in", Protocol: "tcp", Source: netip.MustParseAddrPort(remote), Destination: source}
				return source.String(), source.Addr().String() != public || !s.Simulator.Admits(server.UUID, answer)
			})
		}

		probe := func() {
			var sandbox string
			Eventually(func() string {
				sandbox = strings.TrimSpace(m.shell(`for n in $(ls /run/netns); do ip -n $n route | grep -q default && echo $n; done 2>/dev/null`))
				return sandbox
			}).Should(MatchRegexp(`^cni-\S+$`))
			pod := namespace(fmt.Sprintf("/proc/%d/root/run/netns/%s", m.init.Load().Pid, sandbox))
			Expect(m.shell("sysctl -qp /etc/sysctl.d/50-tuning.conf; iptables -t nat -A POSTROUTING -s 198.51.100.0/24 -j MASQUERADE --random-fully")).To(BeEmpty())
			defer m.namespace().serve(":22", ":443", ":5001", ":8472", ":45000")()
			ports := []string{"22/tcp", "443/tcp", "443/udp", "5001/udp", "8472/udp", "10250/tcp", "45000/tcp", "45000/udp"}

			Expect(reachable(private, lo.Without(ports, "443/udp", "5001/udp", "8472/udp", "45000/udp")...)).To(HaveLen(4), "the private address is open")
			Expect(reachable(public, ports...)).To(ConsistOf("443/tcp", "5001/udp"))
			Expect(reachable(public6, ports...)).To(ConsistOf("443/tcp", "5001/udp"))
			Expect(lost(connectOut(pod))).To(BeEmpty())
			Expect(lost(connectOut(m.namespace()))).To(BeEmpty())
			Expect(pod.ask("udp", remote)).To(HavePrefix(public))
			Expect(pod.ask("tcp", metadata)).To(BeEmpty())
			Expect(m.namespace().ask("tcp", metadata)).NotTo(BeEmpty())
			Expect(m.read("/var/unfiltered")).To(BeEmpty())
		}
		probe()
		Expect(s.Simulator.Admits(server.UUID, simulator.Packet{
			Direction: "in", Protocol: "tcp", Source: netip.MustParseAddrPort(remote), Destination: netip.MustParseAddrPort(public + ":30080"),
		})).To(BeFalse(), "Cilium would serve node ports ahead of the filter")

		By("rebooting, with an nftables service that flushes all rules")
		m.shell("systemctl enable nftables")
		m.reboot("reboot")
		probe()

		for _, action := range []string{"restart", "reload", "stop"} {
			Expect(m.shell("systemctl "+action+" nftables && nft list tables")).To(ContainSubstring("inet karpenter"), action)
		}
	})

	Describe("with stand-ins for the kubelet and the agents", func() {
		const public, utility = "203.0.113.5", "10.3.0.2"
		start := func(mode string, filter v1alpha1.NodeFilter) *machine {
			GinkgoHelper()
			startInternet().publish("/install", strings.ReplaceAll(string(must(os.ReadFile("testdata/install-agent.sh"))), "AGENT", mode))
			var join bootstrap.Join = &bootstrap.Agent{Distribution: mode, ServerURL: endpoint, Version: "v1.34.3+" + mode, InstallerURL: internetURL + "/install"}
			if mode == "kubeadm" {
				join = &bootstrap.Kubeadm{Cluster: bootstrap.Cluster{Endpoint: endpoint, Version: "v1.35.0"}, KubeletVersion: "v1.35.0"}
			}
			node := &bootstrap.Node{
				Hostname: "node", Kubelet: kubelet.Resolve(v1alpha1.Kubelet{}, 2, 4096), Filter: filter,
				Interfaces: []v1alpha1.Interface{{Type: v1alpha1.InterfacePublic}, {Type: v1alpha1.InterfaceUtility}},
			}
			m := boot(&simulator.Server{
				UUID: "00000000-0000-4000-8000-000000000001", Hostname: node.Hostname, UserData: must(bootstrap.Render(node, nil, join)),
				Interfaces: []simulator.Interface{{Index: 1, Type: "public", Addresses: []string{public}}, {Index: 2, Type: "utility", Addresses: []string{utility}}},
			}, debianWithContainerd, map[string]string{
				"/usr/bin/kubelet": "#!/bin/sh\necho v1.35.0\n", "/usr/bin/kubeadm": "#!/bin/sh\necho v1.35.0\n", "/opt/cni/bin/loopback": "",
			})
			Expect(m.awaitJoin()).To(ContainSubstring("join finished"))
			return m
		}

		DescribeTable("closes the node and its node ports, also after a reboot", func(mode string) {
			m := start(mode, v1alpha1.NodeFilter{Closed: true, OpenPorts: []v1alpha1.PortRange{{Protocol: "tcp", First: 22, Last: 22}}})
			probe := func() {
				pod := m.addPod()
				defer pod.serve(":8080")()
				defer m.namespace().serve(":22", ":8472", ":45000")()
				Expect(reachable(utility, "22/tcp", "30080/tcp", "45000/tcp")).To(HaveLen(3))
				Expect(reachable(public, "22/tcp", "8472/udp", "30080/tcp", "45000/tcp")).To(ConsistOf("22/tcp"))
				Expect(connectOut(pod)).To(ContainElement(HaveField("Port()", BeNumerically("<", 32768))), "the plugin chooses the ports")
				Expect(pod.ask("tcp", metadata)).To(BeEmpty())
				Expect(m.namespace().ask("tcp", metadata)).NotTo(BeEmpty())
			}
			probe()
			m.reboot("reboot")
			probe()
		}, Entry(nil, "kubeadm"), Entry(nil, "k3s"), Entry(nil, "rke2"))

		DescribeTable("passes a packet that eBPF has turned towards a pod only behind UpCloud's rules", func(behindRules bool) {
			m := start("k3s", v1alpha1.NodeFilter{Closed: true, BehindRules: behindRules})
			m.addPod().serve(":8443")
			run("ip", "route", "replace", "10.244.0.2", "via", public)
			Expect(strings.HasPrefix(outside.ask("tcp", "10.244.0.2:8443"), gateway)).To(Equal(behindRules))
		}, Entry(nil, true), Entry(nil, false))

		It("leaves incoming packets to a class's own rules, and keeps pods that skip the forward hook from the metadata service", func() {
			m := start("k3s", v1alpha1.NodeFilter{BehindRules: true})
			pod := m.addPod()
			m.namespace().serve(":8472", ":45000")
			Expect(reachable(public, "8472/udp", "45000/tcp")).To(HaveLen(2))
			Expect(connectOut(pod)).To(HaveEach(HaveField("Port()", And(BeNumerically(">=", 32768), BeNumerically("<=", 60999)))))

			By("sending the pod's packets straight to the interface, as Cilium's eBPF routing does")
			Expect(m.shell(`nft 'table netdev plugin { chain ingress { type filter hook ingress device pod priority 0; ` +
				`meta protocol ip fwd ip to ` + gateway + ` device eth2; }; }'`)).To(BeEmpty())
			run("ip", "route", "replace", "10.244.0.2", "via", utility)
			Expect(pod.ask("tcp", metadata)).To(BeEmpty())
			Expect(m.shell("nft delete table netdev karpenter")).To(BeEmpty())
			Expect(pod.ask("tcp", metadata)).To(HavePrefix("10.244.0.2:"), "nothing else is in the way")
		})
	})
})
